// libringside: which nodes own this key, as of which epoch? docs/library.md is the guide.
//
// A ring is shared by all threads. Each thread asks through a reader of its own. An answer, and all
// that it points to, lasts until that reader's next call. The library has no global state.
#ifndef RINGSIDE_H
#define RINGSIDE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

enum {
	RINGSIDE_MAX_BATCH = 1024, // keys in one call
	RINGSIDE_MAX_OWNERS = 32,  // of one key
};

enum ringside_status {
	RINGSIDE_OK,
	RINGSIDE_FAILED,
	RINGSIDE_INVALID,   // the caller's mistake
	RINGSIDE_REFUSED,   // a snapshot or reply that is older, damaged or of another lineage
	RINGSIDE_NOT_FOUND, // no such store or ring
	RINGSIDE_TIMED_OUT, // no server answered
};

// May be NULL wherever it is taken. It is written only on failure.
struct ringside_error {
	enum ringside_status status;
	char message[508];
};

// ---- Answers

enum ringside_role {
	RINGSIDE_PRIMARY = 1,
	RINGSIDE_REPLICA,
	RINGSIDE_INCOMING, // takes writes, but not yet reads
	RINGSIDE_OUTGOING, // takes writes, but no longer reads
	RINGSIDE_STANDIN,  // serves for an owner that is down
};

enum ringside_flag {
	RINGSIDE_UNDER_REPLICATED = 1,
	RINGSIDE_SHORT_OF_ZONES = 2,
	RINGSIDE_HOT = 4,
	RINGSIDE_NO_OWNER = 8, // none is up
};

struct ringside_key {
	const void *bytes;
	size_t size;
};

// All of an answer comes from one snapshot.
struct ringside_answer {
	uint64_t lineage, epoch;
	uint64_t valid_until_ns; // on CLOCK_BOOTTIME; see ringside_valid_for_ms()
	size_t count;            // of keys answered
	const uint8_t *rows;     // one a key, as docs/protocol.md gives compact rows
	uint32_t row_size;
	uint32_t width; // the most owners that a key has
	const void *nodes;
	uint64_t nodes_digest; // changes whenever a number may have come to mean another node
};

struct ringside_owner {
	const char *id, *zone, *address; // zone and address may be empty
	enum ringside_role role;
	uint16_t number; // a node keeps it from epoch to epoch
	uint8_t up;
};

// Lists the owners of the answer's key `index`, in order, and returns how many there are.
size_t ringside_owners(const struct ringside_answer *answer, size_t index,
                       struct ringside_owner owners[RINGSIDE_MAX_OWNERS]);

// The number of one owner, or -1 if the key has fewer. `place` must be below the answer's width.
static inline int ringside_owner_number(const struct ringside_answer *answer, size_t index,
                                        unsigned place)
{
	const uint8_t *row = answer->rows + index * answer->row_size;
	const uint8_t *number = row + answer->row_size - (size_t)2 * (answer->width - place);

	return row[(place + 1) / 2] >> (place + 1) % 2 * 4 & 7 ? number[0] | number[1] << 8 : -1;
}

// A sum of enum ringside_flag.
static inline unsigned ringside_flags(const struct ringside_answer *answer, size_t index)
{
	return answer->rows[index * answer->row_size] & 15;
}

// How much longer the answer may be acted on. On a staged ring an operation counts only if this is
// above zero after it has completed.
uint32_t ringside_valid_for_ms(const struct ringside_answer *answer);

const char *ringside_role_name(enum ringside_role role);

// ---- A ring inside this process

struct ringside_ring;
struct ringside_reader;

// Supplies all the memory that lookups touch. Blocks must be aligned to 64 bytes.
struct ringside_allocator {
	void *(*allocate)(void *context, size_t size);
	void (*release)(void *context, void *memory, size_t size);
	void *context;
};

// Zero it, set `size` to its sizeof, then what you need. NULL gives the defaults.
struct ringside_options {
	size_t size;
	const char *ring; // which of the store's rings; by default its only one
	struct ringside_allocator allocator;
	// By default a thread of the library follows the store. Set this to have none, and call
	// ringside_refresh() several times per safety window.
	int manual_refresh;
	// Told once of each trouble with the store, on the thread that refreshes.
	void (*report)(void *context, const char *message);
	void *report_context;
};

// Follows a ring in a directory store.
struct ringside_ring *ringside_open_store(const char *path, const struct ringside_options *options,
                                          struct ringside_error *error);

// Serves the bytes of one snapshot file. No store confirms it, so its answers are never valid.
struct ringside_ring *ringside_open_snapshot(const void *bytes, size_t size,
                                             const struct ringside_options *options,
                                             struct ringside_error *error);

// Reads the store now. On failure the ring goes on serving what it has.
enum ringside_status ringside_refresh(struct ringside_ring *ring, struct ringside_error *error);

// Close its readers first.
void ringside_close(struct ringside_ring *ring);

// NULL without memory.
struct ringside_reader *ringside_reader_open(struct ringside_ring *ring);
void ringside_reader_close(struct ringside_reader *reader);

// These never lock, allocate or fail. Of a longer batch they answer the first RINGSIDE_MAX_BATCH.
const struct ringside_answer *ringside_lookup(struct ringside_reader *reader, const void *key,
                                              size_t size);
const struct ringside_answer *ringside_lookup_keys(struct ringside_reader *reader,
                                                   const struct ringside_key *keys, size_t count);
const struct ringside_answer *ringside_lookup_hashes(struct ringside_reader *reader,
                                                     const uint64_t *hashes, size_t count);

// A key's hash, by the function of the epoch that this reader last answered from.
uint64_t ringside_hash(const struct ringside_reader *reader, const void *key, size_t size);

// ---- A ring served by ringsided

struct ringside_remote; // for one thread at a time

struct ringside_remote_options {
	size_t size;
	const char *const *servers; // "host", "host:port" or "[address]:port"
	size_t server_count;
	const char *ring;      // by default the server's only one
	uint32_t timeout_ms;   // for each attempt; by default 250
	uint32_t attempts;     // at each server; by default 3
	uint32_t max_datagram; // by default 1,232 bytes, which any path carries whole
};

// Fetches the ring's description and node table.
struct ringside_remote *ringside_remote_open(const struct ringside_remote_options *options,
                                             struct ringside_error *error);
void ringside_remote_close(struct ringside_remote *remote);

// Answers up to RINGSIDE_MAX_BATCH keys of any length, or returns NULL. It never answers from an
// epoch older than one that it has seen, or from another lineage.
const struct ringside_answer *ringside_remote_lookup(struct ringside_remote *remote,
                                                     const struct ringside_key *keys, size_t count,
                                                     struct ringside_error *error);

uint64_t ringside_remote_hash(const struct ringside_remote *remote, const void *key, size_t size);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif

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
	RINGSIDE_NO_OWNER = 8, // none that is read is up
};

struct ringside_key {
	const void *bytes;
	size_t size;
};

// How a ring turns keys into hashes. Take it from an answer, and keep it with the hashes it made.
struct ringside_hasher {
	uint64_t seed;
	uint8_t function; // 1 is XXH3; docs/placement.md has the others
	char tag[2];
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
	struct ringside_hasher hasher;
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

uint64_t ringside_hash(const struct ringside_hasher *hasher, const void *key, size_t size);

// ---- For storage servers, and their clients

enum ringside_access {
	RINGSIDE_READ,
	RINGSIDE_WRITE,
};

// Whether such a request goes to this owner. One that is down gets none.
int ringside_serves(const struct ringside_owner *owner, enum ringside_access access);

// Whether this node serves such a request for the answer's key `index`. The address is the one in
// the cluster file, or "" if that has none: while a machine is replaced, two share an id.
int ringside_owns(const struct ringside_answer *answer, size_t index, const char *id,
                  const char *address, enum ringside_access access);

enum ringside_sender {
	RINGSIDE_SENDER_CURRENT,
	RINGSIDE_SENDER_STALE,   // it must look the key up again
	RINGSIDE_SENDER_AHEAD,   // this answer is the stale one
	RINGSIDE_SENDER_FOREIGN, // another lineage, whose epochs do not compare
};

// Compares the lineage and epoch that a request was routed by with those of the receiver's answer.
enum ringside_sender ringside_check_sender(const struct ringside_answer *answer, uint64_t lineage,
                                           uint64_t epoch);

// ---- A ring inside this process

struct ringside_ring;
struct ringside_reader;

// Supplies all the memory that lookups touch. Blocks must be aligned to 64 bytes. It is called
// by the threads that open, refresh, update and close, the library's own among them.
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
	// ringside_refresh() every ringside_refresh_interval_ms().
	int manual_refresh;
	// Told once of each trouble with the store, on the thread that refreshes. It must not
	// refresh or close the ring.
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

// Short enough that answers stay valid for most of the ring's safety window. -1 without a store.
int ringside_refresh_interval_ms(struct ringside_ring *ring);

struct ringside_node {
	const char *id, *zone, *address; // zone and address may be NULL
	double weight;                   // usually 1; at 0 the node owns nothing
};

// A cluster file in memory. Zero it and set `size`; settings left zero take the file's defaults.
struct ringside_cluster {
	size_t size;
	const struct ringside_node *nodes;
	size_t node_count;
	const char *strategy, *hash, *hash_tag;
	uint64_t seed;
	// For processes that compare epochs: a name for the cluster, and its membership's version.
	// By default the lineage stays what it was, at first 0, and the epoch counts from 1.
	uint64_t lineage, epoch;
	uint32_t replicas, vnodes, partitions;
	uint32_t reserved; // zero
};

// Places keys as `ringside apply` would, and keeps nothing of `cluster`. The caller is this ring's
// only authority, so its answers never expire.
struct ringside_ring *ringside_open_cluster(const struct ringside_cluster *cluster,
                                            const struct ringside_options *options,
                                            struct ringside_error *error);

// Gives a ring from ringside_open_cluster() its next epoch, at once, while readers run. On failure
// the ring goes on serving what it has.
enum ringside_status ringside_update(struct ringside_ring *ring,
                                     const struct ringside_cluster *cluster,
                                     struct ringside_error *error);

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

// The same for ready-made hashes. NULL if the ring does not hash as `made_with` does, or is
// changing its hash: look up the keys instead, and take the hasher from that answer.
const struct ringside_answer *ringside_lookup_hashes(struct ringside_reader *reader,
                                                     const struct ringside_hasher *made_with,
                                                     const uint64_t *hashes, size_t count);

// ---- A ring served by ringsided

struct ringside_remote; // for one thread at a time

struct ringside_remote_options {
	size_t size;
	const char *const *servers; // "host", "host:port" or "[address]:port"
	size_t server_count;
	const char *ring;      // by default the server's only one
	uint64_t lineage;      // the only one to accept; by default the first that is met
	uint32_t timeout_ms;   // for each attempt; by default 250
	uint32_t attempts;     // at each server; by default 3
	uint32_t max_datagram; // by default 1,232 bytes, which any path carries whole
	uint32_t reserved;     // zero
};

// Fetches the ring's description and node table.
struct ringside_remote *ringside_remote_open(const struct ringside_remote_options *options,
                                             struct ringside_error *error);
void ringside_remote_close(struct ringside_remote *remote);

// Answers up to RINGSIDE_MAX_BATCH keys, or returns NULL. It never answers from an epoch older than
// one that it has seen, or from another lineage. Keys may be of any length, but while the ring
// changes its hash the limit is 1,024 bytes.
const struct ringside_answer *ringside_remote_lookup(struct ringside_remote *remote,
                                                     const struct ringside_key *keys, size_t count,
                                                     struct ringside_error *error);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif

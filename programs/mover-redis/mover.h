// The mover for Redis and Valkey. docs/movers.md has the contract that it keeps, and the one that
// it needs writers to keep.
#pragma once

#include <jansson.h>

#include "client/ringside.h"
#include "programs/mover-redis/server.h"

#define FENCE_KEY "ringside:fence"

enum {
	MAX_BATCH = 512, // keys; the time that Redis takes for WATCH grows with their square
	FENCE_SIZE = 48,
};

struct mover {
	struct access access;
	const char *lineage;
	uint64_t token;
	char fence[FENCE_SIZE]; // what FENCE_KEY holds on every node of this pass
	uint16_t node;
	double bytes_per_second;
	struct ringside_reader *reader;

	uint64_t started_ns, reported_ns;
	uint64_t keys, bytes; // written to targets
	uint64_t bytes_read;  // which is what the limit applies to
	uint64_t cursor, differing;
	size_t batch_size;

	// By node number.
	bool is_target[UINT16_MAX + 1];
	struct server servers[UINT16_MAX + 1];
};

// Keys that have one source, and one node to be written or deleted on.
struct batch {
	struct server *source, *target;
	const struct key *keys;
	size_t count;
};

typedef bool batch_fn(struct mover *mover, const struct batch *batch, struct error *error);

// Makes the target's keys the same as the source's.
batch_fn batch_copy;
// The same, for those that differ.
batch_fn batch_catch_up;
// Counts the keys that differ.
batch_fn batch_verify;
// Deletes the keys from the target.
batch_fn batch_delete;

enum scope {
	SCOPE_SENT,    // keys of which the node is the source
	SCOPE_MOVING,  // those, and keys of which it is a target
	SCOPE_UNOWNED, // keys of which it is no owner
};

// Scans the mover's node once, from its cursor, and stops early if a key differs.
bool scan(struct mover *mover, enum scope scope, batch_fn *handle, struct error *error);

// Raises the node's fence to the mover's token, and reports its instance.
bool fence_raise(struct mover *mover, bool is_expected, struct error *error);

// Queues a read of the fence, and takes its reply. False unless it is this pass's.
void fence_queue_check(struct server *server);
bool fence_check(const struct mover *mover, struct server *server, struct error *error);

// Watches the fence and the keys, and checks the fence. No write goes to a server without this.
bool fence_watch(const struct mover *mover, struct server *server, const struct key *keys,
                 size_t count, struct error *error);

// Prints one line for the coordinator, and takes the reference.
void report_line(json_t *fields);
void report_progress(struct mover *mover, bool is_complete);

// Sleeps as the limit on bytes demands, and reports now and then.
void report_and_pace(struct mover *mover);

// A snapshot is one epoch of one ring, complete in itself. docs/formats.md specifies its bytes.
#pragma once

#include "engine/table.h"
#include "engine/view.h"
#include "snapshot/cluster.h"
#include "snapshot/state.h"

enum { MAX_HISTORY = 4096 }; // earlier epochs that a snapshot remembers

#define MAX_SNAPSHOT_BYTES ((size_t)2 << 30)

// Stored as it is.
struct epoch_record {
	uint64_t epoch;
	uint64_t checksum;     // of that epoch's file
	uint64_t activated_ms; // since 1970
	uint64_t restores;     // the epoch that a rollback brought back, or 0
	uint32_t node_count;
	uint32_t moved_ppm; // millionths of all keys that gained or lost an owner
};

struct snapshot {
	// The settled placement. While a transition runs, it is the one being left.
	struct cluster cluster;
	struct ranges ranges; // rows name nodes by number
	struct ring_state state;
	uint64_t lineage; // random, made at a ring's first apply
	struct epoch_record record;
	struct epoch_record *history; // oldest first
	uint32_t history_count;
	// Its strategy depends on history, and it was compiled with none. Not stored.
	bool from_scratch;
};

struct bytes {
	uint8_t *data; // to free()
	size_t size;
};

// Room for `count` tokens and their rows, all zero.
bool ranges_allocate(struct ranges *ranges, size_t count, unsigned width, struct error *error);
void ranges_free(struct ranges *ranges);

// A zeroed snapshot may be freed too.
void snapshot_free(struct snapshot *snapshot);

// Also sets the snapshot's checksum.
bool snapshot_encode(struct snapshot *snapshot, struct bytes *file, struct error *error);

// Trusts nothing in the file. On failure the snapshot is left zeroed.
bool snapshot_decode(struct snapshot *snapshot, const uint8_t *file, size_t size,
                     struct error *error);

// On failure the copy is left zeroed.
bool snapshot_copy(struct snapshot *copy, const struct snapshot *snapshot, struct error *error);

// Covers the settled placement: settings, nodes and table. It leaves out the ring's state, and when
// and where it was published.
uint64_t snapshot_digest(const struct snapshot *snapshot);

// The record of this or a remembered epoch, or NULL.
const struct epoch_record *snapshot_find_epoch(const struct snapshot *snapshot, uint64_t epoch);

size_t view_memory_size(const struct snapshot *snapshot);

// Builds in view_memory_size() bytes of cache-aligned memory. The view needs nothing of the
// snapshot afterwards, and starts with no validity.
struct view *view_build(void *memory, const struct snapshot *snapshot);

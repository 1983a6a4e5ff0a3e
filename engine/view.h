// A view is one snapshot laid out for lookups: all that an answer is made from, in one block of
// memory. Only valid_until_ns changes once it is built. snapshot/view.c builds them.
#pragma once

#include "engine/hash.h"
#include "engine/roster.h"
#include "engine/table.h"

struct view {
	alignas(CACHE_LINE) struct table table;
	struct hasher hasher;
	uint64_t lineage, epoch;
	uint64_t roster_digest; // of the nodes and the hasher, leaving health out
	// On clock_now_ns(). The follower's thread writes, lookups read.
	_Atomic uint64_t valid_until_ns;
	// Of an answer's rows: the table's own, unless there are two.
	uint16_t row_size;
	uint8_t width;
	// While a ring changes its hash, `table` has the owners that are read and `second` those
	// that are only written. No one hash then stands for a key, so use view_find_in_both().
	bool has_second;
	struct table second;
	struct hasher second_hasher;
	struct roster roster;
	uint16_t ring_number;
	uint8_t replicas;
	char name[MAX_NAME_BYTES + 1];
	size_t memory_size;
	struct routes *routes; // in a daemon, if the ring has services
};

// Writes each key's row: its owners in `table`, then those of `second` that are not among them.
// The hashes are the keys' under `hasher`.
void view_find_in_both(const struct view *view, const struct key *keys, const uint64_t *hashes,
                       size_t count, uint8_t *rows);

// The rings that a daemon serves. A ring keeps its slot from one catalog to the next.
struct catalog {
	uint32_t count;
	uint16_t ring_numbers[MAX_RINGS];
	struct view *views[MAX_RINGS];
	struct route_index *routes; // NULL unless a ring has services
};

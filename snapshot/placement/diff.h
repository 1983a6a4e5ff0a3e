// What differs between two snapshots: exact, from their ranges.
#pragma once

#include "snapshot/snapshot.h"

// Walks the hash space from 0 up, in stretches over which neither of two tables changes row.
struct stretch {
	uint64_t first, last;   // hashes, inclusive
	const uint8_t *rows[2]; // an empty table gives a row with no owner
	const struct ranges *tables[2];
	uint32_t ranks[2];
	bool started;
};

// To walk one table, give it twice.
static inline struct stretch stretch_start(const struct ranges *a, const struct ranges *b)
{
	return (struct stretch){.tables = {a, b}};
}

// Moves to the first stretch, or the next. False after the last.
bool stretch_next(struct stretch *stretch);

// Its part of the hash space, from 0 to 1.
static inline double stretch_share(const struct stretch *stretch)
{
	return ((double)(stretch->last - stretch->first) + 1) * 0x1p-64;
}

// The rank of the token that owns the hash, for callers with too few hashes to build a table.
uint32_t ranges_find(const struct ranges *ranges, uint64_t hash);

// In weight, zone or address.
bool node_differs(const struct node *a, const struct node *b);

struct diff {
	uint32_t nodes_added, nodes_removed, nodes_changed;
	// Shares of all keys. Those that had no owner before are in none of them.
	double primaries_moved;
	double keys_moved;   // gained or lost an owner
	double copies_moved; // new copies, as a share of all copies afterwards
	bool rehashed;       // the hash differs, so every key counts as moved
};

// Nodes are matched by id, so the two need not share a lineage.
bool diff_snapshots(struct diff *diff, const struct snapshot *before, const struct snapshot *after,
                    struct error *error);

// A stretch whose keys had an owner, and now have another primary or another set of owners. After a
// change of hash, that is every owner of both rows.
struct move {
	const struct stretch *stretch; // rows[0] is from before, rows[1] from after
	unsigned lost_count, gained_count;
	uint16_t lost[MAX_ROW_WIDTH];   // node numbers of `before`
	uint16_t gained[MAX_ROW_WIDTH]; // node numbers of `after`
};

typedef void move_visit_fn(void *context, const struct move *move);

// diff_snapshots(), which also shows each move to `visit`, in order of hash.
bool diff_walk(struct diff *diff, const struct snapshot *before, const struct snapshot *after,
               move_visit_fn *visit, void *context, struct error *error);

// As an epoch's record holds it.
static inline uint32_t diff_moved_ppm(const struct diff *diff)
{
	return min_u64((uint64_t)(diff->keys_moved * 1e6 + 0.5), 1000000);
}

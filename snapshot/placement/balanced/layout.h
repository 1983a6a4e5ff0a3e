// A table while it is being balanced: pieces of hash space, none across a partition's end, each
// with its owners and with those it had before. Nodes are named by index.
#pragma once

#include "snapshot/placement/diversity.h"
#include "snapshot/placement/partitions.h"

enum {
	PARTITION_UNITS = 1 << 16 // sizes are whole numbers of these
};

struct piece {
	uint64_t last; // hash
	uint32_t size;
	uint32_t next; // the piece that follows in hash order
};

struct layout {
	const struct diversity *diversity;
	uint32_t partitions;
	uint64_t units;  // in the whole hash space
	uint64_t random; // seeded by the cluster, so that the same change gives the same table
	unsigned length, old_length;
	uint32_t count, capacity;
	struct piece *pieces;
	uint16_t *nodes;
	double unowned; // the share of keys that had no owner before
};

// The primary comes first.
static inline uint16_t *layout_owners(const struct layout *layout, size_t piece)
{
	return layout->nodes + piece * (layout->length + layout->old_length);
}

// NO_NODE stands for one that has left or has no weight now.
static inline uint16_t *layout_old_owners(const struct layout *layout, size_t piece)
{
	return layout_owners(layout, piece) + layout->length;
}

// Cuts the table of `before`, which may be NULL, into pieces that have only old owners so far. Free
// the layout after a failure too.
bool layout_load(struct layout *layout, const struct diversity *diversity, uint32_t partitions,
                 const struct snapshot *before, struct error *error);
void layout_free(struct layout *layout);

// Leaves the piece `size` units, and makes the rest a new last piece. False without memory.
bool layout_split(struct layout *layout, uint32_t piece, uint32_t size);

// Each node's fair share in units, and the whole numbers of grains below and above it.
struct quota {
	int64_t fair, floor, ceiling;
};

enum duty {
	DUTY_COPIES,
	DUTY_PRIMARIES,
};

// An array by node index to free(), or NULL without memory.
struct quota *layout_quotas(const struct layout *layout, enum duty duty, uint32_t grain);

// Gives every piece a diverse row that keeps as many old owners as it can.
bool layout_fill(struct layout *layout, const struct quota *copies);

// Makes every piece's old primary its primary again, or else any owner.
void layout_restore_primaries(struct layout *layout);

// Brings every node within its quota of the duty, with the fewest units that are new to their
// holder. Follows one of the two above. `primaries` only guides the choice among equal moves.
bool layout_balance(struct layout *layout, enum duty duty, const struct quota *quotas,
                    const struct quota *primaries);

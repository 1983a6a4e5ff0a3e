// Who sends how much to whom. A new owner gets its copy from the owner that it replaces, or from
// the old primary if it replaces none. Amounts are shares of all keys.
#pragma once

#include "snapshot/placement/diff.h"

struct transfer {
	uint16_t from, to; // node indexes in `before` and in `after`
	double share;
};

struct transfers {
	double *sent, *received; // by node index in `before` and in `after`
	double total;
	// Largest first. None after a change of hash, when every node sends to every other.
	struct transfer *pairs;
	size_t pair_count;
};

// Also fills in the diff, which takes the same walk. Free the transfers on failure too.
bool transfers_measure(struct transfers *transfers, struct diff *diff,
                       const struct snapshot *before, const struct snapshot *after,
                       struct error *error);
void transfers_free(struct transfers *transfers);

// What happens while some nodes are down. No token moves, and the first owner that is up takes a
// down primary's requests.
#pragma once

#include "snapshot/placement/analysis/balance.h"

struct outage {
	// Shares of all keys.
	double copy_down;     // at least one owner is down
	double majority_down; // half of the owners or more
	double all_down;
	uint32_t heir_count; // nodes that take over some primaries
	// The node whose primaries grow by the largest factor, or NO_NODE, and that factor.
	uint32_t hardest_hit;
	double growth;
};

// `down` is by node index, and `balance` is the snapshot's.
bool outage_measure(struct outage *outage, const struct snapshot *snapshot,
                    const struct balance *balance, const bool *down, struct error *error);

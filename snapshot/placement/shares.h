// What a perfect placement would give each node, and the least that could move to get there.
#pragma once

#include "snapshot/snapshot.h"

// For each node by index, its fair share of all keys: of those it should hold a copy of (these add
// up to the length of a row), and of those it should be primary for (these add up to 1). Shares
// follow weight, after each zone is clamped to what diversity allows and each node to every key.
bool shares_fair(const struct cluster *cluster, double *copies, double *primaries,
                 struct error *error);

struct least_movement {
	double primaries; // as a share of all keys
	double copies;    // new copies, as a share of all copies afterwards
};

// The least that must move from the table of `before` to meet the diversity and fair shares of
// `after`. Nodes are matched by id.
bool shares_least_movement(struct least_movement *least, const struct snapshot *before,
                           const struct cluster *after, struct error *error);

// How many of a ring's nodes may be down before marking more needs a person.
#pragma once

#include "snapshot/snapshot.h"

#define DEFAULT_MAX_DOWN (1.0 / 3)

// Each counts only the members for which cap_counts() is true.
struct cap {
	uint32_t nodes, down, limit;
};

// The limit is the share of the nodes or the largest of several zones, whichever is more. It allows
// one node, but never all.
bool cap_measure(struct cap *cap, const struct snapshot *snapshot, double share,
                 struct error *error);

// Whether the member has a weight, in either placement of a transition.
bool cap_counts(const struct snapshot *snapshot, const struct node *node);

static inline bool node_is_down(const struct snapshot *snapshot, const struct node *node)
{
	const struct health *health = snapshot_health(snapshot, node->number);

	return health && health->condition == CONDITION_DOWN;
}

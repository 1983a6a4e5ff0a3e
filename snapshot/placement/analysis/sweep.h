// The cost side of a choice of vnodes: which counts are worth trying, and what a table costs.
#pragma once

#include "snapshot/snapshot.h"

enum { MAX_SWEEP_STEPS = 26 };

// Ascending powers of two, up to 4,096 tokens a node or 2^21 in all, and a ring's own count.
unsigned sweep_steps(const struct cluster *cluster, uint32_t vnodes[MAX_SWEEP_STEPS]);

struct table_cost {
	size_t snapshot_bytes, table_bytes;
	double lookup_ns; // to hash a 16-byte key and find its row, in batches, here and now
};

bool table_cost_measure(struct table_cost *cost, const struct snapshot *snapshot,
                        struct error *error);

// How a loaded table divides the hash space.
#pragma once

#include "engine/table.h"

struct table_shares {
	double under_replicated; // of the hash space
	uint32_t under_replicated_ranges;
};

// Also adds to primaries[n] the share that node number n comes first for.
struct table_shares table_shares(const struct table *table, double *primaries);

// What zones demand of every row, whatever the strategy: owners are spread over zones as evenly as
// the zones' sizes allow. Nodes of weight 0 do not count.
#pragma once

#include "snapshot/cluster.h"

struct zone {
	uint32_t first, size; // its part of diversity.members
	uint8_t fewest, most; // owners in a row; they differ by at most one
};

struct diversity {
	const struct cluster *cluster;
	uint16_t *zone_of; // by node index; meaningless for a node without weight
	uint16_t *members; // the indexes of nodes with weight, zone by zone
	struct zone *zones;
	uint32_t member_count, zone_count;
	unsigned length; // of a row
};

// Free it after a failure too.
bool diversity_init(struct diversity *diversity, const struct cluster *cluster,
                    struct error *error);
void diversity_free(struct diversity *diversity);

// Each node's fair share of keys, as shares_fair() gives it.
void diversity_share_copies(const struct diversity *diversity, double *copies);
void diversity_share_primaries(const struct diversity *diversity, double *primaries);

static inline unsigned diversity_count(const struct diversity *diversity, const uint16_t *owners,
                                       unsigned count, uint32_t zone)
{
	unsigned found = 0;

	for (unsigned i = 0; i < count; i++)
		found += diversity->zone_of[owners[i]] == zone;
	return found;
}

static inline bool owners_include(const uint16_t *owners, unsigned count, uint16_t node)
{
	bool found = false;

	for (unsigned i = 0; i < count; i++)
		found |= owners[i] == node;
	return found;
}

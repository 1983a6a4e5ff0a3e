#include "snapshot/placement/placement.h"

#include <stdlib.h>

#include "snapshot/placement/strategy.h"

static strategy_fn *const strategies[STRATEGY_COUNT] = {
	[STRATEGY_RING] = ring_place,
};

void placing_write_row(const struct placing *placing, uint8_t *row, unsigned width,
                       const uint16_t *owners, unsigned count)
{
	bool zone_repeats = false;

	for (unsigned i = 0; i < count; i++) {
		row_set_mark(row, i, i ? ROLE_REPLICA : ROLE_PRIMARY);
		row_set_node(row, width, i, owners[i]);
		for (unsigned j = 0; j < i; j++)
			zone_repeats |= placing->zones[owners[i]] == placing->zones[owners[j]];
	}
	// A cluster without zones has asked for no diversity, so it is not short of any.
	if (zone_repeats && !*placing->cluster->nodes[0].zone)
		zone_repeats = false;
	row_set_flags(row, (count < placing->cluster->replicas ? ROW_UNDER_REPLICATED : 0) |
	                           (zone_repeats ? ROW_SHORT_OF_ZONES : 0) |
	                           (count ? 0 : ROW_NO_OWNER));
}

static void choose_numbers(struct cluster *cluster, const struct cluster *before, uint8_t *use)
{
	enum {
		FREE,
		LEFT,
		KEPT
	};

	for (uint32_t i = 0; i < before->node_count; i++)
		use[before->nodes[i].number] = LEFT;
	for (struct node *node = cluster->nodes; node < cluster->nodes + cluster->node_count;
	     node++) {
		const struct node *old = cluster_find_node(before, node->id);

		node->number = old ? old->number : NO_NODE;
		use[node->number] = KEPT;
	}
	// The number of a node that has just left is taken only when there is no other.
	for (uint32_t wanted = FREE, i = 0; wanted <= LEFT; wanted++) {
		for (uint32_t number = 0; number < MAX_NODES && i < cluster->node_count;) {
			if (cluster->nodes[i].number != NO_NODE) {
				i++;
			} else if (use[number] != wanted) {
				number++;
			} else {
				use[number] = KEPT;
				cluster->nodes[i].number = (uint16_t)number;
			}
		}
	}
}

bool placement_renumber(struct snapshot *next, const struct snapshot *previous, struct error *error)
{
	const struct ranges *ranges = &next->ranges;
	uint16_t *index_by_old_number = cluster_index_by_number(&next->cluster);
	uint8_t *use = calloc(UINT16_MAX + 1, 1);
	const bool ok = index_by_old_number && use;

	if (ok)
		choose_numbers(&next->cluster, &previous->cluster, use);
	for (uint32_t rank = 0; ok && rank < ranges->count; rank++) {
		uint8_t *row = ranges_row(ranges, rank);

		for (unsigned i = row_owner_count(row, ranges->width); i-- > 0;) {
			const uint16_t index = index_by_old_number[row_node(row, ranges->width, i)];

			row_set_node(row, ranges->width, i, next->cluster.nodes[index].number);
		}
	}
	free(index_by_old_number);
	free(use);
	return ok || fail_memory(error);
}

bool placement_compile(struct snapshot *next, const struct cluster *cluster,
                       const struct snapshot *previous, struct error *error)
{
	struct placing placing = {.cluster = cluster, .previous = previous};

	*next = (struct snapshot){.record.node_count = cluster->node_count};
	if (!strategies[cluster->strategy])
		return fail(error, "strategy %s is not available",
		            strategy_names[cluster->strategy]);
	if (!cluster_copy(&next->cluster, cluster, error))
		return false;
	for (uint32_t i = 0; i < cluster->node_count; i++)
		next->cluster.nodes[i].number = (uint16_t)i;

	uint16_t *zones = cluster_zone_indexes(cluster, &placing.zone_count);

	placing.zones = zones;
	const bool ok = (zones || fail_memory(error)) &&
	                strategies[cluster->strategy](&placing, &next->ranges, error) &&
	                (!previous || placement_renumber(next, previous, error));

	free(zones);
	if (!ok)
		snapshot_free(next);
	return ok;
}

#include "snapshot/placement/placement.h"

#include <stdlib.h>

#include "snapshot/placement/imported/imported.h"
#include "snapshot/placement/partitions.h"
#include "snapshot/placement/strategy.h"

static strategy_fn *const strategies[STRATEGY_COUNT] = {
	[STRATEGY_RING] = ring_place,
	[STRATEGY_BALANCED] = balanced_place,
	[STRATEGY_RENDEZVOUS] = rendezvous_place,
	[STRATEGY_JUMP] = jump_place,
	[STRATEGY_MAGLEV] = maglev_place,
	[STRATEGY_LIBMEMCACHED] = ketama_place,
	[STRATEGY_TWEMPROXY] = ketama_place,
	[STRATEGY_NGINX] = ketama_place,
	[STRATEGY_CASSANDRA] = cassandra_place,
	[STRATEGY_REDIS] = redis_place,
};

bool placing_allocate_partitions(const struct placing *placing, struct ranges *ranges,
                                 struct error *error)
{
	const uint32_t partitions = placing->cluster->partitions;

	if (!ranges_allocate(ranges, partitions, placing->cluster->replicas, error))
		return false;
	for (uint32_t i = 0; i < partitions; i++)
		ranges->tokens[i] = parts_last_hash(i + 1, partitions);
	return true;
}

void placing_write_row(const struct placing *placing, uint8_t *row, unsigned width,
                       const uint16_t *owners, unsigned count)
{
	const uint16_t *zones = placing->diversity.zone_of;
	bool zone_repeats = false;

	for (unsigned i = 0; i < count; i++) {
		row_set_mark(row, i, i ? ROLE_REPLICA : ROLE_PRIMARY);
		row_set_node(row, width, i, owners[i]);
		for (unsigned j = 0; j < i; j++)
			zone_repeats |= zones[owners[i]] == zones[owners[j]];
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
	enum { FREE, LEFT, KEPT };

	for (uint32_t i = 0; i < before->node_count; i++)
		use[before->nodes[i].number] = LEFT;
	for (uint32_t i = 0; i < cluster->node_count; i++) {
		struct node *node = &cluster->nodes[i];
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

// Numbers are indexes at first, and positions run from 1 without gaps.
static bool number_nodes(struct cluster *cluster, struct error *error)
{
	uint16_t *order = cluster_file_order(cluster);

	if (!order)
		return fail_memory(error);
	for (uint32_t i = 0; i < cluster->node_count; i++) {
		cluster->nodes[i].number = (uint16_t)i;
		cluster->nodes[order[i]].position = i + 1;
	}
	free(order);
	return true;
}

static bool place(struct snapshot *next, const struct placing *placing, struct error *error)
{
	const struct cluster *cluster = placing->cluster;

	if (!placing->diversity.length)
		return ranges_allocate(&next->ranges, 0, cluster->replicas, error);
	next->from_scratch = cluster->strategy == STRATEGY_BALANCED && !balanced_start(placing);
	return strategies[cluster->strategy](placing, &next->ranges, error);
}

bool placement_compile(struct snapshot *next, const struct cluster *cluster,
                       const struct snapshot *previous, struct error *error)
{
	struct placing placing = {
		.cluster = &next->cluster, .assignment = cluster->assignment, .previous = previous};
	struct cluster settled = *cluster;

	settled.assignment = NULL; // the new table supersedes it
	*next = (struct snapshot){.record.node_count = cluster->node_count};
	if (!cluster_copy(&next->cluster, &settled, error))
		return false;
	const bool ok = imported_check(&next->cluster, error) &&
	                number_nodes(&next->cluster, error) &&
	                diversity_init(&placing.diversity, &next->cluster, error) &&
	                place(next, &placing, error) &&
	                (!previous || placement_renumber(next, previous, error));

	diversity_free(&placing.diversity);
	if (!ok)
		snapshot_free(next);
	return ok;
}

// The `jump` strategy: Lamping and Veach's jump consistent hash, extended from one bucket to an
// order of buckets. Its output is frozen; the rule is in docs/placement.md.
#include <stdlib.h>

#include "snapshot/placement/partitions.h"
#include "snapshot/placement/ranking.h"

enum {
	MAX_DEPTH = 32 // of the order; a zone too small to show by then is left to rendezvous
};

// The nodes that have weight, in the order of their file.
struct buckets {
	uint16_t *nodes;
	uint32_t count;
};

static bool buckets_init(struct buckets *buckets, const struct cluster *cluster,
                         struct error *error)
{
	*buckets = (struct buckets){.nodes = cluster_file_order(cluster)};
	if (!buckets->nodes)
		return fail_memory(error);
	for (uint32_t i = 0; i < cluster->node_count; i++)
		if (cluster->nodes[buckets->nodes[i]].weight > 0)
			buckets->nodes[buckets->count++] = buckets->nodes[i];
	return true;
}

static uint32_t jump(uint64_t key, uint32_t bucket_count)
{
	uint32_t bucket = 0;

	for (double next = 0; next < bucket_count;) {
		bucket = (uint32_t)next;
		key = key * 2862933555777941757 + 1;
		next = (bucket + 1) * (0x1p31 / (double)(int64_t)((key >> 33) + 1));
	}
	return bucket;
}

// Buckets enter the order one by one, each at the first place whose own jump sequence lands on it,
// and push the others back. This undoes that from the end, which settles one place a step.
static void order_buckets(const struct buckets *buckets, uint64_t key, unsigned depth,
                          uint16_t *order)
{
	uint64_t keys[MAX_DEPTH];
	uint32_t landings[MAX_DEPTH];
	uint8_t places[MAX_DEPTH]; // those not yet settled

	for (unsigned i = 0; i < depth; i++) {
		keys[i] = draw(&key);
		landings[i] = i + jump(keys[i], buckets->count - i);
		places[i] = (uint8_t)i;
	}
	while (depth) {
		unsigned newest = 0;

		for (unsigned i = 1; i < depth; i++)
			newest = landings[i] > landings[newest] ? i : newest;
		const uint32_t bucket = landings[newest];

		order[places[newest]] = buckets->nodes[bucket];
		depth--;
		for (unsigned i = newest; i < depth; i++) {
			places[i] = places[i + 1];
			if (landings[i] == bucket)
				landings[i] = i + jump(keys[i], bucket - i);
		}
	}
}

static void choose_owners(const struct buckets *buckets, const struct ranking *ranking,
                          uint64_t key, uint16_t *owners)
{
	const unsigned deepest = min_u64(buckets->count, MAX_DEPTH);
	uint16_t order[MAX_DEPTH];

	for (unsigned depth = ranking->diversity->length; depth < deepest; depth *= 2) {
		order_buckets(buckets, key, depth, order);
		if (ranking_row_of_front(ranking, order, depth, owners))
			return;
	}
	order_buckets(buckets, key, deepest, order);
	ranking_row(ranking, order, deepest, key, owners);
}

static bool check_weights(const struct cluster *cluster, const struct buckets *buckets,
                          struct error *error)
{
	const struct node *first = &cluster->nodes[buckets->nodes[0]];

	for (uint32_t i = 1; i < buckets->count; i++) {
		const struct node *node = &cluster->nodes[buckets->nodes[i]];

		if (node->weight != first->weight)
			return fail(error,
			            "strategy jump needs equal weights, but \"%s\" has %g and "
			            "\"%s\" has %g; `balanced` takes any",
			            first->id, first->weight, node->id, node->weight);
	}
	return true;
}

static bool refuse(struct error *error, const struct node *node, const char *change)
{
	return fail_as(error, ERROR_REFUSED,
	               "strategy jump can only add or remove nodes at the tail of the list, but "
	               "node \"%s\" %s; `balanced` takes any change",
	               node->id, change);
}

// Every node that stays must be the bucket that it was.
static bool compare_buckets(const struct cluster *before, const struct buckets *old,
                            const struct cluster *after, const struct buckets *new,
                            struct error *error)
{
	const struct node *gone = NULL;

	for (uint32_t i = 0; i < old->count; i++) {
		const struct node *was = &before->nodes[old->nodes[i]];
		const struct node *node = cluster_find_node(after, was->id);

		if (!node || node->weight <= 0)
			gone = gone ? gone : was;
		else if (gone)
			return refuse(error, gone, "leaves from before the tail");
		else if (node != &after->nodes[new->nodes[i]])
			return refuse(error, node, "changes its place in the list");
		else if (strcmp(node->zone, was->zone) != 0)
			return refuse(error, node, "changes its zone");
	}
	return true;
}

static bool check_change(const struct placing *placing, const struct buckets *buckets,
                         struct error *error)
{
	if (!placing->previous || placing->previous->cluster.strategy != STRATEGY_JUMP)
		return true;
	const struct cluster *before = &placing->previous->cluster;
	struct buckets old;
	const bool ok = buckets_init(&old, before, error) &&
	                compare_buckets(before, &old, placing->cluster, buckets, error);

	free(old.nodes);
	return ok;
}

bool jump_place(const struct placing *placing, struct ranges *ranges, struct error *error)
{
	const struct cluster *cluster = placing->cluster;
	struct ranking ranking = {0};
	struct buckets buckets;
	const bool ok = buckets_init(&buckets, cluster, error) &&
	                check_weights(cluster, &buckets, error) &&
	                check_change(placing, &buckets, error) &&
	                ranking_init(&ranking, &placing->diversity, error) &&
	                placing_allocate_partitions(placing, ranges, error);

	for (uint32_t partition = 0; ok && partition < ranges->count; partition++) {
		uint16_t owners[MAX_REPLICAS];

		choose_owners(&buckets, &ranking, partition_key(cluster, partition), owners);
		placing_write_row(placing, ranges_row(ranges, partition), ranges->width, owners,
		                  placing->diversity.length);
	}
	ranking_free(&ranking);
	free(buckets.nodes);
	return ok;
}

// Redis Cluster: a slot belongs to the master that lists it, and then to its replicas by id.
#include <ctype.h>
#include <stdlib.h>

#include "snapshot/placement/imported/imported.h"
#include "snapshot/placement/strategy.h"

struct shard {
	unsigned count;
	uint16_t owners[MAX_REPLICAS];
};

static bool claim_slots(uint16_t *masters, const struct cluster *cluster, uint16_t index,
                        struct error *error)
{
	const struct node *node = &cluster->nodes[index];
	char *at = node->traits[TRAIT_SLOTS], *end;

	if (at && (node->traits[TRAIT_REPLICA_OF] || !(node->weight > 0)))
		return fail(error, "node \"%s\" has slots, so it must be a master with weight",
		            node->id);
	for (; at && *(at += strspn(at, ", ")); at = end) {
		const unsigned long first = strtoul(at, &end, 10);
		const bool is_range = *end == '-' && isdigit((unsigned char)end[1]);
		const unsigned long last = is_range ? strtoul(end + 1, &end, 10) : first;

		if (!isdigit((unsigned char)*at) || !strchr(", ", *end) || first > last ||
		    last >= REDIS_SLOTS)
			return fail(
				error, "node \"%s\": \"%.*s\" is not a slot or a range within 0-%d",
				node->id, (int)min_u64(strcspn(at, ", "), 40), at, REDIS_SLOTS - 1);
		for (unsigned slot = first; slot <= last; slot++) {
			if (masters[slot] != NO_NODE)
				return fail(error, "slot %u belongs to both \"%s\" and \"%s\"",
				            slot, cluster->nodes[masters[slot]].id, node->id);
			masters[slot] = index;
		}
	}
	return true;
}

static bool join_shard(struct shard *shards, const struct cluster *cluster, uint16_t index,
                       struct error *error)
{
	const struct node *node = &cluster->nodes[index];
	const char *id = node->traits[TRAIT_REPLICA_OF];

	if (!id || !(node->weight > 0))
		return true;
	const struct node *master = cluster_find_node(cluster, id);

	if (!master || master->traits[TRAIT_REPLICA_OF])
		return fail(error,
		            "node \"%s\" is a replica of \"%s\", which is not a listed master",
		            node->id, id);
	struct shard *shard = &shards[master - cluster->nodes];

	if (shard->count == cluster->replicas)
		return fail(error, "\"%s\" and its replicas are more nodes than replicas: %u", id,
		            cluster->replicas);
	shard->owners[shard->count++] = index;
	return true;
}

static bool write_ranges(const struct placing *placing, const uint16_t *masters,
                         const struct shard *shards, struct ranges *ranges, struct error *error)
{
	static const struct shard nobody;

	if (!ranges_allocate(ranges, REDIS_SLOTS, placing->cluster->replicas, error))
		return false;
	ranges->count = 0;
	for (unsigned slot = 0; slot < REDIS_SLOTS; slot++) {
		const struct shard *shard =
			masters[slot] == NO_NODE ? &nobody : &shards[masters[slot]];

		if (slot + 1 < REDIS_SLOTS && masters[slot + 1] == masters[slot])
			continue;
		ranges->tokens[ranges->count] = token_of_value(slot, REDIS_SLOT_BITS);
		placing_write_row(placing, ranges_row(ranges, ranges->count++), ranges->width,
		                  shard->owners, shard->count);
	}
	return true;
}

bool redis_place(const struct placing *placing, struct ranges *ranges, struct error *error)
{
	const struct cluster *cluster = placing->cluster;
	struct shard *shards = calloc(cluster->node_count, sizeof(*shards));
	uint16_t masters[REDIS_SLOTS];
	bool ok = shards || fail_memory(error);

	memset(masters, 0xff, sizeof(masters));
	for (uint32_t i = 0; ok && i < cluster->node_count; i++)
		shards[i] = (struct shard){1, {(uint16_t)i}};
	for (uint32_t i = 0; ok && i < cluster->node_count; i++)
		ok = claim_slots(masters, cluster, i, error) &&
		     join_shard(shards, cluster, i, error);
	ok = ok && write_ranges(placing, masters, shards, ranges, error);
	free(shards);
	return ok;
}

void redis_share_primaries(const struct cluster *cluster, double *primaries)
{
	double total = 0;

	for (uint32_t i = 0; i < cluster->node_count; i++) {
		primaries[i] =
			cluster->nodes[i].traits[TRAIT_REPLICA_OF] ? 0 : cluster->nodes[i].weight;
		total += primaries[i];
	}
	for (uint32_t i = 0; total > 0 && i < cluster->node_count; i++)
		primaries[i] /= total;
}

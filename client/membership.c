// A ring whose nodes the caller gives, with no store behind it.
#include <inttypes.h>
#include <stdlib.h>

#include "client/ring.h"
#include "snapshot/placement/placement.h"

struct membership {
	pthread_mutex_t lock; // one update at a time
	// The next epoch keeps its node numbers, and `balanced` starts from its table.
	struct snapshot current;
};

static bool choose_strategy(struct cluster *cluster, const char *name, struct error *error)
{
	for (cluster->strategy = STRATEGY_RING; cluster->strategy <= STRATEGY_MAGLEV;
	     cluster->strategy++)
		if (!strcmp(name, strategy_names[cluster->strategy]))
			return true;
	return fail(error, "strategy \"%s\" is not ring, balanced, rendezvous, jump or maglev",
	            name);
}

static bool choose_hash(struct hasher *hasher, const char *name, struct error *error)
{
	for (hasher->function = HASH_XXH3; hasher->function < HASH_FUNCTION_END; hasher->function++)
		if (!strcmp(name, hash_function_name(hasher->function)))
			return true;
	return fail(error, "unknown hash \"%s\"", name);
}

static bool read_settings(struct cluster *cluster, const struct ringside_cluster *given,
                          struct error *error)
{
	cluster->changes = CHANGES_IMMEDIATE;
	cluster->hasher.seed = given->seed;
	cluster->replicas = given->replicas ? given->replicas : cluster->replicas;
	cluster->vnodes = given->vnodes ? given->vnodes : cluster->vnodes;
	if (given->hash_tag && !hasher_set_tag(&cluster->hasher, given->hash_tag, error))
		return fail_within(error, "hash_tag");
	if ((given->strategy && !choose_strategy(cluster, given->strategy, error)) ||
	    (given->hash && !choose_hash(&cluster->hasher, given->hash, error)))
		return false;
	cluster_fit_partitions(cluster);
	cluster->partitions = given->partitions ? given->partitions : cluster->partitions;
	return cluster_set_name(cluster, "memory", error);
}

static bool read_nodes(struct cluster *cluster, const struct ringside_cluster *given,
                       struct error *error)
{
	bool any_weight = !given->node_count;
	uint32_t line;

	for (size_t i = 0; i < given->node_count; i++) {
		const struct ringside_node *from = &given->nodes[i];
		const struct node node = {
			.id = (char *)from->id,
			.zone = (char *)from->zone,
			.address = (char *)from->address,
			.weight = from->weight,
		};

		if (!cluster_add_node(cluster, &node, error))
			return false;
		any_weight |= node.weight > 0;
	}
	// In a file a weight left out is 1, but in C it is 0.
	if (!any_weight)
		return fail(error,
		            "every node has weight 0, and would own nothing; the usual is 1");
	return cluster_finish(cluster, &line, error);
}

static bool compile(struct snapshot *next, const struct ringside_cluster *given,
                    const struct snapshot *previous, struct error *error)
{
	struct cluster cluster;

	cluster_init(&cluster);
	bool ok = read_settings(&cluster, given, error) && read_nodes(&cluster, given, error);

	if (!ok)
		error->kind = ERROR_USAGE;
	ok = ok && placement_compile(next, &cluster, previous, error);
	cluster_free(&cluster);
	return ok;
}

static bool advance(struct ringside_ring *ring, const struct ringside_cluster *cluster,
                    struct error *error)
{
	struct snapshot *current = &ring->membership->current, next;
	const uint64_t served = current->record.epoch;
	struct ringside_cluster given;

	if (!cluster)
		return fail_as(error, ERROR_USAGE, "no cluster was given");
	if (!options_copy(&given, sizeof(given), cluster, error))
		return false;
	const uint64_t epoch = given.epoch ? given.epoch : served + 1;
	const uint64_t lineage = given.lineage ? given.lineage : current->lineage;

	if (served && lineage != current->lineage)
		return fail_as(error, ERROR_REFUSED,
		               "lineage %016" PRIx64 " is not the ring's %016" PRIx64, lineage,
		               current->lineage);
	if (epoch <= served)
		return fail_as(error, ERROR_REFUSED,
		               "epoch %" PRIu64 " is not after epoch %" PRIu64, epoch, served);
	if (!compile(&next, &given, served ? current : NULL, error))
		return false;
	next.record.epoch = epoch;
	next.lineage = lineage;
	if (!ring_install(ring, &next, UINT64_MAX, error)) {
		snapshot_free(&next);
		return false;
	}
	snapshot_free(current);
	*current = next;
	return true;
}

enum ringside_status ringside_update(struct ringside_ring *ring,
                                     const struct ringside_cluster *cluster,
                                     struct ringside_error *out)
{
	struct error error;

	if (!ring->membership) {
		fail_as(&error, ERROR_USAGE,
		        "only a ring from ringside_open_cluster() takes updates");
		return error_publish(&error, out);
	}
	pthread_mutex_lock(&ring->membership->lock);
	const bool ok = advance(ring, cluster, &error);

	pthread_mutex_unlock(&ring->membership->lock);
	return ok ? RINGSIDE_OK : error_publish(&error, out);
}

static bool start_membership(struct ringside_ring *ring, struct error *error)
{
	ring->membership = malloc(sizeof(*ring->membership));
	if (!ring->membership)
		return fail_memory(error);
	*ring->membership = (struct membership){.lock = PTHREAD_MUTEX_INITIALIZER};
	return true;
}

struct ringside_ring *ringside_open_cluster(const struct ringside_cluster *cluster,
                                            const struct ringside_options *options,
                                            struct ringside_error *out)
{
	struct error error;
	struct ringside_ring *ring = ring_create(options, &error);

	if (ring && start_membership(ring, &error) && advance(ring, cluster, &error))
		return ring;
	ringside_close(ring);
	error_publish(&error, out);
	return NULL;
}

void membership_free(struct membership *membership)
{
	if (membership)
		snapshot_free(&membership->current);
	free(membership);
}

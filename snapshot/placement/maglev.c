// The `maglev` strategy: nodes take turns to claim partitions, each in an order of its own, as in
// Google's Maglev load balancer. Its output is frozen; the rule is in docs/placement.md.
#include <stdlib.h>

#include "snapshot/placement/partitions.h"
#include "snapshot/placement/strategy.h"

struct walk {
	uint32_t at, step;
};

struct claims {
	double *shares;     // by node index
	struct walk *walks; // by node index
	uint64_t *times;    // of turns, as the bits of doubles, which sort as the doubles do
	uint16_t *turns;
	uint16_t *primaries; // by partition
};

// Maglev's table has a prime size so that any step visits all of it. Here the step is chosen to.
static struct walk start_walk(const struct cluster *cluster, uint16_t node)
{
	uint64_t state = node_key(cluster, node);
	struct walk walk = {.at = draw_below(&state, cluster->partitions)};

	do
		walk.step = draw_below(&state, cluster->partitions);
	while (common_divisor(cluster->partitions, walk.step) != 1);
	return walk;
}

// Lists at least as many turns as there are partitions, and at most two more for each node.
static size_t list_turns(const struct placing *placing, struct claims *claims)
{
	const struct cluster *cluster = placing->cluster;
	size_t count = 0;

	diversity_share_primaries(&placing->diversity, claims->shares);
	for (uint32_t node = 0; node < cluster->node_count; node++) {
		const double weight = cluster->nodes[node].weight;
		const uint32_t turns = (uint32_t)(claims->shares[node] * cluster->partitions) + 2;

		claims->walks[node] = start_walk(cluster, (uint16_t)node);
		for (uint32_t turn = 0; weight > 0 && turn < turns; turn++) {
			claims->times[count] = load_u64(&(double){turn / weight});
			claims->turns[count++] = (uint16_t)node;
		}
	}
	return count;
}

static void claim_partitions(struct claims *claims, uint32_t partitions)
{
	memset(claims->primaries, 0xff, partitions * sizeof(uint16_t));
	for (uint32_t turn = 0; turn < partitions; turn++) {
		struct walk *walk = &claims->walks[claims->turns[turn]];

		while (claims->primaries[walk->at] != NO_NODE) {
			walk->at += walk->step;
			walk->at -= walk->at >= partitions ? partitions : 0;
		}
		claims->primaries[walk->at] = claims->turns[turn];
	}
}

bool maglev_place(const struct placing *placing, struct ranges *ranges, struct error *error)
{
	const uint32_t partitions = placing->cluster->partitions;
	const size_t nodes = placing->cluster->node_count;

	if (placing->diversity.member_count > partitions)
		return fail(
			error,
			"strategy maglev: %u nodes are more than the limit of one for each of the "
			"%u partitions; raise partitions",
			placing->diversity.member_count, partitions);
	struct claims claims = {
		.shares = calloc(nodes, sizeof(double)),
		.walks = calloc(nodes, sizeof(struct walk)),
		.times = calloc(partitions + 2 * nodes, sizeof(uint64_t)),
		.turns = calloc(partitions + 2 * nodes, sizeof(uint16_t)),
		.primaries = calloc(partitions, sizeof(uint16_t)),
	};
	bool ok = (claims.shares && claims.walks && claims.times && claims.turns &&
	           claims.primaries) ||
	          fail_memory(error);

	ok = ok && tokens_sort(claims.times, claims.turns, list_turns(placing, &claims), error) &&
	     placing_allocate_partitions(placing, ranges, error);
	if (ok) {
		claim_partitions(&claims, partitions);
		ok = ring_write_rows(placing, ranges, claims.primaries, error);
	}
	free(claims.shares);
	free(claims.walks);
	free(claims.times);
	free(claims.turns);
	free(claims.primaries);
	return ok;
}

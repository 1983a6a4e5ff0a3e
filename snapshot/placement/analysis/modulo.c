#include "snapshot/placement/analysis/modulo.h"

#include <stdlib.h>

#include "snapshot/placement/partitions.h"

static const struct node *find_listed(const struct cluster *cluster, const struct node *like)
{
	const struct node *node = cluster_find_node(cluster, like->id);

	return node && node->weight > 0 ? node : NULL;
}

static void make_lists(struct modulo *modulo, const struct cluster *before,
                       const struct cluster *after)
{
	struct modulo_list *old = &modulo->before, *new = &modulo->after;

	for (uint32_t i = 0; i < before->node_count; i++) {
		const struct node *node = &before->nodes[i], *stays = find_listed(after, node);

		if (node->weight > 0)
			old->nodes[old->count++] = node;
		if (node->weight > 0 && stays)
			new->nodes[new->count++] = stays;
	}
	for (uint32_t i = 0; i < after->node_count; i++)
		if (after->nodes[i].weight > 0 && !find_listed(before, &after->nodes[i]))
			new->nodes[new->count++] = &after->nodes[i];
	old->replicas = min_u64(before->replicas, old->count);
	new->replicas = min_u64(after->replicas, new->count);
}

// By the Chinese remainder theorem, a hash is i modulo N and j modulo M once in lcm(N, M) if i and
// j agree modulo gcd(N, M), and otherwise never.
static bool agree(uint32_t i, uint32_t j, uint32_t divisor)
{
	return i % divisor == j % divisor; // NOLINT(clang-analyzer-core.DivideZero): N, M > 0
}

static void count_moves(struct modulo *modulo)
{
	const struct modulo_list *old = &modulo->before, *new = &modulo->after;
	const uint32_t divisor = common_divisor(old->count, new->count);
	const double period = (double)old->count * new->count / divisor;
	double primaries = 0, copies = 0;

	for (uint32_t i = 0, j = 0; i < old->count && j < new->count; i++) {
		if (strcmp(old->nodes[i]->id, new->nodes[j]->id) != 0)
			continue;
		primaries += agree(i, j, divisor);
		for (uint32_t old_place = 0; old_place < old->replicas; old_place++)
			for (uint32_t new_place = 0; new_place < new->replicas; new_place++)
				copies += agree(i + new_place, j + old_place, divisor);
		j++;
	}
	modulo->primaries_moved = 1 - primaries / period;
	modulo->copies_moved = 1 - copies / period / new->replicas;
}

bool modulo_compare(struct modulo *modulo, const struct cluster *before,
                    const struct cluster *after, struct error *error)
{
	const size_t count = (size_t)before->node_count + after->node_count;

	*modulo = (struct modulo){.before.nodes = calloc(count + 1, sizeof(void *))};
	if (!modulo->before.nodes)
		return fail_memory(error);
	modulo->after.nodes = modulo->before.nodes + before->node_count;
	make_lists(modulo, before, after);
	if (!modulo->before.count)
		return true;
	if (modulo->after.count && hasher_equal(&before->hasher, &after->hasher)) {
		count_moves(modulo);
	} else {
		modulo->primaries_moved = 1;
		modulo->copies_moved = modulo->after.count > 0;
	}
	return true;
}

void modulo_free(struct modulo *modulo)
{
	free(modulo->before.nodes);
	*modulo = (struct modulo){0};
}

bool modulo_balance(struct balance *balance, const struct cluster *cluster, struct error *error)
{
	uint32_t listed = 0;

	if (!balance_start(balance, cluster, error))
		return false;
	for (uint32_t i = 0; i < cluster->node_count; i++)
		listed += cluster->nodes[i].weight > 0;
	for (uint32_t i = 0; i < cluster->node_count; i++) {
		const double share = cluster->nodes[i].weight > 0 ? 1.0 / listed : 0;

		balance->loads[DUTY_PRIMARIES].shares[i] = share;
		balance->loads[DUTY_COPIES].shares[i] =
			share * (double)min_u64(cluster->replicas, listed);
	}
	balance_finish(balance);
	return true;
}

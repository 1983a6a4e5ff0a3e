// The `ring` strategy: virtual nodes with zone-diverse replicas. Its output is frozen for good; the
// rule is in docs/placement.md.
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "snapshot/placement/strategy.h"

static uint64_t token_count(const struct cluster *cluster, const struct node *node)
{
	return node->weight > 0 ? max_u64(1, (uint64_t)round(node->weight * cluster->vnodes)) : 0;
}

// In order of id and then of index, which the sort keeps among equal tokens.
static void make_tokens(const struct cluster *cluster, uint64_t *tokens, uint16_t *nodes)
{
	char label[MAX_ID_BYTES + 32];

	for (uint32_t index = 0; index < cluster->node_count; index++) {
		const struct node *node = &cluster->nodes[index];
		const size_t prefix = snprintf(label, sizeof(label), "%s#", node->id);
		const uint32_t count = token_count(cluster, node);
		size_t size = prefix;

		for (uint32_t i = 0; i < count; i++) {
			if (i % 10 == 0) // otherwise only the last digit changes
				size = prefix +
				       snprintf(label + prefix, sizeof(label) - prefix, "%u", i);
			label[size - 1] = (char)('0' + i % 10);
			*tokens++ = XXH3_64bits_withSeed(label, size, cluster->hasher.seed);
			*nodes++ = (uint16_t)index;
		}
	}
}

// The rule amounts to this order: first the nearest node of every zone, then the second nearest of
// every zone, and so on, each round clockwise. A row is the front of that order.
struct sweep {
	const uint16_t *zones;
	unsigned replicas, count;
	uint16_t clockwise[MAX_REPLICAS + 1]; // the row's members, nearest first
	uint16_t owners[MAX_REPLICAS + 1];    // the same, in the rule's order
};

// Steps back one token. The row here is made of this token's node and members of the row after it.
static void sweep_back(struct sweep *sweep, uint16_t node)
{
	uint16_t candidates[MAX_REPLICAS + 1] = {node};
	unsigned rounds[MAX_REPLICAS + 1], count = 1;

	for (unsigned i = 0; i < sweep->count; i++)
		if (sweep->clockwise[i] != node)
			candidates[count++] = sweep->clockwise[i];
	for (unsigned i = 0; i < count; i++) {
		unsigned round = 0, place = i;

		for (unsigned j = 0; j < i; j++)
			round += sweep->zones[candidates[j]] == sweep->zones[candidates[i]];
		for (; place && rounds[place - 1] > round; place--) {
			rounds[place] = rounds[place - 1];
			sweep->owners[place] = sweep->owners[place - 1];
		}
		rounds[place] = round;
		sweep->owners[place] = candidates[i];
	}
	const uint16_t left_out = count > sweep->replicas ? sweep->owners[count - 1] : NO_NODE;

	sweep->count = 0;
	for (unsigned i = 0; i < count; i++)
		if (candidates[i] != left_out)
			sweep->clockwise[sweep->count++] = candidates[i];
}

// Brings the sweep to the first token's row, which is the one after the last. Only each node's
// first token bears on it.
static bool sweep_start(struct sweep *sweep, const uint16_t *nodes, size_t count, size_t node_count)
{
	uint16_t *met = calloc(node_count + 1, sizeof(*met) + sizeof(bool));
	size_t met_count = 0;

	if (!met)
		return false;
	bool *is_met = (bool *)(met + node_count);

	for (size_t i = 0; i < count && met_count < node_count; i++) {
		if (!is_met[nodes[i]])
			met[met_count++] = nodes[i];
		is_met[nodes[i]] = true;
	}
	while (met_count)
		sweep_back(sweep, met[--met_count]);
	free(met);
	return true;
}

bool ring_write_rows(const struct placing *placing, struct ranges *ranges, const uint16_t *nodes,
                     struct error *error)
{
	const struct cluster *cluster = placing->cluster;
	struct sweep sweep = {.zones = placing->diversity.zone_of, .replicas = cluster->replicas};

	if (!sweep_start(&sweep, nodes, ranges->count, cluster->node_count))
		return fail_memory(error);
	for (size_t rank = ranges->count; rank-- > 0;) {
		sweep_back(&sweep, nodes[rank]);
		placing_write_row(placing, ranges_row(ranges, rank), ranges->width, sweep.owners,
		                  sweep.count);
	}
	return true;
}

bool ring_place(const struct placing *placing, struct ranges *ranges, struct error *error)
{
	const struct cluster *cluster = placing->cluster;
	uint64_t count = 0;

	for (uint32_t i = 0; i < cluster->node_count; i++)
		count += token_count(cluster, &cluster->nodes[i]);
	if (count > MAX_TOKENS)
		return fail(error,
		            "%" PRIu64
		            " tokens are more than the limit of %d; lower vnodes or the weights",
		            count, MAX_TOKENS);
	if (!ranges_allocate(ranges, count, cluster->replicas, error))
		return false;
	uint16_t *nodes = calloc(count + 1, sizeof(*nodes));

	if (!nodes)
		return fail_memory(error);
	make_tokens(cluster, ranges->tokens, nodes);
	const bool ok = tokens_sort(ranges->tokens, nodes, count, error) &&
	                ring_write_rows(placing, ranges, nodes, error);

	// No key changes owner by this, and shares come out as those of the hash's real values.
	const unsigned bits = hasher_bits(&cluster->hasher);

	for (size_t i = 0; bits < 64 && i < count; i++)
		ranges->tokens[i] |= token_of_value(0, bits);
	free(nodes);
	return ok;
}

#include "snapshot/placement/analysis/sweep.h"

#include <math.h>
#include <stdlib.h>

#include "engine/pages.h"

enum {
	MAX_TOKENS_A_NODE = 4096,
	MAX_SWEEP_TOKENS = 1 << 21,
	BATCH = 32,
	ROUND_BATCHES = 1024,
	ROUNDS = 12,
};

unsigned sweep_steps(const struct cluster *cluster, uint32_t vnodes[MAX_SWEEP_STEPS])
{
	const uint32_t own = cluster->strategy == STRATEGY_RING ? cluster->vnodes : 0;
	double weight = 0, nodes = 0;
	unsigned count = 0;

	for (uint32_t i = 0; i < cluster->node_count; i++) {
		weight += cluster->nodes[i].weight;
		nodes += cluster->nodes[i].weight > 0;
	}
	const double most_tokens = fmin(nodes * MAX_TOKENS_A_NODE, MAX_SWEEP_TOKENS);

	for (uint32_t step = 1; nodes > 0 && step <= MAX_TOKENS; step *= 2) {
		if (own > step / 2 && own < step)
			vnodes[count++] = own;
		// Below a token a node, weights are lost in rounding.
		if (step == own || (2 * step * weight > nodes && step * weight <= most_tokens))
			vnodes[count++] = step;
	}
	return count;
}

// Every key is new, so that the caches hold only what real traffic would leave in them.
static double time_round(const struct table *table, const struct hasher *hasher, uint64_t *serial)
{
	uint64_t texts[BATCH][2] = {0}, hashes[BATCH];
	uint8_t rows[BATCH * MAX_ROW_SIZE];
	struct key keys[BATCH];

	for (int i = 0; i < BATCH; i++)
		keys[i] = (struct key){texts[i], sizeof(texts[i])};
	const uint64_t start_ns = clock_now_ns();

	for (int batch = 0; batch < ROUND_BATCHES; batch++) {
		for (int i = 0; i < BATCH; i++)
			texts[i][0] = ++*serial;
		hasher_hash_batch(hasher, keys, BATCH, hashes);
		table_find_batch(table, hashes, BATCH, rows);
	}
	return (double)(clock_now_ns() - start_ns) / (BATCH * ROUND_BATCHES);
}

bool table_cost_measure(struct table_cost *cost, const struct snapshot *snapshot,
                        struct error *error)
{
	struct snapshot copy = *snapshot; // encoding sets the checksum
	struct bytes file;
	struct table table;
	uint64_t serial = 0;

	if (!snapshot_encode(&copy, &file, error))
		return false;
	free(file.data);
	*cost = (struct table_cost){
		.snapshot_bytes = file.size,
		.table_bytes = table_memory_size(&snapshot->ranges, SEARCH_FASTEST),
		.lookup_ns = INFINITY,
	};
	void *memory = pages_allocate(cost->table_bytes);

	if (!memory)
		return fail_memory(error);
	table_build(&table, memory, &snapshot->ranges, SEARCH_FASTEST);
	// The best round is the one that other programs disturbed least.
	for (int round = 0; round < ROUNDS; round++)
		cost->lookup_ns = fmin(cost->lookup_ns,
		                       time_round(&table, &snapshot->cluster.hasher, &serial));
	pages_release(memory, cost->table_bytes);
	return true;
}

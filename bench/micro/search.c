// From a hash, or a key, to a copy of its three owners.
#include <stdlib.h>

#include "bench/micro/micro.h"

enum {
	NODES = 120,
	ROW = ROW_SIZE(3),
};

struct fixture {
	size_t token_count;
	struct table table, one_tree;
	struct ranges sorted; // what a textbook searches
	struct ringside_reader *reader;
};

static void build(struct table *table, const struct ranges *ranges, enum table_search search)
{
	table_build(table, micro_pages(table_memory_size(ranges, search)), ranges, search);
}

static void *prepare(size_t token_count)
{
	static struct fixture fixtures[4];
	struct fixture *fixture = fixtures;

	while (fixture->token_count && fixture->token_count != token_count)
		fixture++;
	if (fixture->token_count)
		return fixture;
	struct cluster cluster = micro_cluster(NODES, (token_count + NODES - 1) / NODES, 3, 0);
	struct snapshot snapshot = micro_snapshot(&cluster);
	const size_t count = snapshot.ranges.count;

	fixture->token_count = token_count;
	build(&fixture->table, &snapshot.ranges, SEARCH_FASTEST);
	build(&fixture->one_tree, &snapshot.ranges, SEARCH_ONE_TREE);
	fixture->sorted = snapshot.ranges;
	fixture->sorted.tokens = memcpy(micro_pages(count * 8), snapshot.ranges.tokens, count * 8);
	fixture->sorted.rows = memcpy(micro_pages(count * ROW), snapshot.ranges.rows, count * ROW);
	fixture->reader = micro_reader(&snapshot);
	snapshot_free(&snapshot);
	cluster_free(&cluster);
	micro_hashes();
	return fixture;
}

static size_t find_in_batches(const struct table *table)
{
	const uint64_t *hashes = micro_hashes();
	uint8_t rows[BATCH * ROW];

	for (size_t i = 0; i < KEY_COUNT; i += BATCH) {
		table_find_batch(table, hashes + i, BATCH, rows);
		shim_keep(rows);
	}
	return KEY_COUNT;
}

static size_t small_trees(void *fixture)
{
	return find_in_batches(&((struct fixture *)fixture)->table);
}

static size_t one_tree(void *fixture)
{
	return find_in_batches(&((struct fixture *)fixture)->one_tree);
}

static inline const uint8_t *textbook_find(const struct ranges *sorted, uint64_t hash)
{
	size_t low = 0, high = sorted->count;

	while (low < high) {
		const size_t middle = low + (high - low) / 2;

		if (sorted->tokens[middle] < hash)
			low = middle + 1;
		else
			high = middle;
	}
	return sorted->rows + (low < sorted->count ? low : 0) * ROW;
}

static size_t binary_search(void *fixture)
{
	const struct ranges sorted = ((struct fixture *)fixture)->sorted;
	const uint64_t *hashes = micro_hashes();
	uint8_t rows[BATCH * ROW];

	for (size_t i = 0; i < KEY_COUNT; i += BATCH) {
		for (size_t j = 0; j < BATCH; j++)
			memcpy(rows + j * ROW, textbook_find(&sorted, hashes[i + j]), ROW);
		shim_keep(rows);
	}
	return KEY_COUNT;
}

static size_t key_by_library(void *fixture)
{
	struct ringside_reader *reader = ((struct fixture *)fixture)->reader;
	const struct ringside_key *keys = micro_keys();
	uint8_t row[ROW];

	for (size_t i = 0; i < KEY_COUNT; i++) {
		memcpy(row, ringside_lookup(reader, keys[i].bytes, keys[i].size)->rows, ROW);
		shim_keep(row);
	}
	return KEY_COUNT;
}

static __attribute__((flatten)) size_t key_by_binary_search(void *fixture)
{
	const struct ranges sorted = ((struct fixture *)fixture)->sorted;
	const struct ringside_key *keys = micro_keys();
	uint8_t row[ROW];

	for (size_t i = 0; i < KEY_COUNT; i++) {
		memcpy(row, textbook_find(&sorted, XXH3_64bits(keys[i].bytes, keys[i].size)), ROW);
		shim_keep(row);
	}
	return KEY_COUNT;
}

const struct comparison search_comparisons[] = {
	{"search_30k", prepare, 30720, small_trees, binary_search},
	{"search_1m", prepare, 1000000, small_trees, binary_search},
	{"search_10m", prepare, 10000000, small_trees, binary_search},
	{"search_vs_one_tree", prepare, 30720, small_trees, one_tree},
	{"key_single", prepare, 30720, key_by_library, key_by_binary_search},
	{0},
};

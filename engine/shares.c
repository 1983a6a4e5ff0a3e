#include "engine/shares.h"

static void add_range(struct table_shares *shares, const struct table *table, uint32_t rank,
                      double share, double *primaries)
{
	const uint8_t *row = table->rows + (size_t)rank * table->row_size;

	if (row_mark(row, 0))
		primaries[row_node(row, table->width, 0)] += share;
	if (row_flags(row) & ROW_UNDER_REPLICATED && share > 0) {
		shares->under_replicated += share;
		shares->under_replicated_ranges++;
	}
}

// In an Eytzinger tree of `count` nodes, the node after k in sorted order; 0 comes first and last.
static uint32_t next_in_order(uint32_t k, uint32_t count)
{
	if (2 * k + 1 > count)
		return k >> __builtin_ffs((int)~k);
	for (k = 2 * k + 1; 2 * k <= count;)
		k *= 2;
	return k;
}

struct table_shares table_shares(const struct table *table, double *primaries)
{
	struct table_shares shares = {0};
	uint64_t first = 0, last = 0;
	uint32_t rank = 0;

	for (const struct tree *tree = table->trees; rank < table->token_count; tree++) {
		const uint32_t count = tree[1].first_rank - tree->first_rank;

		for (uint32_t k = 0; (k = next_in_order(k, count)); rank++) {
			const uint64_t token = table->tokens[tree->first_rank + k];

			if (rank)
				add_range(&shares, table, rank, (double)(token - last) * 0x1p-64,
				          primaries);
			else
				first = token;
			last = token;
		}
	}
	add_range(&shares, table, 0, 1 - (double)(last - first) * 0x1p-64, primaries); // it wraps
	return shares;
}

// Builds the layout that search.c reads. It is never stored, so it is free to change.
#include "engine/table.h"

#include "engine/search.h"

// With random tokens at this mean, about one hash in 500 falls past a tree's last slot.
enum { MAX_MEAN_TOKENS_PER_TREE = 20 };

struct layout {
	unsigned prefix_bits;
	size_t tokens_offset, rows_offset, size;
};

static struct layout layout_of(const struct ranges *ranges, enum table_search search)
{
	const size_t entries = (size_t)ranges->count + 1;
	struct layout layout = {0};

	while (search != SEARCH_ONE_TREE && ranges->count > (size_t)MAX_MEAN_TOKENS_PER_TREE
	                                                            << layout.prefix_bits)
		layout.prefix_bits++;
	layout.tokens_offset = (((size_t)1 << layout.prefix_bits) + 1) * sizeof(struct tree);
	layout.rows_offset =
		layout.tokens_offset + round_up(entries * sizeof(uint64_t), CACHE_LINE);
	layout.size = layout.rows_offset + round_up(entries * ROW_SIZE(ranges->width), CACHE_LINE);
	return layout;
}

size_t table_memory_size(const struct ranges *ranges, enum table_search search)
{
	return layout_of(ranges, search).size;
}

// Where node k, from 1, of an Eytzinger tree of `count` nodes comes in sorted order.
static uint32_t sorted_index(uint32_t k, uint32_t count)
{
	const unsigned height = 32 - __builtin_clz(count), depth = 31 - __builtin_clz(k);
	const uint32_t leaves = count - (1U << (height - 1)) + 1;
	// In a full tree leaves take the even places; take away those missing before this node.
	const uint32_t full = ((2 * (k - (1U << depth)) + 1) << (height - 1 - depth)) - 1;

	return full < 2 * leaves ? full : full - ((full + 1) / 2 - leaves);
}

static void build_tree(struct tree *tree, uint64_t *whole, const uint64_t *sorted, uint32_t count,
                       unsigned suffix_shift)
{
	for (uint32_t k = 1; k <= TREE_SLOTS; k++) {
		const uint32_t i = sorted_index(k, TREE_SLOTS);

		tree->suffixes[k - 1] = tree_suffix(i < count ? sorted[i] >> suffix_shift : 0xffff);
	}
	for (uint32_t k = 1; k <= count; k++)
		whole[k] = sorted[sorted_index(k, count)];
}

static void build_rows(uint8_t *rows, const struct ranges *ranges)
{
	const size_t row_size = ROW_SIZE(ranges->width);

	if (!ranges->count) {
		memset(rows, 0, row_size);
		row_set_flags(rows, ROW_NO_OWNER | ROW_UNDER_REPLICATED);
		return;
	}
	memcpy(rows, ranges->rows, ranges->count * row_size);
	memcpy(rows + ranges->count * row_size, ranges->rows, row_size);
}

void table_build(struct table *table, void *memory, const struct ranges *ranges,
                 enum table_search search)
{
	const struct layout layout = layout_of(ranges, search);
	const unsigned shift = 48 - layout.prefix_bits;
	struct tree *trees = memory;
	uint64_t *tokens = (uint64_t *)((uint8_t *)memory + layout.tokens_offset);
	uint8_t *rows = (uint8_t *)memory + layout.rows_offset;
	uint32_t rank = 0;

	tokens[0] = 0;
	for (uint64_t t = 0; t <= UINT64_C(1) << layout.prefix_bits; t++) {
		const uint32_t first = rank;

		while (rank < ranges->count && ranges->tokens[rank] >> shift >> 16 == t)
			rank++;
		trees[t].first_rank = first;
		build_tree(&trees[t], tokens + first, rank > first ? ranges->tokens + first : NULL,
		           rank - first, shift);
	}
	build_rows(rows, ranges);
	*table = (struct table){
		.trees = trees,
		.tokens = tokens,
		.rows = rows,
		.token_count = ranges->count,
		.row_size = (uint16_t)ROW_SIZE(ranges->width),
		.width = (uint8_t)ranges->width,
		.suffix_shift = (uint8_t)shift,
	};
	search_select(table, search);
}

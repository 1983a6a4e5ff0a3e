// The token array: from a hash to the row of the first token at or after it, wrapping at the end.
//
// The top bits of a hash select a tree. A tree is one cache line: the next 16 bits of up to 30
// tokens in Eytzinger order, and the rank of its first token. That settles all but about one search
// in 3,000. The rest (16 equal bits, or a hash past the 30th token of an overfull tree) go on to
// the same tree's whole tokens, which are in Eytzinger order too and may be any number.
#pragma once

#include "engine/row.h"

// A placement in its plain form, as strategies make it and snapshots store it.
struct ranges {
	uint64_t *tokens; // ascending; of equal tokens the first owns the hash
	uint8_t *rows;    // one of ROW_SIZE(width) bytes per token
	uint32_t count;
	uint32_t width;
};

static inline uint8_t *ranges_row(const struct ranges *ranges, size_t rank)
{
	return ranges->rows + rank * ROW_SIZE(ranges->width);
}

enum table_search {
	SEARCH_FASTEST, // of the next three, the best that this processor has
	SEARCH_PORTABLE,
	SEARCH_AVX2,
	SEARCH_AVX512,
	SEARCH_ONE_TREE, // no prefix bits: the classic single tree of whole tokens
};

enum { TREE_SLOTS = 30 };

struct tree {
	// Offset by -32768, as AVX2 compares only signed numbers. Unused slots hold the maximum.
	alignas(CACHE_LINE) int16_t suffixes[TREE_SLOTS];
	uint32_t first_rank;
};

// Immutable once built; share it freely between threads.
struct table {
	void (*find_batch)(const struct table *table, const uint64_t *hashes, size_t count,
	                   uint8_t *rows);
	const uint8_t *(*find)(const struct table *table, uint64_t hash);
	const struct tree *trees; // and one more, whose first_rank is the token count
	const uint64_t *tokens;   // a tree's node k, from 1, is tokens[first_rank + k]
	const uint8_t *rows;      // by rank, then the first again for hashes that wrap
	uint32_t token_count;
	uint16_t row_size;
	uint8_t width;
	uint8_t suffix_shift; // hash >> suffix_shift is the tree's number, then 16 bits of suffix
};

bool table_search_supported(enum table_search search);

size_t table_memory_size(const struct ranges *ranges, enum table_search search);

// Lays the ranges out in table_memory_size() bytes of cache-aligned memory, which the caller owns.
void table_build(struct table *table, void *memory, const struct ranges *ranges,
                 enum table_search search);

static inline void table_prefetch(const struct table *table, uint64_t hash)
{
	__builtin_prefetch(&table->trees[hash >> table->suffix_shift >> 16]);
}

// Copies the row of each hash to rows, end to end. Never allocates, locks or fails.
static inline void table_find_batch(const struct table *table, const uint64_t *hashes, size_t count,
                                    uint8_t *rows)
{
	table->find_batch(table, hashes, count, rows);
}

static inline const uint8_t *table_find(const struct table *table, uint64_t hash)
{
	return table->find(table, hash);
}

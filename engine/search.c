// The searches. Each instruction set supplies only a probe of one tree; the rest is shared.
#include "engine/search.h"

#include "engine/lanes.h"

enum {
	CHUNK = 64,   // searches in flight at once
	DESCENTS = 8, // the same for the single tree, whose descents live in registers
	// Up to here trees and rows stay in the second-level cache, and the processor overlaps
	// the loads of successive searches by itself.
	MAX_CACHED_TOKENS = 50000,
};

// Counts the suffixes below `suffix`. TREE_SLOTS or more means that the tree cannot tell.
typedef unsigned probe_fn(const struct tree *tree, int16_t suffix);

static inline unsigned probe_portable(const struct tree *tree, int16_t suffix)
{
	unsigned k = 1, tied = 0;

	// Node 31 is really half of first_rank, but a descent that gets there cannot tell anyway.
	for (int level = 0; level < 5; level++) {
		const int16_t node = (int16_t)load_u16((const uint8_t *)tree + (size_t)2 * (k - 1));

		tied |= node == suffix;
		k = 2 * k + (node < suffix);
	}
	return tied ? TREE_SLOTS : k - 32;
}

// A descent ends at a missing child k. Those of the last level come first in sorted order.
static inline uint32_t rank_of_exit(uint32_t k, uint32_t count)
{
	const uint32_t last_level = count ? 2U << (31 - __builtin_clz(count)) : 1;

	return k - last_level + (k < last_level ? count + 1 : 0);
}

static __attribute__((noinline, cold)) uint32_t rank_by_whole_tokens(const struct table *table,
                                                                     uint64_t hash)
{
	const struct tree *tree = &table->trees[hash >> table->suffix_shift >> 16];
	const uint64_t *tokens = table->tokens + tree->first_rank;
	const uint32_t count = tree[1].first_rank - tree->first_rank;
	uint32_t k = 1;

	while (k <= count)
		k = 2 * k + (tokens[k] < hash);
	return tree->first_rank + rank_of_exit(k, count);
}

// The table comes twice: as a copy that stays in registers, and for the slow path.
ALWAYS_INLINE const uint8_t *find_row(const struct table *copy, const struct table *table,
                                      uint64_t hash, size_t row_size, probe_fn *probe)
{
	const uint64_t shifted = hash >> copy->suffix_shift;
	const struct tree *tree = &copy->trees[shifted >> 16];
	const unsigned below = probe(tree, tree_suffix(shifted));

	if (UNLIKELY(below >= TREE_SLOTS))
		return copy->rows + rank_by_whole_tokens(table, hash) * row_size;
	return copy->rows + (tree->first_rank + below) * row_size;
}

// Rows of four to six owners, as while data moves, take two moves that may overlap, and no call.
ALWAYS_INLINE void copy_row(uint8_t *to, const uint8_t *row, size_t row_size)
{
	if (row_size > 8 && row_size <= 16) {
		memcpy(to, row, 8);
		memcpy(to + row_size - 8, row + row_size - 8, 8);
	} else {
		memcpy(to, row, row_size);
	}
}

ALWAYS_INLINE void find_rows(const struct table *table, const uint64_t *hashes, size_t count,
                             uint8_t *rows, size_t row_size, probe_fn *probe)
{
	const struct table copy = *table;

	if (copy.token_count <= MAX_CACHED_TOKENS) {
		for (size_t i = 0; i < count; i++)
			copy_row(rows + i * row_size,
			         find_row(&copy, table, hashes[i], row_size, probe), row_size);
		return;
	}
	for (size_t start = 0; start < count; start += CHUNK) {
		const size_t size = min_u64(CHUNK, count - start);
		const uint8_t *found[CHUNK];

		for (size_t i = 0; i < size; i++)
			table_prefetch(&copy, hashes[start + i]);
		for (size_t i = 0; i < size; i++) {
			found[i] = find_row(&copy, table, hashes[start + i], row_size, probe);
			__builtin_prefetch(found[i]);
		}
		for (size_t i = 0; i < size; i++)
			copy_row(rows + (start + i) * row_size, found[i], row_size);
	}
}

// Advances DESCENTS descents a level at a time, so that their loads overlap.
ALWAYS_INLINE void descend_one_tree(const struct table *table, const uint64_t *hashes, size_t count,
                                    uint8_t *rows, size_t row_size)
{
	const uint64_t *tokens = table->tokens;
	const uint32_t total = table->token_count;
	size_t k[DESCENTS];

	for (size_t i = 0; i < count; i++)
		k[i] = 1;
	for (unsigned full_levels = 31 - __builtin_clz(total + 1); full_levels; full_levels--) {
#pragma GCC unroll 16
		for (size_t i = 0; i < count; i++) {
			k[i] = 2 * k[i] + (tokens[k[i]] < hashes[i]);
			__asm__("" : "+r"(k[i])); // vector gathers would be slower
		}
	}
	for (size_t i = 0; i < count; i++) {
		const size_t inside = k[i] <= total;
		const size_t right = inside & (tokens[k[i] & -inside] < hashes[i]);

		memcpy(rows + i * row_size,
		       table->rows + rank_of_exit((k[i] << inside) + right, total) * row_size,
		       row_size);
	}
}

ALWAYS_INLINE void find_rows_in_one_tree(const struct table *table, const uint64_t *hashes,
                                         size_t count, uint8_t *rows, size_t row_size,
                                         probe_fn *no_probe)
{
	size_t done = 0;

	(void)no_probe;
	for (; done + DESCENTS <= count; done += DESCENTS)
		descend_one_tree(table, hashes + done, DESCENTS, rows + done * row_size, row_size);
	for (; done < count; done++)
		descend_one_tree(table, hashes + done, 1, rows + done * row_size, row_size);
}

// A row of a size known at compile time is copied with a move or two, and no call.
#define DEFINE_FIND_BATCH(name, attributes, loop, probe) \
	attributes static void name(const struct table *table, const uint64_t *hashes, \
	                            size_t count, uint8_t *rows) \
	{ \
		if (table->width == 3) \
			loop(table, hashes, count, rows, ROW_SIZE(3), probe); \
		else if (table->width == 1) \
			loop(table, hashes, count, rows, ROW_SIZE(1), probe); \
		else if (table->width == 2) \
			loop(table, hashes, count, rows, ROW_SIZE(2), probe); \
		else \
			loop(table, hashes, count, rows, table->row_size, probe); \
	}

#define DEFINE_SEARCH(name, attributes) \
	DEFINE_FIND_BATCH(find_batch_##name, attributes, find_rows, probe_##name) \
	attributes static const uint8_t *find_##name(const struct table *table, uint64_t hash) \
	{ \
		return find_row(table, table, hash, table->row_size, probe_##name); \
	}

DEFINE_SEARCH(portable, )
DEFINE_FIND_BATCH(find_batch_one_tree, , find_rows_in_one_tree, NULL)

static const uint8_t *find_one_tree(const struct table *table, uint64_t hash)
{
	return table->rows + (size_t)rank_by_whole_tokens(table, hash) * table->row_size;
}

#ifdef __x86_64__
// A vector probe compares every node at once. A count does not depend on their order.
#define AVX2 __attribute__((target("avx2,bmi2,popcnt")))
#define AVX512 __attribute__((target("avx512f,avx512bw,bmi2,popcnt")))

AVX2 static inline unsigned probe_avx2(const struct tree *tree, int16_t suffix)
{
	const __m256i key = _mm256_set1_epi16(suffix);
	const __m256i low = _mm256_load_si256((const __m256i *)tree);
	const __m256i high = _mm256_load_si256((const __m256i *)tree + 1);
	const unsigned below = _mm256_movemask_epi8(
		_mm256_packs_epi16(_mm256_cmpgt_epi16(key, low), _mm256_cmpgt_epi16(key, high)));
	const unsigned equal = _mm256_movemask_epi8(
		_mm256_packs_epi16(_mm256_cmpeq_epi16(key, low), _mm256_cmpeq_epi16(key, high)));
	// Not with first_rank, whose upper half is often the very suffix of a narrow hash.
	const unsigned tied = equal & ((1U << TREE_SLOTS) - 1);

	return UNLIKELY(tied) ? TREE_SLOTS : __builtin_popcount(below & ((1U << TREE_SLOTS) - 1));
}

AVX512 static inline unsigned probe_avx512(const struct tree *tree, int16_t suffix)
{
	const __m512i key = _mm512_set1_epi16(suffix), nodes = _mm512_load_si512(tree);
	const unsigned below = _mm512_mask_cmplt_epi16_mask((1U << TREE_SLOTS) - 1, nodes, key);
	const unsigned tied = _mm512_mask_cmpeq_epi16_mask((1U << TREE_SLOTS) - 1, nodes, key);

	return UNLIKELY(tied) ? TREE_SLOTS : __builtin_popcount(below);
}

DEFINE_SEARCH(avx2, AVX2)
DEFINE_SEARCH(avx512, AVX512)
#endif

bool table_search_supported(enum table_search search)
{
#ifdef __x86_64__
	if (search == SEARCH_AVX2)
		return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2");
	if (search == SEARCH_AVX512)
		return lanes_are_supported();
#endif
	return search != SEARCH_AVX2 && search != SEARCH_AVX512;
}

void search_select(struct table *table, enum table_search search)
{
	static const struct table searches[] = {
		[SEARCH_PORTABLE] = {.find_batch = find_batch_portable, .find = find_portable},
		[SEARCH_ONE_TREE] = {.find_batch = find_batch_one_tree, .find = find_one_tree},
#ifdef __x86_64__
		[SEARCH_AVX2] = {.find_batch = find_batch_avx2, .find = find_avx2},
		[SEARCH_AVX512] = {.find_batch = find_batch_avx512, .find = find_avx512},
#endif
	};

	if (search == SEARCH_FASTEST)
		search = SEARCH_AVX512;
	while (!table_search_supported(search))
		search--;
	table->find_batch = searches[search].find_batch;
	table->find = searches[search].find;
}

// Every search that this processor can run, against a plain scan.
#include "tests/unit/support.h"

#include "snapshot/placement/strategy.h"

// Each row holds its own rank, so that no wrong answer can pass for the right one.
static struct ranges ranges_of(const uint64_t *tokens, size_t count, unsigned width)
{
	uint16_t *unused = calloc(count + 1, sizeof(*unused));
	struct ranges ranges;
	struct error error;

	assert_ok(ranges_allocate(&ranges, count, width, &error));
	for (uint32_t rank = 0; rank < count; rank++) {
		ranges.tokens[rank] = tokens[rank];
		memcpy(ranges_row(&ranges, rank), &rank, sizeof(rank));
		ranges_row(&ranges, rank)[ROW_SIZE(width) - 1] ^= 0x80;
	}
	assert_ok(tokens_sort(ranges.tokens, unused, count, &error));
	free(unused);
	return ranges;
}

static void check_search(const struct ranges *ranges, enum table_search search,
                         const uint64_t *hashes, size_t count)
{
	const size_t row_size = ROW_SIZE(ranges->width);
	void *memory = aligned_alloc(CACHE_LINE, table_memory_size(ranges, search));
	uint8_t *rows = malloc(count * row_size);
	struct table table;
	size_t rank = 0;

	table_build(&table, memory, ranges, search);
	for (size_t done = 0, size; done < count; done += size) {
		size = min_u64(random_below(150), count - done);
		table_find_batch(&table, hashes + done, size, rows + done * row_size);
	}
	// The hashes ascend, so one scan serves them all.
	for (size_t i = 0; i < count; i++) {
		while (rank < ranges->count && ranges->tokens[rank] < hashes[i])
			rank++;
		const uint8_t *expected = ranges_row(ranges, rank < ranges->count ? rank : 0);

		assert_memory_equal(rows + i * row_size, expected, row_size);
		assert_memory_equal(table_find(&table, hashes[i]), expected, row_size);
	}
	free(rows);
	free(memory);
}

// Tries every token, its two neighbours, a hash that shares its prefix, and both ends.
static void check_tokens(const uint64_t *tokens, size_t count, unsigned width)
{
	struct ranges ranges = ranges_of(tokens, count, width);
	uint64_t *probes = calloc(5 * count + 2, sizeof(*probes));
	size_t probe_count = 1;

	probes[probe_count++] = UINT64_MAX;
	for (size_t i = 0; i < count; i++) {
		for (int step = -1; step <= 1; step++)
			probes[probe_count++] = tokens[i] + step;
		probes[probe_count++] = tokens[i] ^ random_u64() >> random_below(64);
		probes[probe_count++] = random_u64();
	}
	struct ranges sorted = ranges_of(probes, probe_count, 1);

	for (enum table_search search = SEARCH_FASTEST; search <= SEARCH_ONE_TREE; search++)
		if (table_search_supported(search))
			check_search(&ranges, search, sorted.tokens, sorted.count);
	ranges_free(&sorted);
	ranges_free(&ranges);
	free(probes);
}

static void check_random_tokens(size_t count, unsigned width, uint64_t base, uint64_t varying_bits)
{
	uint64_t *tokens = calloc(count, sizeof(*tokens));

	for (size_t i = 0; i < count; i++)
		tokens[i] = (base & ~varying_bits) | (random_u64() & varying_bits);
	check_tokens(tokens, count, width);
	free(tokens);
}

static void a_hash_belongs_to_the_first_token_at_or_after_it(void **state)
{
	const uint64_t hashes[] = {0, 10, 11, 30, 31, UINT64_MAX}, ranks[] = {0, 0, 1, 2, 0, 0};
	struct ranges ranges = ranges_of((uint64_t[]){10, 20, 30}, 3, 3);
	void *memory = aligned_alloc(CACHE_LINE, table_memory_size(&ranges, SEARCH_FASTEST));
	struct table table;

	table_build(&table, memory, &ranges, SEARCH_FASTEST);
	for (size_t i = 0; i < COUNT_OF(hashes); i++)
		assert_int_equal(load_u32(table_find(&table, hashes[i])), ranks[i]);
	free(memory);
	ranges_free(&ranges);
}

static void tokens_at_the_ends_equal_or_a_bit_apart_are_told_apart(void **state)
{
	check_tokens((uint64_t[]){0}, 1, 3);
	check_tokens((uint64_t[]){UINT64_MAX}, 1, 3);
	check_tokens((uint64_t[]){UINT64_C(1) << 63}, 1, 3);
	check_tokens((uint64_t[]){0, UINT64_MAX}, 2, 3);
	check_tokens(
		(uint64_t[]){0, 0, 1, 100, 100, 100, 101, UINT64_MAX - 1, UINT64_MAX, UINT64_MAX},
		10, 3);
	check_random_tokens(3000, 3, 0, 0xff00000000000001);
}

static void a_table_without_tokens_says_no_owner(void **state)
{
	const struct ranges none = {.width = 3};

	for (enum table_search search = SEARCH_FASTEST; search <= SEARCH_ONE_TREE; search++) {
		void *memory = aligned_alloc(CACHE_LINE, table_memory_size(&none, search));
		uint8_t rows[2][ROW_SIZE(3)];
		struct table table;

		table_build(&table, memory, &none, search);
		table_find_batch(&table, (uint64_t[]){0, UINT64_MAX}, 2, rows[0]);
		assert_true(row_flags(rows[0]) & row_flags(rows[1]) & ROW_NO_OWNER);
		assert_int_equal(row_owner_count(table_find(&table, 7), 3), 0);
		free(memory);
	}
}

static void every_small_size_and_every_width_is_searched_exactly(void **state)
{
	for (size_t count = 1; count <= 200; count++)
		check_random_tokens(count, 1 + count % MAX_ROW_WIDTH, 0, UINT64_MAX);
}

static void large_tables_are_searched_exactly(void **state)
{
	check_random_tokens(30720, 3, 0, UINT64_MAX);
	check_random_tokens(81920, 2, 0, UINT64_MAX); // at its fullest, so many trees spill
	check_random_tokens(60000, 1, 0, 0xffffffff00000000);
}

static void tokens_crowded_into_one_prefix_are_searched_exactly(void **state)
{
	const uint64_t bases[] = {0, UINT64_MAX, random_u64()};

	for (size_t i = 0; i < COUNT_OF(bases); i++)
		for (unsigned fixed_bits = 8; fixed_bits < 64; fixed_bits += 11)
			check_random_tokens(1 + random_below(3000), 3, bases[i],
			                    UINT64_MAX >> fixed_bits);
}

static void a_million_tokens_take_under_40_bytes_each(void **state)
{
	struct snapshot snapshot = compiled(cluster_of_size(3, 3907, 3), NULL);

	assert_in_range(snapshot.ranges.count, 1000000, 1001000);
	assert_in_range(view_memory_size(&snapshot), 16000000, 21000000);
	snapshot_free(&snapshot);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_hash_belongs_to_the_first_token_at_or_after_it),
		cmocka_unit_test(tokens_at_the_ends_equal_or_a_bit_apart_are_told_apart),
		cmocka_unit_test(a_table_without_tokens_says_no_owner),
		cmocka_unit_test(every_small_size_and_every_width_is_searched_exactly),
		cmocka_unit_test(large_tables_are_searched_exactly),
		cmocka_unit_test(tokens_crowded_into_one_prefix_are_searched_exactly),
		cmocka_unit_test(a_million_tokens_take_under_40_bytes_each),
	};

	for (enum table_search search = SEARCH_AVX2; search <= SEARCH_AVX512; search++)
		if (!table_search_supported(search))
			print_message("This processor cannot run the %s search.\n",
			              search == SEARCH_AVX2 ? "AVX2" : "AVX-512");
	return cmocka_run_group_tests(tests, NULL, NULL);
}

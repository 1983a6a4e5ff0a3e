#include "engine/hash_md5.h"
#include "tests/unit/support.h"

enum {
	LONGEST = 400, // past the longest key that goes in a lane
	MOST_KEYS = 3 * MD5_LANES,
};

static uint8_t text[2 * LONGEST];

static int fill_text(void **state)
{
	for (size_t i = 0; i < sizeof(text); i++)
		text[i] = random_below(20) ? (uint8_t)random_u64() : (uint8_t) "{}"[i % 2];
	return 0;
}

static void md5_is_libmd_s_at_every_length_and_alignment(void **state)
{
	for (size_t size = 0; size <= LONGEST; size++) {
		struct key keys[MD5_LANES];
		uint32_t words[MD5_LANES], digest[4];

		for (size_t lane = 0; lane < MD5_LANES; lane++)
			keys[lane] = (struct key){text + lane, size};
		md5_first_words(keys, MD5_LANES, words);
		for (size_t lane = 0; lane < MD5_LANES; lane++) {
			md5_words(text + lane, size, digest);
			assert_int_equal(words[lane], digest[0]);
			assert_int_equal(md5_first_word(text + lane, size), digest[0]);
		}
	}
}

static void a_batch_hashes_as_its_keys_do_alone(void **state)
{
	for (unsigned round = 0; round < 4000; round++) {
		struct hasher hasher = {.function = 1 + round % (HASH_FUNCTION_END - 1)};
		const size_t count = random_below(MOST_KEYS + 1);
		struct key keys[MOST_KEYS];
		uint64_t hashes[MOST_KEYS];

		if (random_below(2))
			memcpy(hasher.tag, "{}", 2);
		for (size_t i = 0; i < count; i++) {
			const size_t size = random_below(random_below(2) ? 8 : LONGEST);

			keys[i] = (struct key){size ? text + random_below(LONGEST) : NULL, size};
		}
		hasher_hash_batch(&hasher, keys, count, hashes);
		for (size_t i = 0; i < count; i++)
			assert_int_equal(hashes[i],
			                 hasher_hash(&hasher, keys[i].bytes, keys[i].size));
	}
}

static void xxh3_in_a_batch_is_xxhash_s_at_every_length_and_seed(void **state)
{
	const size_t longest[] = {8, 16, 20, 40, 130, 260, LONGEST};

	for (unsigned round = 0; round < 50000; round++) {
		const struct hasher hasher = {round % 3 ? random_u64() : 0, HASH_XXH3, ""};
		const size_t count = random_below(MOST_KEYS + 1),
			     most = longest[round % COUNT_OF(longest)];
		const size_t least = random_below(most + 1);
		struct key keys[MOST_KEYS];
		uint64_t hashes[MOST_KEYS];

		for (size_t i = 0; i < count; i++)
			keys[i] = (struct key){text + random_below(LONGEST),
			                       least + random_below(most - least + 1)};
		hasher_hash_batch(&hasher, keys, count, hashes);
		for (size_t i = 0; i < count; i++) {
			assert_int_equal(
				hashes[i],
				XXH3_64bits_withSeed(keys[i].bytes, keys[i].size, hasher.seed));
			assert_int_equal(hashes[i],
			                 hasher_hash(&hasher, keys[i].bytes, keys[i].size));
		}
	}
}

static void a_narrow_value_is_the_top_of_its_hash(void **state)
{
	for (unsigned function = 1; function < HASH_FUNCTION_END; function++) {
		const struct hasher hasher = {.function = function};
		uint64_t seen = 0;

		for (size_t size = 1; size <= LONGEST; size++)
			seen |= hasher_hash(&hasher, text, size);
		assert_int_equal(seen, UINT64_MAX << (64 - hasher_bits(&hasher)));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(md5_is_libmd_s_at_every_length_and_alignment),
		cmocka_unit_test(a_batch_hashes_as_its_keys_do_alone),
		cmocka_unit_test(xxh3_in_a_batch_is_xxhash_s_at_every_length_and_seed),
		cmocka_unit_test(a_narrow_value_is_the_top_of_its_hash),
	};

	return cmocka_run_group_tests(tests, fill_text, NULL);
}

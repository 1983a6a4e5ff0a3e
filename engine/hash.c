#include "engine/hash.h"

static uint64_t hash_xxh3(const void *bytes, size_t size, uint64_t seed)
{
	return XXH3_64bits_withSeed(bytes, size, seed);
}

static const struct {
	const char *name;
	uint64_t (*hash)(const void *bytes, size_t size, uint64_t seed);
} functions[HASH_FUNCTION_END] = {
	[HASH_XXH3] = {"xxh3", hash_xxh3},
};

const char *hash_function_name(unsigned function)
{
	return function < HASH_FUNCTION_END ? functions[function].name : NULL;
}

bool hasher_equal(const struct hasher *a, const struct hasher *b)
{
	return a->function == b->function && a->seed == b->seed && !memcmp(a->tag, b->tag, 2);
}

// The rule that Redis and twemproxy share: the first opener, the first closer after it, and at
// least one byte between them.
static struct key tagged_part(const char tag[2], struct key key)
{
	const char *open = key.size ? memchr(key.bytes, tag[0], key.size) : NULL;

	if (!open)
		return key;
	const char *start = open + 1;
	const char *close = memchr(start, tag[1], (const char *)key.bytes + key.size - start);

	return close && close > start ? (struct key){start, close - start} : key;
}

uint64_t hasher_hash_any(const struct hasher *hasher, const void *bytes, size_t size)
{
	struct key key = {bytes, size};

	if (hasher->tag[0])
		key = tagged_part(hasher->tag, key);
	return functions[hasher->function].hash(key.bytes, key.size, hasher->seed);
}

__attribute__((flatten)) void hasher_hash_batch(const struct hasher *hasher, const struct key *keys,
                                                size_t count, uint64_t *hashes)
{
	const uint64_t seed = hasher->seed;

	if (hasher_is_plain(hasher)) {
		for (size_t i = 0; i < count; i++)
			hashes[i] = XXH3_64bits_withSeed(keys[i].bytes, keys[i].size, seed);
		return;
	}
	for (size_t i = 0; i < count; i++)
		hashes[i] = hasher_hash_any(hasher, keys[i].bytes, keys[i].size);
}

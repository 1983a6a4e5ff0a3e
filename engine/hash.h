// From a key's bytes to its place on the ring. The output is frozen: see docs/placement.md.
#pragma once

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "engine/base.h"

// These numbers appear in snapshots and on the wire.
enum hash_function {
	HASH_XXH3 = 1,
	HASH_FUNCTION_END,
};

struct hasher {
	uint64_t seed;
	uint8_t function;
	char tag[2]; // hash only what lies between these two; both zero for the whole key
};

struct __attribute__((may_alias)) key {
	const void *bytes;
	size_t size;
};

// NULL for a number that this version does not know.
const char *hash_function_name(unsigned function);

bool hasher_equal(const struct hasher *a, const struct hasher *b);

// The general case of hasher_hash().
uint64_t hasher_hash_any(const struct hasher *hasher, const void *bytes, size_t size);

static inline bool hasher_is_plain(const struct hasher *hasher)
{
	return hasher->function == HASH_XXH3 && !hasher->tag[0];
}

ALWAYS_INLINE uint64_t hasher_hash(const struct hasher *hasher, const void *bytes, size_t size)
{
	// Short keys are hashed in line; for longer ones a call costs nothing noticeable.
	if (LIKELY(hasher_is_plain(hasher) && size <= 16))
		return XXH3_64bits_withSeed(bytes, size, hasher->seed);
	return hasher_hash_any(hasher, bytes, size);
}

void hasher_hash_batch(const struct hasher *hasher, const struct key *keys, size_t count,
                       uint64_t *hashes);

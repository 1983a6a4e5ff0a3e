// From a key's bytes to its place on the ring. The output is frozen: see docs/placement.md.
#pragma once

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "engine/error.h"

// These numbers appear in snapshots and on the wire.
enum hash_function {
	HASH_XXH3 = 1,
	HASH_MD5,
	HASH_TWEMPROXY_MD5,
	HASH_FNV1A_64,
	HASH_FNV1A_64_UNSIGNED,
	HASH_MURMUR,
	HASH_CRC32,
	HASH_TWEMPROXY_CRC32,
	HASH_TWEMPROXY_CRC16,
	HASH_NGINX_CRC32,
	HASH_CASSANDRA_MURMUR3,
	HASH_REDIS_CRC16,
	HASH_FUNCTION_END,
};

enum {
	REDIS_SLOT_BITS = 14,
	REDIS_SLOTS = 1 << REDIS_SLOT_BITS,
};

// nginx does not hash the empty key, so it gets a hash that no other key has.
#define NGINX_EMPTY_KEY_HASH UINT64_MAX

// A narrow value is the top of its hash. A token is the last hash of its value, so that it never
// equals a key's and searches stay on their fast path.
static inline uint64_t hash_of_value(uint64_t value, unsigned bits)
{
	return value << (64 - bits);
}

static inline uint64_t token_of_value(uint64_t value, unsigned bits)
{
	return hash_of_value(value + 1, bits) - 1;
}

static inline uint64_t hash_of_signed(int64_t value)
{
	return (uint64_t)value ^ UINT64_C(1) << 63;
}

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

// How many bits its values have.
unsigned hasher_bits(const struct hasher *hasher);

// Takes two ASCII characters, or "" for no tag. A failure's message starts with the quoted text.
bool hasher_set_tag(struct hasher *hasher, const char *text, struct error *error);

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

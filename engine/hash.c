#include "engine/hash.h"

#include "engine/hash_imported.h"
#include "engine/hash_md5.h"
#include "engine/hash_xxh3.h"
#include "engine/lanes.h"

static const struct {
	const char *name;
	unsigned bits;
	imported_hash_fn *imported;
} functions[HASH_FUNCTION_END] = {
	[HASH_XXH3] = {"xxh3", 64, NULL},
	[HASH_MD5] = {"md5", 32, hash_md5},
	[HASH_TWEMPROXY_MD5] = {"twemproxy_md5", 32, hash_twemproxy_md5},
	[HASH_FNV1A_64] = {"fnv1a_64", 32, hash_fnv1a_64},
	[HASH_FNV1A_64_UNSIGNED] = {"fnv1a_64_unsigned", 32, hash_fnv1a_64_unsigned},
	[HASH_MURMUR] = {"murmur", 32, hash_murmur},
	[HASH_CRC32] = {"crc32", 32, hash_crc32},
	[HASH_TWEMPROXY_CRC32] = {"twemproxy_crc32", 15, hash_twemproxy_crc32},
	[HASH_TWEMPROXY_CRC16] = {"twemproxy_crc16", 32, hash_twemproxy_crc16},
	[HASH_NGINX_CRC32] = {"nginx_crc32", 32, hash_nginx_crc32},
	[HASH_CASSANDRA_MURMUR3] = {"cassandra_murmur3", 64, hash_cassandra_murmur3},
	[HASH_REDIS_CRC16] = {"redis_crc16", REDIS_SLOT_BITS, hash_redis_crc16},
};

const char *hash_function_name(unsigned function)
{
	return function < HASH_FUNCTION_END ? functions[function].name : NULL;
}

unsigned hasher_bits(const struct hasher *hasher)
{
	return functions[hasher->function].bits;
}

bool hasher_set_tag(struct hasher *hasher, const char *text, struct error *error)
{
	if (*text && (strlen(text) != sizeof(hasher->tag) || (text[0] | text[1]) & 0x80))
		return fail(error, "\"%.40s\" is not two ASCII characters, such as \"{}\"", text);
	memcpy(hasher->tag, *text ? text : "\0", sizeof(hasher->tag));
	return true;
}

bool hasher_equal(const struct hasher *a, const struct hasher *b)
{
	return a->function == b->function && a->seed == b->seed && !memcmp(a->tag, b->tag, 2);
}

// The rule that Redis and twemproxy share: the first opener, the first closer after it, and at
// least one byte between them.
static struct key tagged_part(const char tag[2], struct key key)
{
	const char *open = tag[0] && key.size ? memchr(key.bytes, tag[0], key.size) : NULL;

	if (!open)
		return key;
	const char *start = open + 1;
	const char *close = memchr(start, tag[1], (const char *)key.bytes + key.size - start);

	return close && close > start ? (struct key){start, close - start} : key;
}

static __attribute__((flatten)) void hash_xxh3_batch(const struct key *keys, size_t count,
                                                     uint64_t seed, uint64_t *hashes)
{
#ifdef __x86_64__
	if (lanes_are_supported()) {
		xxh3_in_lanes(keys, count, seed, hashes);
		return;
	}
#endif
	for (size_t i = 0; i < count; i++)
		hashes[i] = xxh3_in_turn(keys, i, count, seed);
}

uint64_t hasher_hash_any(const struct hasher *hasher, const void *bytes, size_t size)
{
	const struct key key = tagged_part(hasher->tag, (struct key){bytes, size});
	uint64_t hash;

	if (hasher->function != HASH_XXH3)
		return functions[hasher->function].imported(key.bytes, key.size);
	if (key.size <= XXH3_MIDSIZE_MAX)
		return XXH3_64bits_withSeed(key.bytes, key.size, hasher->seed);
	hash_xxh3_batch(&key, 1, hasher->seed, &hash); // which has wider vectors
	return hash;
}

static void hash_md5_batch(const struct hasher *hasher, const struct key *keys, size_t count,
                           uint64_t *hashes)
{
	for (size_t start = 0; start < count; start += MD5_LANES) {
		const size_t lanes = min_u64(MD5_LANES, count - start);
		struct key parts[MD5_LANES];
		uint32_t values[MD5_LANES];

		for (size_t i = 0; i < lanes; i++)
			parts[i] = tagged_part(hasher->tag, keys[start + i]);
		md5_first_words(parts, lanes, values);
		for (size_t i = 0; i < lanes; i++)
			hashes[start + i] = parts[i].size
			                            ? hash_of_value(values[i], 32)
			                            : functions[hasher->function].imported(NULL, 0);
	}
}

void hasher_hash_batch(const struct hasher *hasher, const struct key *keys, size_t count,
                       uint64_t *hashes)
{
	if (hasher_is_plain(hasher))
		hash_xxh3_batch(keys, count, hasher->seed, hashes);
	else if (hasher->function == HASH_MD5 || hasher->function == HASH_TWEMPROXY_MD5)
		hash_md5_batch(hasher, keys, count, hashes);
	else
		for (size_t i = 0; i < count; i++)
			hashes[i] = hasher_hash_any(hasher, keys[i].bytes, keys[i].size);
}

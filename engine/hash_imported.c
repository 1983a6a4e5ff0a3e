#include "engine/hash_imported.h"

#include <zlib.h>

#include "engine/hash_md5.h"

uint64_t hash_md5(const uint8_t *bytes, size_t size)
{
	return hash_of_value(md5_first_word(bytes, size), 32);
}

// twemproxy gives the empty key 0, whatever its function would.
uint64_t hash_twemproxy_md5(const uint8_t *bytes, size_t size)
{
	return size ? hash_md5(bytes, size) : 0;
}

// Despite the name it has 32 bits, and it reads bytes through a plain `char`.
ALWAYS_INLINE uint64_t fnv1a(const uint8_t *bytes, size_t size, bool char_is_signed)
{
	uint32_t hash = 0x84222325;

	for (size_t i = 0; i < size; i++)
		hash = (hash ^ (char_is_signed ? (uint32_t)(int8_t)bytes[i] : bytes[i])) * 0x1b3;
	return size ? hash_of_value(hash, 32) : 0;
}

uint64_t hash_fnv1a_64(const uint8_t *bytes, size_t size)
{
	return fnv1a(bytes, size, true);
}

uint64_t hash_fnv1a_64_unsigned(const uint8_t *bytes, size_t size)
{
	return fnv1a(bytes, size, false);
}

// MurmurHash2, seeded by the length.
uint64_t hash_murmur(const uint8_t *bytes, size_t size)
{
	const uint32_t m = 0x5bd1e995;
	uint32_t hash = 0xdeadbeef * (uint32_t)size ^ (uint32_t)size, tail = 0;

	for (size_t i = 0; i + 4 <= size; i += 4) {
		const uint32_t k = load_u32(bytes + i) * m;

		hash = hash * m ^ (k ^ k >> 24) * m;
	}
	for (size_t i = size; i % 4; i--)
		tail = tail << 8 | bytes[i - 1];
	if (size % 4)
		hash = (hash ^ tail) * m;
	hash = (hash ^ hash >> 13) * m;
	return hash_of_value(hash ^ hash >> 15, 32);
}

uint64_t hash_crc32(const uint8_t *bytes, size_t size)
{
	return hash_of_value(crc32_z(0, bytes, size), 32);
}

// Bits 16 to 30 of the CRC.
uint64_t hash_twemproxy_crc32(const uint8_t *bytes, size_t size)
{
	return hash_of_value(crc32_z(0, bytes, size) >> 16 & 0x7fff, 15);
}

uint64_t hash_nginx_crc32(const uint8_t *bytes, size_t size)
{
	return size ? hash_crc32(bytes, size) : NGINX_EMPTY_KEY_HASH;
}

// A CRC is linear, so a byte's entry is the exclusive or of those of its bits, given lowest first.
#define CRC_4(x, a, b) (x), (x) ^ (a), (x) ^ (b), (x) ^ (a) ^ (b)
#define CRC_16(x, a, b, c, d) \
	CRC_4(x, a, b), CRC_4((x) ^ (c), a, b), CRC_4((x) ^ (d), a, b), CRC_4((x) ^ (c) ^ (d), a, b)
#define CRC_64(x, a, b, c, d, e, f) \
	CRC_16(x, a, b, c, d), CRC_16((x) ^ (e), a, b, c, d), CRC_16((x) ^ (f), a, b, c, d), \
		CRC_16((x) ^ (e) ^ (f), a, b, c, d)
#define CRC_256(a, b, c, d, e, f, g, h) \
	CRC_64(0, a, b, c, d, e, f), CRC_64(g, a, b, c, d, e, f), CRC_64(h, a, b, c, d, e, f), \
		CRC_64((g) ^ (h), a, b, c, d, e, f)

// CRC-16/XMODEM of a byte that 0 to 3 zero bytes follow.
static const uint16_t crc16_tables[4][256] = {
	{CRC_256(0x1021, 0x2042, 0x4084, 0x8108, 0x1231, 0x2462, 0x48c4, 0x9188)},
	{CRC_256(0x3331, 0x6662, 0xccc4, 0x89a9, 0x0373, 0x06e6, 0x0dcc, 0x1b98)},
	{CRC_256(0x3730, 0x6e60, 0xdcc0, 0xa9a1, 0x4363, 0x86c6, 0x1dad, 0x3b5a)},
	{CRC_256(0x76b4, 0xed68, 0xcaf1, 0x85c3, 0x1ba7, 0x374e, 0x6e9c, 0xdd38)},
};

// The CRC is the low half. Above it stays what the last two bytes shifted out, provided that they
// lie past `in_fours`.
static uint32_t crc16(const uint8_t *bytes, size_t size, size_t in_fours)
{
	uint32_t crc = 0;
	size_t i = 0;

	for (; i + 4 <= in_fours; i += 4)
		crc = crc16_tables[3][bytes[i] ^ crc >> 8] ^
		      crc16_tables[2][bytes[i + 1] ^ (crc & 0xff)] ^ crc16_tables[1][bytes[i + 2]] ^
		      crc16_tables[0][bytes[i + 3]];
	for (; i < size; i++)
		crc = crc << 8 ^ crc16_tables[0][(crc >> 8 ^ bytes[i]) & 0xff];
	return crc;
}

// twemproxy does not mask it to 16 bits.
uint64_t hash_twemproxy_crc16(const uint8_t *bytes, size_t size)
{
	return hash_of_value(crc16(bytes, size, size - min_u64(size, 2)), 32);
}

uint64_t hash_redis_crc16(const uint8_t *bytes, size_t size)
{
	return hash_of_value(crc16(bytes, size, size) % REDIS_SLOTS, REDIS_SLOT_BITS);
}

static uint64_t rotate(uint64_t value, unsigned by)
{
	return value << by | value >> (64 - by);
}

static uint64_t scramble(uint64_t word, unsigned half)
{
	static const uint64_t factors[] = {0x87c37b91114253d5, 0x4cf5ad432745937f};

	return rotate(word * factors[half], 31 + 2 * half) * factors[!half];
}

static uint64_t avalanche(uint64_t value)
{
	value = (value ^ value >> 33) * 0xff51afd7ed558ccd;
	value = (value ^ value >> 33) * 0xc4ceb9fe1a85ec53;
	return value ^ value >> 33;
}

// Unlike standard MurmurHash3, Cassandra sign-extends the bytes of the tail.
static uint64_t signed_tail(const uint8_t *bytes, size_t from, size_t end)
{
	uint64_t word = 0;

	while (end > from)
		word = word << 8 ^ (uint64_t)(int8_t)bytes[--end];
	return word;
}

uint64_t hash_cassandra_murmur3(const uint8_t *bytes, size_t size)
{
	uint64_t h1 = 0, h2 = 0;
	size_t at = 0;

	if (!size)
		return hash_of_signed(INT64_MIN);
	for (; at + 16 <= size; at += 16) {
		h1 = (rotate(h1 ^ scramble(load_u64(bytes + at), 0), 27) + h2) * 5 + 0x52dce729;
		h2 = (rotate(h2 ^ scramble(load_u64(bytes + at + 8), 1), 31) + h1) * 5 + 0x38495ab5;
	}
	h1 ^= scramble(signed_tail(bytes, at, min_u64(at + 8, size)), 0) ^ size;
	h2 ^= scramble(signed_tail(bytes, at + 8, size), 1) ^ size;
	h1 += h2;
	h2 += h1;
	const int64_t token = (int64_t)(avalanche(h1) + avalanche(h2));

	return hash_of_signed(token == INT64_MIN ? INT64_MAX : token);
}

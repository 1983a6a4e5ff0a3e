// MD5 (RFC 1321) is one long chain of dependent steps, so a key takes about 300 cycles however it
// is written. Here keys go side by side in the lanes of a vector instead. libmd does the rest.
#include "engine/hash_md5.h"

#include <md5.h>

enum {
	BLOCK_BYTES = 64,
	BLOCK_WORDS = 16,
	PADDING_BYTES = 9, // at least: a one bit, then the length
	MAX_SHORT_KEY = BLOCK_BYTES - PADDING_BYTES,
	MAX_LANE_KEY = 5 * BLOCK_BYTES - PADDING_BYTES, // memcached's keys stop at 250 bytes
	STEPS = 64,
};

typedef uint32_t lanes_t __attribute__((vector_size(MD5_LANES * sizeof(uint32_t))));

static const uint32_t initial[4] = {0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476};
static const uint8_t rotations[4][4] = {
	{7, 12, 17, 22}, {5, 9, 14, 20}, {4, 11, 16, 23}, {6, 10, 15, 21}};
static const uint32_t sines[STEPS] = {
	0xd76aa478, 0xe8c7b756, 0x242070db, 0xc1bdceee, 0xf57c0faf, 0x4787c62a, 0xa8304613,
	0xfd469501, 0x698098d8, 0x8b44f7af, 0xffff5bb1, 0x895cd7be, 0x6b901122, 0xfd987193,
	0xa679438e, 0x49b40821, 0xf61e2562, 0xc040b340, 0x265e5a51, 0xe9b6c7aa, 0xd62f105d,
	0x02441453, 0xd8a1e681, 0xe7d3fbc8, 0x21e1cde6, 0xc33707d6, 0xf4d50d87, 0x455a14ed,
	0xa9e3e905, 0xfcefa3f8, 0x676f02d9, 0x8d2a4c8a, 0xfffa3942, 0x8771f681, 0x6d9d6122,
	0xfde5380c, 0xa4beea44, 0x4bdecfa9, 0xf6bb4b60, 0xbebfbc70, 0x289b7ec6, 0xeaa127fa,
	0xd4ef3085, 0x04881d05, 0xd9d4d039, 0xe6db99e5, 0x1fa27cf8, 0xc4ac5665, 0xf4292244,
	0x432aff97, 0xab9423a7, 0xfc93a039, 0x655b59c3, 0x8f0ccc92, 0xffeff47d, 0x85845dd1,
	0x6fa87e4f, 0xfe2ce6e0, 0xa3014314, 0x4e0811a1, 0xf7537e82, 0xbd3af235, 0x2ad7d2bb,
	0xeb86d391,
};

// For one word and for a vector of them. `b` is the last to be ready, so it is used last.
#define DEFINE_COMPRESS(name, type) \
	ALWAYS_INLINE void name(type state[4], const type block[BLOCK_WORDS]) \
	{ \
		type a = state[0], b = state[1], c = state[2], d = state[3]; \
\
		_Pragma("GCC unroll 64") for (unsigned i = 0; i < STEPS; i++) \
		{ \
			const unsigned words[] = {i, 5 * i + 1, 3 * i + 5, 7 * i}; \
			const unsigned round = i / 16, by = rotations[round][i % 4]; \
			const type mixed[] = {d ^ (b & (c ^ d)), (c & ~d) + (b & d), b ^ (c ^ d), \
			                      c ^ (b | ~d)}; \
			const type sum = a + sines[i] + block[words[round] % 16] + mixed[round]; \
\
			a = d; \
			d = c; \
			c = b; \
			b += sum << by | sum >> (32 - by); \
		} \
		state[0] += a; \
		state[1] += b; \
		state[2] += c; \
		state[3] += d; \
	}

DEFINE_COMPRESS(compress_one, uint32_t)
DEFINE_COMPRESS(compress_lanes, lanes_t)

static size_t block_count(struct key key)
{
	return (key.size + PADDING_BYTES + BLOCK_BYTES - 1) / BLOCK_BYTES;
}

// Writes one block of the padded key to zeroed words that lie `stride` apart.
ALWAYS_INLINE void fill_block(uint32_t *words, size_t stride, struct key key, size_t block)
{
	const size_t start = block * BLOCK_BYTES;
	const uint8_t *bytes = key.bytes;

	if (start <= key.size) {
		const size_t whole = min_u64((key.size - start) / 4, BLOCK_WORDS);
		uint32_t last = 0x80;

		for (size_t i = 0; i < whole; i++)
			words[i * stride] = load_u32(bytes + start + 4 * i);
		for (size_t i = key.size; i % 4; i--)
			last = last << 8 | bytes[i - 1];
		if (whole < BLOCK_WORDS)
			words[whole * stride] = last;
	}
	if (block + 1 == block_count(key))
		words[14 * stride] = 8 * key.size;
}

void md5_words(const void *bytes, size_t size, uint32_t words[4])
{
	MD5_CTX context;

	MD5Init(&context);
	if (size)
		MD5Update(&context, bytes, size);
	MD5Final((uint8_t *)words, &context);
}

uint32_t md5_first_word(const void *bytes, size_t size)
{
	uint32_t state[4], block[BLOCK_WORDS] = {0};

	if (size > MAX_SHORT_KEY) {
		md5_words(bytes, size, state);
		return state[0];
	}
	memcpy(state, initial, sizeof(state));
	fill_block(block, 1, (struct key){bytes, size}, 0);
	compress_one(state, block);
	return state[0];
}

// A lane whose key has ended runs on with the others, but its word has been taken.
ALWAYS_INLINE void hash_lanes(const struct key *keys, size_t count, uint32_t *words)
{
	lanes_t state[4];
	size_t blocks = 0;

	for (size_t i = 0; i < 4; i++)
		state[i] = (lanes_t){0} + initial[i];
	for (size_t lane = 0; lane < count; lane++) {
		if (keys[lane].size > MAX_LANE_KEY)
			words[lane] = md5_first_word(keys[lane].bytes, keys[lane].size);
		else
			blocks = max_u64(blocks, block_count(keys[lane]));
	}
	for (size_t at = 0; at < blocks; at++) {
		union {
			lanes_t vectors[BLOCK_WORDS];
			uint32_t words[BLOCK_WORDS * MD5_LANES];
		} block = {0};

		for (size_t lane = 0; lane < count; lane++)
			fill_block(block.words + lane, MD5_LANES, keys[lane], at);
		compress_lanes(state, block.vectors);
		for (size_t lane = 0; lane < count; lane++)
			if (at + 1 == block_count(keys[lane]))
				words[lane] = state[0][lane];
	}
}

#ifdef __x86_64__
__attribute__((target("avx2"))) static void hash_lanes_avx2(const struct key *keys, size_t count,
                                                            uint32_t *words)
{
	hash_lanes(keys, count, words);
}
#endif

void md5_first_words(const struct key *keys, size_t count, uint32_t words[MD5_LANES])
{
	if (count < 4) { // too few to pay for whole vectors
		for (size_t i = 0; i < count; i++)
			words[i] = md5_first_word(keys[i].bytes, keys[i].size);
		return;
	}
#ifdef __x86_64__
	if (__builtin_cpu_supports("avx2")) {
		hash_lanes_avx2(keys, count, words);
		return;
	}
#endif
	hash_lanes(keys, count, words);
}

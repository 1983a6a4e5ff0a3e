// xxHash takes one key at a time, and branches on its length. Here keys of the commonest lengths go
// side by side in the lanes of a vector. xxHash does the rest; as this whole file is compiled for
// AVX-512, it does the long ones with that too.
#include "engine/hash_xxh3.h"

#include "engine/lanes.h"

enum {
	SHORTEST_IN_LANE = 4,
	LONGEST_IN_LANE = 16,
};

// Two words of xxHash's default secret, as its specification pairs them.
static inline uint64_t secret_at(size_t offset)
{
	return load_u64(XXH3_kSecret + offset) ^ load_u64(XXH3_kSecret + offset + 8);
}

static inline words halves_multiplied(words a, words b)
{
	return (words)_mm512_mul_epu32((__m512i)a, (__m512i)b);
}

// The two words of the 128-bit product, exclusive-ored.
static inline words product_folded(words a, words b)
{
	const words low = halves_multiplied(a, b);
	const words middle = halves_multiplied(a >> 32, b) + (low >> 32);
	const words carried = halves_multiplied(a, b >> 32) + (middle & UINT32_MAX);
	const words high = halves_multiplied(a >> 32, b >> 32) + (middle >> 32) + (carried >> 32);

	return high ^ (carried << 32 | (low & UINT32_MAX));
}

static inline words hash_4_to_8(words first, words sizes, uint64_t seed)
{
	const uint64_t prime = 0x9fb21c651e98df25;
	const uint64_t flip = secret_at(8) - (seed ^ (uint64_t)__builtin_bswap32(seed) << 32);
	words hash = (first << 32 | first >> ((8 * sizes - 32) & 63)) ^ flip;

	hash = (hash ^ (hash << 49 | hash >> 15) ^ (hash << 24 | hash >> 40)) * prime;
	hash = (hash ^ ((hash >> 35) + sizes)) * prime;
	return hash ^ hash >> 28;
}

static inline words hash_9_to_16(words first, words second, words sizes, uint64_t seed)
{
	const __m512i reversed =
		_mm512_broadcast_i32x4(_mm_set_epi64x(0x08090a0b0c0d0e0f, 0x0001020304050607));
	const words last =
		(words)_mm512_shldv_epi64((__m512i)second, (__m512i)first, (__m512i)(-8 * sizes));
	const words low = first ^ (secret_at(24) + seed), high = last ^ (secret_at(40) - seed);
	words hash = sizes + (words)_mm512_shuffle_epi8((__m512i)low, reversed) + high +
	             product_folded(low, high);

	hash = (hash ^ hash >> 37) * 0x165667919e3779f9;
	return hash ^ hash >> 32;
}

// The first 16 bytes of each of four keys, with zeros past its end.
static inline __m512i load_four(const struct key *keys)
{
	__m128i parts[4];

	for (int i = 0; i < 4; i++)
		parts[i] = _mm_maskz_loadu_epi8(_bzhi_u32(UINT16_MAX, keys[i].size), keys[i].bytes);
	return _mm512_inserti64x4(_mm512_castsi256_si512(_mm256_set_m128i(parts[1], parts[0])),
	                          _mm256_set_m128i(parts[3], parts[2]), 1);
}

// Of eight pairs of words, the first of each or the second.
static inline words one_of_each_pair(__m512i front, __m512i back, unsigned which)
{
	return (words)_mm512_permutex2var_epi64(
		front, (__m512i)((words){0, 2, 4, 6, 8, 10, 12, 14} + which), back);
}

// Returns the lanes that it has left out.
static inline unsigned hash_lanes(const struct key *keys, uint64_t seed, uint64_t *hashes)
{
	const words sizes =
		one_of_each_pair(_mm512_loadu_si512(keys), _mm512_loadu_si512(keys + LANES / 2), 1);
	const __mmask8 left_out =
		lanes_above(sizes - SHORTEST_IN_LANE, LONGEST_IN_LANE - SHORTEST_IN_LANE);
	const __mmask8 is_longer = lanes_above(sizes, 8);

	if (left_out == ALL_LANES)
		return left_out;
	const __m512i front = load_four(keys), back = load_four(keys + LANES / 2);
	const words first = one_of_each_pair(front, back, 0);
	__m512i found = (__m512i)hash_9_to_16(first, one_of_each_pair(front, back, 1), sizes, seed);

	if (is_longer != ALL_LANES)
		found = _mm512_mask_blend_epi64(is_longer, (__m512i)hash_4_to_8(first, sizes, seed),
		                                found);
	_mm512_storeu_si512(hashes, found);
	return left_out;
}

__attribute__((flatten)) void xxh3_in_lanes(const struct key *keys, size_t count, uint64_t seed,
                                            uint64_t *hashes)
{
	size_t done = 0;

	// A group with no short key is taken as a sign of what follows.
	for (unsigned left; done + LANES <= count; done += LANES) {
		if ((left = hash_lanes(keys + done, seed, hashes + done)) == ALL_LANES)
			break;
		for (; left; left &= left - 1)
			hashes[done + __builtin_ctz(left)] =
				xxh3_in_turn(keys, done + __builtin_ctz(left), count, seed);
	}
	for (; done < count; done++)
		hashes[done] = xxh3_in_turn(keys, done, count, seed);
}

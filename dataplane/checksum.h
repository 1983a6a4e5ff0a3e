// The Internet checksum, eight bytes at a time. A sum is kept unfolded in 64 bits. DPDK's
// rte_raw_cksum() takes two at a time, and would cost more than the lookup.
#pragma once

#include "engine/base.h"

#ifdef __x86_64__ // compilers do not chain the carries
#define ADD_WORDS(sum, at, count, instructions) \
	__asm__(instructions "adcq $0, %0" \
	        : "+&r"(sum) \
	        : "r"(at), "m"(*(const uint8_t(*)[8 * (count)])(at)) \
	        : "cc")
#endif

ALWAYS_INLINE uint64_t checksum_add(uint64_t sum, uint64_t value)
{
	const bool carry = __builtin_add_overflow(sum, value, &sum);

	return sum + carry;
}

// Adds 2, 4 or 8 words.
ALWAYS_INLINE uint64_t checksum_add_words(uint64_t sum, const uint8_t *at, size_t count)
{
#ifdef __x86_64__
#define TWO "addq (%1), %0; adcq 8(%1), %0;"
#define FOUR TWO "adcq 16(%1), %0; adcq 24(%1), %0;"
	if (count == 2)
		ADD_WORDS(sum, at, 2, TWO);
	else if (count == 4)
		ADD_WORDS(sum, at, 4, FOUR);
	else
		ADD_WORDS(sum, at, 8,
		          FOUR
		          "adcq 32(%1), %0; adcq 40(%1), %0; adcq 48(%1), %0; adcq 56(%1), %0;");
#undef TWO
#undef FOUR
#else
	for (size_t i = 0; i < count; i++)
		sum = checksum_add(sum, load_u64(at + 8 * i));
#endif
	return sum;
}

// `bytes` must lie an even distance into what is summed. It reads whole words, and so up to seven
// bytes before `bytes`, which a frame's earlier headers provide.
ALWAYS_INLINE uint64_t checksum_add_bytes(uint64_t sum, const void *bytes, size_t size)
{
	const uint8_t *at = bytes;

	if (LIKELY(size >= 64)) { // as every lookup is, with its addresses
		sum = checksum_add_words(sum, at, 8);
		at += 64;
		size -= 64;
	}
	if (UNLIKELY(size >= 32)) {
		// Each block starts a chain of carries of its own, so that they run side by side.
		for (; size >= 64; at += 64, size -= 64)
			sum = checksum_add(sum, checksum_add_words(0, at, 8));
		if (size & 32)
			sum = checksum_add_words(sum, at, 4);
		at += size & 32;
	}
	if (size & 16) {
		sum = checksum_add_words(sum, at, 2);
		at += 16;
	}
	if (size & 8)
		sum = checksum_add(sum, load_u64(at));
	if (size & 7)
		sum = checksum_add(sum, load_u64(at + (size & 15) - 8) >> (-8 * size & 63));
	return sum;
}

// Folding is taking the remainder by 65,535, which compiles to one multiplication.
ALWAYS_INLINE uint16_t checksum_remainder(uint64_t sum)
{
	return (uint16_t)(sum + sum / 0xffff);
}

ALWAYS_INLINE uint16_t checksum_fold(uint64_t sum)
{
	return sum ? checksum_remainder(sum - 1) + 1 : 0;
}

// For a sum above zero, whether it folds to all ones.
ALWAYS_INLINE bool checksum_holds(uint64_t sum)
{
	return sum % 0xffff == 0;
}

// The field's value for a sum. Zero means "none" in UDP, so it is sent as its equal, all ones.
ALWAYS_INLINE uint16_t checksum_of_udp(uint64_t sum)
{
	return ~checksum_remainder(sum);
}

// The Internet checksum, eight bytes at a time. A sum is kept unfolded in 64 bits. DPDK's
// rte_raw_cksum() takes two at a time, and would cost more than the lookup.
#pragma once

#include "engine/base.h"

ALWAYS_INLINE uint64_t checksum_add(uint64_t sum, uint64_t value)
{
	sum += value;
	return sum + (sum < value);
}

ALWAYS_INLINE uint64_t checksum_add_32_bytes(uint64_t sum, const uint8_t *at)
{
#ifdef __x86_64__ // compilers do not chain the carries
	__asm__("addq 0(%1), %0; adcq 8(%1), %0; adcq 16(%1), %0; adcq 24(%1), %0; adcq $0, %0"
	        : "+&r"(sum)
	        : "r"(at), "m"(*(const uint8_t(*)[32])at)
	        : "cc");
#else
	for (int i = 0; i < 32; i += 8)
		sum = checksum_add(sum, load_u64(at + i));
#endif
	return sum;
}

// `bytes` must lie an even distance into what is summed. It reads whole words, and so up to seven
// bytes before `bytes`, which a frame's earlier headers provide.
ALWAYS_INLINE uint64_t checksum_add_bytes(uint64_t sum, const void *bytes, size_t size)
{
	const uint8_t *at = bytes, *end = at + size;

	if (LIKELY(size >= 64)) { // as every lookup is, with its addresses
		sum = checksum_add_32_bytes(checksum_add_32_bytes(sum, at), at + 32);
		at += 64;
	}
	if (UNLIKELY(end - at >= 32)) {
		uint64_t other = 0; // a second chain of carries, to run beside the first

		for (; end - at >= 64; at += 64) {
			sum = checksum_add_32_bytes(sum, at);
			other = checksum_add_32_bytes(other, at + 32);
		}
		if (size & 32)
			other = checksum_add_32_bytes(other, at);
		at += size & 32;
		sum = checksum_add(sum, other);
	}
	if (size & 16)
		sum = checksum_add(checksum_add(sum, load_u64(at)), load_u64(at + 8));
	if (size & 8)
		sum = checksum_add(sum, load_u64(at + (size & 16)));
	if (size & 7)
		sum = checksum_add(sum, load_u64(end - 8) >> (-8 * size & 63));
	return sum;
}

ALWAYS_INLINE uint16_t checksum_fold(uint64_t sum)
{
	const uint32_t half = (uint32_t)((sum + (sum << 32 | sum >> 32)) >> 32);

	return (uint16_t)((half + (half << 16 | half >> 16)) >> 16);
}

// For a sum above zero, whether it folds to all ones. This form compiles to one multiplication.
ALWAYS_INLINE bool checksum_holds(uint64_t sum)
{
	return sum % 0xffff == 0;
}

// The field's value for a sum. Zero means "none" in UDP, so it is sent as its equal, all ones.
ALWAYS_INLINE uint16_t checksum_of_udp(uint64_t sum)
{
	const uint16_t checksum = ~checksum_fold(sum);

	return checksum ? checksum : 0xffff;
}

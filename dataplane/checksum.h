// The Internet checksum, eight bytes at a time. A sum is kept unfolded in 64 bits.
#pragma once

#include "engine/base.h"

ALWAYS_INLINE uint64_t checksum_add(uint64_t sum, uint64_t value)
{
	sum += value;
	return sum + (sum < value);
}

// `bytes` must lie an even distance into what is summed. It reads whole words, and so up to seven
// bytes before `bytes`, which a frame's earlier headers provide.
ALWAYS_INLINE uint64_t checksum_add_bytes(uint64_t sum, const void *bytes, size_t size)
{
	const uint8_t *at = bytes, *end = at + size;
	unsigned __int128 wide = sum;

	for (; end - at >= 32; at += 32)
		wide += (unsigned __int128)load_u64(at) + load_u64(at + 8) + load_u64(at + 16) +
		        load_u64(at + 24);
	for (; end - at >= 8; at += 8)
		wide += load_u64(at);
	if (at < end)
		wide += load_u64(end - 8) >> (64 - 8 * (end - at));
	return checksum_add((uint64_t)wide, (uint64_t)(wide >> 64));
}

ALWAYS_INLINE uint16_t checksum_fold(uint64_t sum)
{
	const uint32_t half = (uint32_t)((sum + (sum << 32 | sum >> 32)) >> 32);

	return (uint16_t)((half + (half << 16 | half >> 16)) >> 16);
}

// The field's value for a sum. Zero means "none" in UDP, so it is sent as its equal, all ones.
ALWAYS_INLINE uint16_t checksum_of_udp(uint64_t sum)
{
	const uint16_t checksum = ~checksum_fold(sum);

	return checksum ? checksum : 0xffff;
}

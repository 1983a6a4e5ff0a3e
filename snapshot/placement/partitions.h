// Fixed partitions, and the random numbers that place them. Both are frozen: see docs/placement.md.
#pragma once

#include "snapshot/snapshot.h"

// The last hash of the first `parts` of `total` equal parts. There is at least one.
static inline uint64_t parts_last_hash(uint64_t parts, uint64_t total)
{
	return (uint64_t)((((unsigned __int128)parts << 64) - 1) / total);
}

// How many of `total` equal parts end at or before the hash.
static inline uint64_t parts_ended_by(uint64_t hash, uint64_t total)
{
	return (uint64_t)(((unsigned __int128)hash + 1) * total >> 64);
}

static inline bool hash_ends_part(uint64_t hash, uint64_t total)
{
	return (hash + 1) * total < total;
}

// SplitMix64's output function.
static inline uint64_t mix(uint64_t value)
{
	value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
	value = (value ^ value >> 27) * 0x94d049bb133111eb;
	return value ^ value >> 31;
}

static inline uint64_t draw(uint64_t *state)
{
	return mix(*state += 0x9e3779b97f4a7c15);
}

static inline uint32_t draw_below(uint64_t *state, uint32_t limit)
{
	return (uint32_t)((draw(state) >> 32) * limit >> 32);
}

static inline uint64_t partition_key(const struct cluster *cluster, uint32_t partition)
{
	return XXH3_64bits_withSeed(&partition, sizeof(partition), cluster->hasher.seed);
}

static inline uint64_t node_key(const struct cluster *cluster, uint16_t index)
{
	const char *id = cluster->nodes[index].id;

	return XXH3_64bits_withSeed(id, strlen(id), cluster->hasher.seed);
}

static inline uint32_t common_divisor(uint32_t a, uint32_t b)
{
	return b ? common_divisor(b, a % b) : a;
}

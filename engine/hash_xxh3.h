// XXH3_64bits_withSeed() of a batch of keys, in two ways that agree.
#pragma once

#include "engine/hash.h"

enum {
	XXH3_LOOKAHEAD = 4,           // keys
	XXH3_PREFETCHED_BYTES = 1024, // of each; the processor sees the rest coming
};

// Hashes keys[index]. Long keys take too many instructions for the processor to reach the next
// ones by itself, so it is told where they are.
ALWAYS_INLINE uint64_t xxh3_in_turn(const struct key *keys, size_t index, size_t count,
                                    uint64_t seed)
{
	if (keys[index].size > 32 && index + XXH3_LOOKAHEAD < count) {
		const struct key ahead = keys[index + XXH3_LOOKAHEAD];

		for (size_t at = 0; at < min_u64(ahead.size, XXH3_PREFETCHED_BYTES);
		     at += CACHE_LINE)
			__builtin_prefetch((const char *)ahead.bytes + at);
	}
	return XXH3_64bits_withSeed(keys[index].bytes, keys[index].size, seed);
}

// Only on x86-64, where lanes_are_supported().
void xxh3_in_lanes(const struct key *keys, size_t count, uint64_t seed, uint64_t *hashes);

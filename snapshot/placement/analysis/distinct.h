// Tells a key's first sight from a repeat, in fixed memory. It remembers every key until it is
// full, and from then on a half, a quarter and so on, chosen by fingerprint.
#pragma once

#include "engine/base.h"

enum {
	DISTINCT_SLOTS = 1 << 21,
	MAX_DISTINCT = DISTINCT_SLOTS / 4 * 3,
};

// Starts zeroed.
struct distinct {
	uint64_t mask; // it follows the keys with none of these bits: one in mask + 1
	uint32_t count;
	uint64_t slots[DISTINCT_SLOTS];
};

static inline bool distinct_follows(const struct distinct *distinct, uint64_t fingerprint)
{
	return !(fingerprint & distinct->mask);
}

// The top bits choose the slot, as the low ones choose the sample.
static inline size_t distinct_home(uint64_t fingerprint)
{
	return fingerprint / (UINT64_MAX / DISTINCT_SLOTS + 1);
}

static inline void distinct_prefetch(const struct distinct *distinct, uint64_t fingerprint)
{
	__builtin_prefetch(&distinct->slots[distinct_home(fingerprint) *
	                                    distinct_follows(distinct, fingerprint)]);
}

// For a key that it follows: whether this is its first sight.
bool distinct_add(struct distinct *distinct, uint64_t fingerprint);

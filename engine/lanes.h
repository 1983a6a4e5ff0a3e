// Eight 64-bit words at a time, with AVX-512.
#pragma once

#include "engine/base.h"

#ifndef __x86_64__
static inline bool lanes_are_supported(void)
{
	return false;
}
#else
#include <immintrin.h>

// VBMI2 marks the processors that keep their clock on 512-bit code. All of them have the rest.
static inline bool lanes_are_supported(void)
{
	return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vbmi2");
}

#define IN_LANES \
	__attribute__(( \
		target("avx512f,avx512bw,avx512dq,avx512vl,avx512vbmi2,bmi,bmi2,movbe,popcnt")))

enum {
	LANES = 8,
	ALL_LANES = (1 << LANES) - 1,
};

typedef uint64_t words __attribute__((vector_size(8 * LANES)));

IN_LANES static inline __mmask8 lanes_nonzero(words word)
{
	return _mm512_test_epi64_mask((__m512i)word, (__m512i)word);
}

IN_LANES static inline __mmask8 lanes_above(words word, uint64_t limit)
{
	return _mm512_cmpgt_epu64_mask((__m512i)word, _mm512_set1_epi64((int64_t)limit));
}
#endif

// What every layer shares: the limits, unaligned loads and the one clock.
#pragma once

#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <time.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "snapshots and packets are little-endian, and are read in place");

enum {
	MAX_RINGS = 256, // in one store
	MAX_NODES = 65535,
	MAX_TOKENS = 1 << 24,
	MAX_REPLICAS = 16,
	MAX_ROW_WIDTH = 2 * MAX_REPLICAS, // old and new owners, while data moves
	MAX_NAME_BYTES = 63,              // a ring's name
	MAX_ID_BYTES = 255,
	MAX_ZONE_BYTES = 63,
	MAX_ADDRESS_BYTES = 255,
	CACHE_LINE = 64,
};

#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_SECOND UINT64_C(1000000000)

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

static inline size_t round_up(size_t size, size_t unit)
{
	return (size + unit - 1) / unit * unit;
}

static inline uint16_t load_u16(const void *from)
{
	uint16_t value;

	memcpy(&value, from, sizeof(value));
	return value;
}

static inline uint32_t load_u32(const void *from)
{
	uint32_t value;

	memcpy(&value, from, sizeof(value));
	return value;
}

static inline uint64_t load_u64(const void *from)
{
	uint64_t value;

	memcpy(&value, from, sizeof(value));
	return value;
}

static inline void store_u16(void *to, uint16_t value)
{
	memcpy(to, &value, sizeof(value));
}

static inline uint64_t clock_read_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

// Counts through a suspend, so that an answer cannot outlive its safety window by sleeping.
static inline uint64_t clock_now_ns(void)
{
	return clock_read_ns(CLOCK_BOOTTIME);
}

// Since 1970. It may jump, so it is only for people to read and for what outlives a process.
static inline uint64_t clock_wall_ms(void)
{
	return clock_read_ns(CLOCK_REALTIME) / NS_PER_MS;
}

// Rounded down, and zero once the deadline has passed.
static inline uint32_t clock_ms_until(uint64_t deadline_ns, uint64_t now_ns)
{
	return deadline_ns > now_ns ? min_u64((deadline_ns - now_ns) / NS_PER_MS, UINT32_MAX) : 0;
}

// Of `count` buckets, each of which ends at twice the one before and the last never.
static inline unsigned bucket_of(uint64_t value, uint64_t first_end, unsigned count)
{
	unsigned bucket = 0;

	while (bucket + 1 < count && value > first_end << bucket)
		bucket++;
	return bucket;
}

// One thread writes a counter and any may read it, so adding needs no locked instruction.
typedef _Atomic uint64_t counter_t;

static inline uint64_t counter_read(const counter_t *counter)
{
	return atomic_load_explicit(counter, memory_order_relaxed);
}

static inline void counter_add(counter_t *counter, uint64_t amount)
{
	atomic_store_explicit(counter, counter_read(counter) + amount, memory_order_relaxed);
}

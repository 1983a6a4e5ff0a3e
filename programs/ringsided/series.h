// Prometheus' text format.
#pragma once

#include <event2/buffer.h>
#include <stdint.h>

struct family {
	struct evbuffer *out;
	const char *name, *suffix;
};

// Writes the heading of ringside_<name>.
struct family family(struct evbuffer *out, const char *name, const char *type, const char *help);

// Labels are pairs of name and value, and end with NULL.
void put_sample(struct family family, double value, const char *const *labels);

// Bucket i ends at first_seconds * 2^i, and the last one never.
void put_histogram(struct family family, const uint64_t *buckets, unsigned count,
                   double first_seconds, double sum_seconds);

// The series <name>_sum and <name>_count.
void put_totals(struct family family, double sum, uint64_t count);

#define SAMPLE(family, value, ...) \
	put_sample(family, (double)(value), (const char *const[]){__VA_ARGS__, NULL})

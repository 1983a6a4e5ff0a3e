// Prometheus' text format.
#pragma once

#include <event2/buffer.h>

struct family {
	struct evbuffer *out;
	const char *name;
};

// Writes the heading of ringside_<name>.
struct family family(struct evbuffer *out, const char *name, const char *type, const char *help);

// Labels are pairs of name and value, and end with NULL.
void put_sample(struct family family, double value, const char *const *labels);

#define SAMPLE(family, value, ...) \
	put_sample(family, (double)(value), (const char *const[]){__VA_ARGS__, NULL})

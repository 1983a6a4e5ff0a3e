// What the workers' samples say, merged: each ring's hot keys, and its nodes' shares of requests.
#pragma once

#include <jansson.h>

#include "programs/ringsided/daemon.h"

enum {
	COUNTED_KEYS = 512, // of a ring
	LEADING_KEYS = 32,
};

// Weights fade, so they describe about the last half second.
struct counted_key {
	struct key_sample last;
	double weight, samples;
	bool is_hot;
};

struct ring_traffic {
	double weight;
	struct counted_key keys[COUNTED_KEYS];
	const struct counted_key *leaders[LEADING_KEYS]; // heaviest first
	size_t leader_count;

	// These fade more slowly, since each node has only its part of the samples.
	double slow_weight, node_weights[UINT16_MAX + 1]; // by number, as primary
};

struct traffic {
	struct hot_set hot_sets[MAX_RINGS];
	struct ring_traffic rings[MAX_RINGS]; // untouched pages cost nothing
	struct event *timer;
	uint64_t merged_ns;
	double seconds; // that the weights span, faded like them
};

// The body of /hot.
json_t *traffic_describe(const struct daemon *daemon, bool with_keys);

void metrics_write_traffic(const struct daemon *daemon, struct evbuffer *out);

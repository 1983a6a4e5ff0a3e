// Finds the keys with the most requests, in fixed memory.
//
// Each small set of counters runs Space-Saving (Metwally, Agrawal and El Abbadi): a new key takes
// over the lowest counter, and its count as an upper bound. A key that is put out is first offered
// to the ranking, so a trace that gives each key once is ranked exactly.
#pragma once

#include "engine/hash.h"

enum {
	HOT_SETS = 2048,
	HOT_WAYS = 4,
	MAX_HOT_KEYS = 1000,
	HOT_KEY_BYTES = 280, // a longer key is counted whole, and shown cut
};

struct hot_key {
	uint64_t fingerprint, hash;
	double requests; // seen for certain
	double at_most;  // set by hot_keys_finish()
	size_t size;
	char text[HOT_KEY_BYTES];
};

// Starts zeroed, but for `wanted`.
struct hot_keys {
	struct hot_set {
		uint64_t fingerprints[HOT_WAYS];
		double bounds[HOT_WAYS];
		double seen[HOT_WAYS]; // kept here, so that a row only ever writes to `counted`
	} sets[HOT_SETS];
	struct hot_key counted[HOT_SETS][HOT_WAYS];
	unsigned wanted, count;
	struct hot_key ranking[MAX_HOT_KEYS]; // hottest first
};

// Returns whether the key was being counted already, and so is certainly a repeat.
bool hot_keys_add(struct hot_keys *hot, struct key key, uint64_t fingerprint, uint64_t hash,
                  double requests);

// Completes the ranking. If no key came twice, no request of one can have been missed.
void hot_keys_finish(struct hot_keys *hot, bool each_came_once);

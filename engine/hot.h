// The workers' side of finding hot keys: samples go out to the control core, and the keys that it
// finds hot come back.
#pragma once

#include "engine/base.h"

enum {
	// By time and not by count, so that the cost does not grow with the load.
	SAMPLE_EVERY_NS = 100 * 1000,
	SAMPLER_SIZE = 4096,
	SAMPLED_KEY_BYTES = 48,
	HOT_SET_SIZE = 256,
};

struct key_sample {
	uint64_t hash;
	float weight; // the lookups that it stands for
	uint16_t slot;
	uint16_t key_size; // of the whole key; 0 if its bytes were not kept
	uint8_t key[SAMPLED_KEY_BYTES];
};

// A queue from one worker to the control core.
struct sampler {
	bool keeps_keys;
	uint64_t random;
	_Atomic uint64_t written;                   // the worker writes
	alignas(CACHE_LINE) _Atomic uint64_t taken; // control writes
	alignas(CACHE_LINE) struct key_sample samples[SAMPLER_SIZE];
};

// False if there is none.
bool sampler_take(struct sampler *sampler, struct key_sample *sample);

// Control writes, workers read. A reader that meets a change half made can only miss a key.
struct hot_set {
	alignas(CACHE_LINE) _Atomic uint32_t count;
	_Atomic uint32_t shift;
	_Atomic uint64_t hashes[HOT_SET_SIZE]; // each at (hash >> shift) % HOT_SET_SIZE
};

// Takes the hottest first. A few dozen fit.
void hot_set_replace(struct hot_set *set, const uint64_t *hashes, size_t count);

#include "engine/batch.h"

enum { MAX_SAMPLES_AT_ONCE = 32 }; // after a quiet spell

void batch_sample(struct batch *batch)
{
	struct sampler *sampler = &batch->responder->sampler;
	struct ring_counters *ring = batch->counters;
	const uint64_t written = atomic_load_explicit(&sampler->written, memory_order_relaxed);
	const uint64_t taken = atomic_load_explicit(&sampler->taken, memory_order_acquire);
	const uint64_t due =
		min_u64((batch->now_ns - ring->sampled_ns) / SAMPLE_EVERY_NS, MAX_SAMPLES_AT_ONCE);
	const size_t count =
		min_u64(min_u64(due, batch->key_count), SAMPLER_SIZE - (written - taken));
	const uint64_t lookups = counter_read(&ring->lookups) + batch->key_count;

	if (!count)
		return;
	// One from each of `count` equal parts of the batch, so that no lookup is taken twice.
	for (size_t i = 0; i < count; i++) {
		struct key_sample *sample = &sampler->samples[(written + i) % SAMPLER_SIZE];
		const size_t first = i * batch->key_count / count,
			     end = (i + 1) * batch->key_count / count;

		sampler->random =
			sampler->random * 6364136223846793005 + 1442695040888963407; // Knuth's
		const size_t index = first + ((sampler->random >> 32) * (end - first) >> 32);
		const struct key *key = &batch->responder->keys[index];

		sample->hash = batch->responder->hashes[index];
		sample->weight =
			(float)(lookups - min_u64(lookups, ring->sampled_lookups)) / (float)count;
		sample->slot = (uint16_t)batch->slot;
		sample->key_size = sampler->keeps_keys ? (uint16_t)key->size : 0;
		if (sample->key_size)
			memcpy(sample->key, key->bytes, min_u64(key->size, sizeof(sample->key)));
	}
	ring->sampled_ns = batch->now_ns;
	ring->sampled_lookups = lookups;
	atomic_store_explicit(&sampler->written, written + count, memory_order_release);
}

bool sampler_take(struct sampler *sampler, struct key_sample *sample)
{
	const uint64_t taken = atomic_load_explicit(&sampler->taken, memory_order_relaxed);

	if (taken == atomic_load_explicit(&sampler->written, memory_order_acquire))
		return false;
	*sample = sampler->samples[taken % SAMPLER_SIZE];
	atomic_store_explicit(&sampler->taken, taken + 1, memory_order_release);
	return true;
}

void batch_flag_hot(struct batch *batch)
{
	const struct hot_set *set = &batch->responder->hot_sets[batch->slot];
	const unsigned shift = atomic_load_explicit(&set->shift, memory_order_relaxed);
	const size_t row_size = batch->view->row_size;
	const uint64_t *hash = batch->responder->hashes, *end = hash + batch->key_count;

	// Without a branch, as whether a key is hot cannot be predicted.
	for (uint8_t *row = batch->responder->rows; hash < end; hash++, row += row_size) {
		const uint64_t hot = atomic_load_explicit(
			&set->hashes[(*hash >> shift) % HOT_SET_SIZE], memory_order_relaxed);

		*row |= (hot == *hash) * ROW_HOT;
	}
}

// Returns how many of the hashes found a place of their own.
static size_t place(uint64_t places[HOT_SET_SIZE], const uint64_t *hashes, size_t count,
                    unsigned shift)
{
	bool taken[HOT_SET_SIZE] = {0};
	size_t placed = 0;

	// An empty place holds a hash that no shift would send there.
	memset(places, 0, HOT_SET_SIZE * sizeof(*places));
	places[0] = UINT64_MAX;
	for (size_t i = 0; i < count; i++) {
		const size_t index = (hashes[i] >> shift) % HOT_SET_SIZE;

		placed += !taken[index];
		places[index] = taken[index] ? places[index] : hashes[i];
		taken[index] = true;
	}
	return placed;
}

void hot_set_replace(struct hot_set *set, const uint64_t *hashes, size_t count)
{
	uint64_t places[HOT_SET_SIZE];
	unsigned best_shift = 0;
	size_t most = 0;

	// From the top, as narrow hashes have only zeros at the bottom.
	for (unsigned shift = 56; shift > 0 && most < count; shift--) {
		const size_t placed = place(places, hashes, count, shift);

		best_shift = placed > most ? shift : best_shift;
		most = max_u64(most, placed);
	}
	place(places, hashes, count, best_shift);
	// Only what differs is written, to leave the rest in the workers' caches.
	for (size_t i = 0; i < HOT_SET_SIZE; i++)
		if (set->hashes[i] != places[i])
			set->hashes[i] = places[i];
	if (set->shift != best_shift || set->count != most) {
		set->shift = best_shift;
		set->count = most;
	}
}

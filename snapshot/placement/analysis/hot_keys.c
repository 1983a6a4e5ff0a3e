#include "snapshot/placement/analysis/hot_keys.h"

static size_t set_index(uint64_t fingerprint)
{
	return (fingerprint >> 32) % HOT_SETS;
}

// The key's own way, or else the one with the lowest count.
ALWAYS_INLINE unsigned way_of(const struct hot_set *set, uint64_t fingerprint)
{
	unsigned lowest = 0;
	double bound = set->bounds[0];

	for (unsigned way = 0; way < HOT_WAYS; way++)
		if (set->fingerprints[way] == fingerprint)
			return way;
	for (unsigned way = 1; way < HOT_WAYS; way++) {
		// As arithmetic, since a branch here would be mispredicted on every other line.
		lowest += (way - lowest) * (set->bounds[way] < bound);
		bound = set->bounds[way] < bound ? set->bounds[way] : bound;
	}
	return lowest;
}

static bool may_rank(const struct hot_keys *hot, double requests)
{
	return requests > hot->ranking[hot->wanted - 1].requests;
}

// Adds the key's requests to what the ranking has for it, if anything.
static void offer(struct hot_keys *hot, const struct hot_key *key, double requests)
{
	struct hot_key entry = *key;
	unsigned place = 0;

	entry.requests = requests;

	while (place < hot->count && hot->ranking[place].fingerprint != key->fingerprint)
		place++;
	if (place < hot->count)
		entry.requests += hot->ranking[place].requests;
	else if (!may_rank(hot, requests))
		return;
	else if (hot->count < hot->wanted)
		hot->count++;
	else
		place--;
	for (; place && hot->ranking[place - 1].requests < entry.requests; place--)
		hot->ranking[place] = hot->ranking[place - 1];
	hot->ranking[place] = entry;
}

bool hot_keys_add(struct hot_keys *hot, struct key key, uint64_t fingerprint, uint64_t hash,
                  double requests)
{
	struct hot_set *set = &hot->sets[set_index(fingerprint)];
	const unsigned way = way_of(set, fingerprint);
	struct hot_key *counted = &hot->counted[set_index(fingerprint)][way];

	set->bounds[way] += requests;
	if (set->fingerprints[way] == fingerprint) {
		set->seen[way] += requests;
		return true;
	}
	if (UNLIKELY(may_rank(hot, set->seen[way])))
		offer(hot, counted, set->seen[way]);
	set->fingerprints[way] = counted->fingerprint = fingerprint;
	counted->hash = hash;
	set->seen[way] = requests;
	counted->size = key.size;
	// memmove() stays a call, where a bounded memcpy() would become a slow `rep movs`.
	memmove(counted->text, key.bytes, min_u64(key.size, HOT_KEY_BYTES));
	return false;
}

void hot_keys_finish(struct hot_keys *hot, bool each_came_once)
{
	for (size_t i = 0; i < HOT_SETS; i++)
		for (size_t way = 0; way < HOT_WAYS; way++)
			offer(hot, &hot->counted[i][way], hot->sets[i].seen[way]);
	for (struct hot_key *key = hot->ranking; key < hot->ranking + hot->count; key++) {
		const struct hot_set *set = &hot->sets[set_index(key->fingerprint)];

		key->at_most =
			each_came_once ? key->requests : set->bounds[way_of(set, key->fingerprint)];
	}
}

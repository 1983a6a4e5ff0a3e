#include "snapshot/placement/analysis/distinct.h"

static uint64_t *slot_of(struct distinct *distinct, uint64_t fingerprint)
{
	size_t at = distinct_home(fingerprint);

	while (distinct->slots[at] && distinct->slots[at] != fingerprint)
		at = (at + 1) % DISTINCT_SLOTS;
	return &distinct->slots[at];
}

// Starting at a free slot, each key that stays moves back only into places already visited.
static void halve(struct distinct *distinct)
{
	const size_t start = slot_of(distinct, 0) - distinct->slots;

	distinct->mask = 2 * distinct->mask + 1;
	for (size_t i = 1; i < DISTINCT_SLOTS; i++) {
		uint64_t *slot = &distinct->slots[(start + i) % DISTINCT_SLOTS];
		const uint64_t fingerprint = *slot;

		*slot = 0;
		if (fingerprint && distinct_follows(distinct, fingerprint))
			*slot_of(distinct, fingerprint) = fingerprint;
		else
			distinct->count -= fingerprint != 0;
	}
}

bool distinct_add(struct distinct *distinct, uint64_t fingerprint)
{
	uint64_t *slot = slot_of(distinct, fingerprint);

	if (*slot)
		return false;
	*slot = fingerprint;
	if (++distinct->count >= MAX_DISTINCT)
		halve(distinct);
	return true;
}

#include "snapshot/follower.h"

#include <inttypes.h>
#include <stdio.h>

enum {
	MAX_INTERVAL_MS = 250
};

const char *const refusal_names[REFUSAL_COUNT] = {
	[REFUSAL_CORRUPT] = "corrupt", [REFUSAL_OLDER] = "older",
	[REFUSAL_FOREIGN] = "foreign", [REFUSAL_DIVERGED] = "diverged",
	[REFUSAL_REMOVED] = "removed", [REFUSAL_NO_MEMORY] = "no_memory",
};

// Reports and counts the error, unless it is the one already reported.
static bool complain(const struct follower *follower, uint64_t *trouble, uint64_t *counter,
                     const struct error *error)
{
	const uint64_t digest = XXH3_64bits(error->text, strlen(error->text)) | 1;

	if (*trouble != digest) {
		*trouble = digest;
		++*counter;
		if (follower->hooks.report)
			follower->hooks.report(follower->hooks.context, error->text);
	}
	return false;
}

static void set_validity(struct follower *follower, struct followed_ring *ring, uint64_t until_ns)
{
	ring->valid_until_ns = until_ns;
	follower->hooks.set_validity(follower->hooks.context, ring - follower->rings, until_ns);
}

// The store says that what is being served is not the present, so its answers stop being valid.
static bool refuse(struct follower *follower, struct followed_ring *ring, enum refusal refusal,
                   struct error *error)
{
	const struct error cause = *error;

	set_validity(follower, ring, 0);
	fail_as(error, ERROR_REFUSED, "ring %s: snapshot refused: %s; still serving epoch %" PRIu64,
	        ring->served.name, cause.text, ring->served.epoch);
	return complain(follower, &ring->trouble, &follower->refusals[refusal], error);
}

// Each of the next two returns REFUSAL_COUNT if it has no objection.
static enum refusal check_succession(const struct followed_ring *ring, const struct snapshot *next,
                                     struct error *error)
{
	const struct epoch_record *ours = snapshot_find_epoch(next, ring->served.epoch);

	if (next->lineage != ring->lineage) {
		fail(error, "epoch %" PRIu64 " is of lineage %016" PRIx64 ", not %016" PRIx64,
		     next->record.epoch, next->lineage, ring->lineage);
		return REFUSAL_FOREIGN;
	}
	if (next->record.epoch < ring->served.epoch) {
		fail(error, "the store has gone back to the older epoch %" PRIu64,
		     next->record.epoch);
		return REFUSAL_OLDER;
	}
	if (!ours || ours->checksum != ring->served.checksum) {
		fail(error, "the history of epoch %" PRIu64 " does not hold the one being served",
		     next->record.epoch);
		return REFUSAL_DIVERGED;
	}
	return REFUSAL_COUNT;
}

static enum refusal advance(struct follower *follower, uint32_t slot,
                            const struct manifest_entry *entry, uint64_t read_ns,
                            struct error *error)
{
	struct followed_ring *ring = &follower->rings[slot];
	struct snapshot next;

	if (!store_load(follower->store, entry, &next, error))
		return REFUSAL_CORRUPT;
	const uint64_t until_ns = read_ns + next.cluster.safety_window_ms * NS_PER_MS;
	enum refusal refusal =
		slot < follower->ring_count ? check_succession(ring, &next, error) : REFUSAL_COUNT;

	if (refusal == REFUSAL_COUNT &&
	    !follower->hooks.install(follower->hooks.context, slot, &next, until_ns, error))
		refusal = REFUSAL_NO_MEMORY;
	if (refusal == REFUSAL_COUNT)
		*ring = (struct followed_ring){
			.served = *entry,
			.lineage = next.lineage,
			.activated_ms = next.record.activated_ms,
			.valid_until_ns = until_ns,
			.safety_window_ms = next.cluster.safety_window_ms,
		};
	snapshot_free(&next);
	return refusal;
}

static bool follow_ring(struct follower *follower, uint32_t slot, const struct manifest *manifest,
                        uint64_t read_ns, struct error *error)
{
	struct followed_ring *ring = &follower->rings[slot];
	const struct manifest_entry *entry = manifest_find(manifest, ring->served.name, error);

	if (!entry)
		return refuse(follower, ring, REFUSAL_REMOVED, error);
	if (entry->epoch == ring->served.epoch && entry->checksum == ring->served.checksum) {
		set_validity(follower, ring, read_ns + ring->safety_window_ms * NS_PER_MS);
		ring->trouble = 0;
		return true;
	}
	const enum refusal refusal = advance(follower, slot, entry, read_ns, error);

	return refusal == REFUSAL_COUNT || refuse(follower, ring, refusal, error);
}

static bool adopt_if_new(struct follower *follower, const struct manifest_entry *entry,
                         uint64_t *trouble, uint64_t read_ns, struct error *error)
{
	enum refusal refusal = REFUSAL_COUNT;

	if (follower->only_ring && strcmp(follower->only_ring, entry->name) != 0)
		return true;
	for (uint32_t slot = 0; slot < follower->ring_count; slot++) {
		const struct manifest_entry *served = &follower->rings[slot].served;

		if (!strcmp(served->name, entry->name))
			return true;
		if (served->number == entry->number || slot + 1 == MAX_RINGS) {
			fail(error, "its place is taken by ring %s", served->name);
			refusal = REFUSAL_FOREIGN;
		}
	}
	if (refusal == REFUSAL_COUNT)
		refusal = advance(follower, follower->ring_count, entry, read_ns, error);
	if (refusal != REFUSAL_COUNT) {
		error_prefix(error, "ring %s: snapshot refused", entry->name);
		return complain(follower, trouble, &follower->refusals[refusal], error);
	}
	*trouble = 0;
	follower->ring_count++;
	return true;
}

bool follower_poll(struct follower *follower, struct error *error)
{
	// Validity counts from the start of the read, which may itself be slow.
	const uint64_t read_ns = clock_now_ns();
	struct manifest manifest;
	struct error latest;
	bool ok = true;

	if (!manifest_read(follower->store, &manifest, error)) {
		if (error->kind != ERROR_REFUSED || !follower->ring_count)
			return complain(follower, &follower->store_trouble, &follower->store_errors,
			                error);
		latest = *error;
		for (uint32_t slot = 0; slot < follower->ring_count; slot++) {
			*error = latest;
			refuse(follower, &follower->rings[slot], REFUSAL_CORRUPT, error);
		}
		return false;
	}
	follower->store_trouble = 0;
	for (uint32_t i = 0, served = follower->ring_count; i < served + manifest.count; i++) {
		const uint32_t listed = i - served;

		if (i < served
		            ? follow_ring(follower, i, &manifest, read_ns, &latest)
		            : adopt_if_new(follower, &manifest.entries[listed],
		                           &follower->newcomer_troubles[listed], read_ns, &latest))
			continue;
		*error = latest;
		ok = false;
	}
	return ok;
}

int follower_interval_ms(const struct follower *follower)
{
	uint64_t interval_ms = MAX_INTERVAL_MS;

	for (uint32_t slot = 0; slot < follower->ring_count; slot++)
		interval_ms = min_u64(interval_ms, follower->rings[slot].safety_window_ms / 4);
	return (int)interval_ms;
}

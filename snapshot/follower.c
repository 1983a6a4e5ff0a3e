#include "snapshot/follower.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "snapshot/manifest_text.h"

enum { MAX_INTERVAL_MS = 250 };

const char *const refusal_names[REFUSAL_COUNT] = {
	[REFUSAL_CORRUPT] = "corrupt",     [REFUSAL_OLDER] = "older",
	[REFUSAL_FOREIGN] = "foreign",     [REFUSAL_DIVERGED] = "diverged",
	[REFUSAL_REMOVED] = "removed",     [REFUSAL_DISPUTED] = "disputed",
	[REFUSAL_NO_MEMORY] = "no_memory",
};

// One look at a store.
struct reading {
	struct store *store;
	const struct manifest *manifest;
	uint64_t start_ns; // validity counts from here, as the read may itself be slow
	struct bytes disputes, confirmations;
	bool is_resuming;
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

static bool complain_of_store(struct follower *follower, const struct error *error)
{
	uint64_t uncounted = 0; // an outage counts once, though its cause may change

	return complain(follower, &follower->store_trouble,
	                follower->store_trouble ? &uncounted : &follower->store_errors, error);
}

static void set_validity(struct follower *follower, struct followed_ring *ring, uint64_t until_ns)
{
	ring->valid_until_ns = until_ns;
	follower->hooks.set_validity(follower->hooks.context, ring - follower->rings, until_ns);
}

static bool word_refusal(const struct followed_ring *ring, struct error *error)
{
	const struct error cause = *error;

	return fail_as(error, ERROR_REFUSED,
	               "ring %s: snapshot refused: %s; still serving epoch %" PRIu64,
	               ring->served.name, cause.text, ring->served.epoch);
}

// The store says that what is being served is not the present, so its answers stop being valid.
static bool refuse(struct follower *follower, struct followed_ring *ring, enum refusal refusal,
                   struct error *error)
{
	set_validity(follower, ring, 0);
	if (error->kind == ERROR_TIMED_OUT)
		return complain_of_store(follower, error);
	ring->refusal = refusal;
	ring->refused_checksum = 0;
	snprintf(ring->cause, sizeof(ring->cause), "%.*s", (int)sizeof(ring->cause) - 1,
	         error->text);
	word_refusal(ring, error);
	return complain(follower, &ring->trouble, &follower->refusals[refusal], error);
}

static bool is_disputed(const struct reading *reading, const struct manifest_entry *entry)
{
	return disputes_hold(&reading->disputes, entry->number, entry->checksum);
}

// Until when the reading makes an entry valid. A copy's writer confirms a new epoch just before it
// lists it, and says nothing of the old one then: that keeps the deadline it had.
static uint64_t deadline_of(const struct reading *reading, const struct manifest_entry *entry,
                            uint32_t window_ms, uint64_t had_ns)
{
	const uint64_t until_ns = reading->start_ns + window_ms * NS_PER_MS;
	bool is_there;

	if (reading->is_resuming || is_disputed(reading, entry))
		return 0;
	if (!reading->manifest->is_copy)
		return until_ns;
	const uint64_t copied_ns =
		confirmations_find(&reading->confirmations, entry->checksum, &is_there);

	return is_there ? min_u64(copied_ns, until_ns) : had_ns;
}

// Each of the next two returns REFUSAL_COUNT if it has no objection.
static enum refusal check_succession(const struct followed_ring *ring, const struct snapshot *next,
                                     struct error *error)
{
	// A checksum covers the lineage, so only a recovery passes this with another.
	if (next->record.epoch > ring->served.epoch &&
	    next->cluster.number == ring->served.number &&
	    snapshot_descends_from(next, ring->served.epoch, ring->served.checksum))
		return REFUSAL_COUNT;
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
	fail(error, "the history of epoch %" PRIu64 " does not hold the one being served",
	     next->record.epoch);
	return REFUSAL_DIVERGED;
}

static enum refusal advance(struct follower *follower, uint32_t slot,
                            const struct manifest_entry *entry, const struct reading *reading,
                            struct error *error)
{
	const struct follower_hooks *hooks = &follower->hooks;
	struct followed_ring *ring = &follower->rings[slot];
	struct snapshot next;
	struct bytes file;

	if (!store_load_file(reading->store, entry, &next, &file, error))
		return REFUSAL_CORRUPT;
	const uint64_t until_ns = deadline_of(reading, entry, next.cluster.safety_window_ms, 0);
	const struct followed_ring before = *ring;
	const bool is_new = slot == follower->ring_count;
	enum refusal refusal = is_new ? REFUSAL_COUNT : check_succession(ring, &next, error);

	if (refusal == REFUSAL_COUNT && follower->keep &&
	    !follower->keep(follower, slot, entry, &file, until_ns, error))
		refusal = REFUSAL_NO_MEMORY;
	free(file.data);
	if (refusal == REFUSAL_COUNT) {
		// First, so that the hook can show the follower as it is about to be.
		*ring = (struct followed_ring){
			.served = *entry,
			.lineage = next.lineage,
			.activated_ms = next.record.activated_ms,
			.valid_until_ns = until_ns,
			.safety_window_ms = next.cluster.safety_window_ms,
		};
		follower->ring_count += is_new;
		if (!hooks->install(hooks->context, slot, &next, until_ns, error)) {
			*ring = before;
			follower->ring_count -= is_new;
			refusal = REFUSAL_NO_MEMORY;
		}
	}
	snapshot_free(&next);
	return refusal;
}

static bool follow_ring(struct follower *follower, uint32_t slot, const struct reading *reading,
                        struct error *error)
{
	struct followed_ring *ring = &follower->rings[slot];
	const struct manifest_entry *entry =
		manifest_find(reading->manifest, ring->served.name, error);

	if (!entry)
		return refuse(follower, ring, REFUSAL_REMOVED, error);
	if (entry->epoch != ring->served.epoch || entry->checksum != ring->served.checksum) {
		// Its history cannot change, so a fleet need not fetch it again at every poll.
		if (ring->trouble && ring->refused_checksum == entry->checksum) {
			fail(error, "%s", ring->cause);
			return word_refusal(ring, error);
		}
		const enum refusal refusal = advance(follower, slot, entry, reading, error);

		if (refusal != REFUSAL_COUNT)
			refuse(follower, ring, refusal, error);
		if (refusal == REFUSAL_OLDER || refusal == REFUSAL_FOREIGN ||
		    refusal == REFUSAL_DIVERGED)
			ring->refused_checksum = entry->checksum;
		return refusal == REFUSAL_COUNT;
	}
	if (is_disputed(reading, entry)) {
		fail(error, "another follower holds a later epoch; run `ringside recover`");
		return refuse(follower, ring, REFUSAL_DISPUTED, error);
	}
	ring->trouble = 0;
	set_validity(follower, ring,
	             deadline_of(reading, entry, ring->safety_window_ms, ring->valid_until_ns));
	return true;
}

static bool adopt_if_new(struct follower *follower, const struct manifest_entry *entry,
                         uint64_t *trouble, const struct reading *reading, struct error *error)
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
		refusal = advance(follower, follower->ring_count, entry, reading, error);
	if (refusal == REFUSAL_COUNT) {
		*trouble = 0;
		return true;
	}
	if (error->kind == ERROR_TIMED_OUT)
		return complain_of_store(follower, error);
	error_prefix(error, "ring %s: snapshot refused", entry->name);
	return complain(follower, trouble, &follower->refusals[refusal], error);
}

static bool follow_rings(struct follower *follower, const struct reading *reading,
                         struct error *error)
{
	const struct manifest *manifest = reading->manifest;
	struct error latest;
	bool ok = true;

	for (uint32_t i = 0, served = follower->ring_count; i < served + manifest->count; i++) {
		const uint32_t listed = i - served;

		if (i < served
		            ? follow_ring(follower, i, reading, &latest)
		            : adopt_if_new(follower, &manifest->entries[listed],
		                           &follower->newcomer_troubles[listed], reading, &latest))
			continue;
		*error = latest;
		ok = false;
	}
	return ok;
}

static bool refuse_all(struct follower *follower, struct error *error)
{
	const struct error cause = *error;

	for (uint32_t slot = 0; slot < follower->ring_count; slot++) {
		*error = cause;
		refuse(follower, &follower->rings[slot], REFUSAL_CORRUPT, error);
	}
	return false;
}

bool follower_poll(struct follower *follower, struct error *error)
{
	struct store *store = follower->store;
	struct reading reading = {store, &follower->listed, .start_ns = clock_now_ns()};
	const bool is_read =
		manifest_read(store, &follower->listed, error) &&
		(follower->listed.is_copy
	                 ? store_get_optional(store, CONFIRMATIONS_NAME, &reading.confirmations,
	                                      error)
	                 : store_get_optional(store, DISPUTES_NAME, &reading.disputes, error));

	follower->reads++;
	follower->read_ns += clock_now_ns() - reading.start_ns;
	follower->reached_store =
		is_read || error->kind == ERROR_REFUSED || error->kind == ERROR_NOT_FOUND;
	if (!is_read) {
		follower->listed.count = 0;
		return error->kind == ERROR_REFUSED && follower->ring_count
		               ? refuse_all(follower, error)
		               : complain_of_store(follower, error);
	}
	follower->store_trouble = 0;
	const bool ok = follow_rings(follower, &reading, error);

	free(reading.confirmations.data);
	free(reading.disputes.data);
	return ok;
}

bool follower_resume(struct follower *follower, struct store *copy, struct error *error)
{
	struct manifest manifest;

	if (!manifest_read(copy, &manifest, error))
		return error->kind == ERROR_NOT_FOUND;
	return follow_rings(follower, &(struct reading){copy, &manifest, .is_resuming = true},
	                    error);
}

int follower_interval_ms(const struct follower *follower)
{
	uint64_t interval_ms = MAX_INTERVAL_MS;

	for (uint32_t slot = 0; slot < follower->ring_count; slot++)
		interval_ms = min_u64(interval_ms, follower->rings[slot].safety_window_ms / 4);
	return (int)interval_ms;
}

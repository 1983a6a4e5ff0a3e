#include <stdlib.h>

#include "control/transition/serving.h"
#include "control/transition/succession.h"
#include "programs/ringside/fleet/recovery.h"
#include "snapshot/manifest_text.h"

static void remember(struct snapshot *next, const struct snapshot *chosen,
                     const struct epoch_record *record)
{
	if (next->history_count < MAX_HISTORY / 2 && !descends(chosen, record) &&
	    !descends(next, record))
		next->history[next->history_count++] = *record;
}

// Every version's past, so that each follower finds its own epoch. The chosen one's comes last,
// where a search by number finds it first.
static bool merge_histories(const struct recovery *recovery, const struct snapshot *chosen,
                            struct snapshot *next, struct error *error)
{
	free(next->history);
	next->history_count = 0;
	next->history = calloc(MAX_HISTORY, sizeof(*next->history));
	if (!next->history)
		return fail_memory(error);
	FOR_EACH_VERSION(version, recovery, chosen->cluster.name) {
		remember(next, chosen, &version->snapshot.record);
	}
	FOR_EACH_VERSION(version, recovery, chosen->cluster.name) {
		for (uint32_t i = version->snapshot.history_count; i-- > 0;)
			remember(next, chosen, &version->snapshot.history[i]);
	}
	const uint32_t kept = min_u64(chosen->history_count, MAX_HISTORY - 1 - next->history_count);

	for (uint32_t i = chosen->history_count - kept; i < chosen->history_count; i++)
		next->history[next->history_count++] = chosen->history[i];
	next->history[next->history_count++] = chosen->record;
	return true;
}

// The longest that an answer from any version may stay valid.
static uint32_t longest_window_ms(const struct recovery *recovery, const char *ring)
{
	uint64_t window_ms = 0;

	FOR_EACH_VERSION(version, recovery, ring) {
		window_ms =
			max_u64(window_ms, max_u64(version->snapshot.cluster.safety_window_ms,
		                                   version->snapshot.state.lingering_window_ms));
	}
	return window_ms;
}

static bool write_successor(const struct recovery *recovery, const struct repair *repair,
                            struct manifest_entry *entry, struct error *error)
{
	const struct snapshot *chosen = &repair->chosen->snapshot;
	const uint32_t window_ms = longest_window_ms(recovery, repair->ring);
	char name[SNAPSHOT_NAME_SIZE];
	struct bytes file = {0};
	struct snapshot next;

	if (!snapshot_copy(&next, chosen, error))
		return false;
	next.record = (struct epoch_record){
		.epoch = repair->epoch,
		.activated_ms = clock_wall_ms(),
		.restores = chosen->record.epoch,
		.node_count = chosen->record.node_count,
	};
	next.state.lingering_window_ms = window_ms > next.cluster.safety_window_ms ? window_ms : 0;
	bool ok = merge_histories(recovery, chosen, &next, error) &&
	          serving_compile(&next, error) && snapshot_encode(&next, &file, error);

	*entry = manifest_entry_of(&next);
	snapshot_name_format(name, entry);
	ok = ok && recovery->store->methods->swap(recovery->store, name, NULL, &file, error);
	free(file.data);
	snapshot_free(&next);
	return ok;
}

// A follower that started after the restore believes the store. Its answers must have run out
// before other owners become valid.
static bool retire_listed(const struct recovery *recovery, struct error *error)
{
	uint64_t wait_ms = 0;

	for (uint32_t i = 0; i < recovery->repair_count; i++) {
		const struct repair *repair = &recovery->repairs[i];
		const struct version *listed = recovery_listed(recovery, repair->ring);

		if (!listed || listed == repair->chosen)
			continue;
		if (!store_dispute(recovery->store, listed->snapshot.cluster.number,
		                   listed->snapshot.record.checksum, error))
			return false;
		if (snapshot_is_staged(&listed->snapshot) ||
		    snapshot_is_staged(&repair->chosen->snapshot))
			wait_ms = max_u64(wait_ms, succession_barrier_ms(&listed->snapshot));
	}
	if (wait_ms)
		fprintf(stderr,
		        "ringside: waiting %.1f s for answers from the store's epoch to run out\n",
		        (double)wait_ms / 1e3);
	recovery_sleep(wait_ms);
	return true;
}

// Other rings may have moved on meanwhile, but not this one.
static bool enter(const struct recovery *recovery, struct manifest *manifest,
                  const struct manifest_entry *entry, struct error *error)
{
	struct manifest_entry *place = manifest->entries + manifest->count;

	for (struct manifest_entry *e = manifest->entries; e < manifest->entries + manifest->count;
	     e++) {
		if (!strcmp(e->name, entry->name))
			place = e;
		else if (e->number == entry->number)
			return fail_as(error, ERROR_REFUSED, "rings %s and %s both have number %u",
			               e->name, entry->name, e->number);
	}
	const bool is_new = place == manifest->entries + manifest->count;

	if (!is_new && !manifest_lists(&recovery->manifest, place->checksum))
		return fail_as(error, ERROR_CONFLICT,
		               "ring %s has changed meanwhile; run this again", entry->name);
	if (is_new && manifest->count == MAX_RINGS)
		return fail(error, "more rings than the limit of %d in a store", MAX_RINGS);
	*place = *entry;
	manifest->count += is_new;
	return true;
}

static bool swap_manifest(const struct recovery *recovery, const struct manifest *successors,
                          struct error *error)
{
	struct store *store = recovery->store;
	struct manifest manifest = {0};
	struct bytes before, after = {0};
	bool ok = store_get_optional(store, MANIFEST_NAME, &before, error);

	if (before.data && !manifest_decode(&manifest, &before, error)) {
		manifest = (struct manifest){0};
		ok = recovery->is_damaged;
	}
	for (uint32_t i = 0; ok && i < successors->count; i++)
		ok = enter(recovery, &manifest, &successors->entries[i], error);
	ok = ok && manifest_encode(&manifest, &after, error) &&
	     store->methods->swap(store, MANIFEST_NAME, before.data ? &before : NULL, &after,
	                          error);
	free(before.data);
	free(after.data);
	return ok;
}

bool recovery_publish(struct recovery *recovery, struct error *error)
{
	struct manifest successors = {.count = recovery->repair_count};

	if (!retire_listed(recovery, error))
		return false;
	for (uint32_t i = 0; i < recovery->repair_count; i++)
		if (!write_successor(recovery, &recovery->repairs[i], &successors.entries[i],
		                     error))
			return false;
	if (!swap_manifest(recovery, &successors, error))
		return false;
	for (size_t i = 0; i < json_array_size(recovery->offers); i++)
		recovery->store->methods->remove(
			recovery->store, json_string_value(json_array_get(recovery->offers, i)));
	return true;
}

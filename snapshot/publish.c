// Writing to a store. The snapshot goes in first under a name of its own, so the manifest never
// names one that is not whole, wherever the writer is killed.
#include <inttypes.h>
#include <stdlib.h>
#include <sys/random.h>

#include "snapshot/manifest_text.h"

static bool stamp(const struct snapshot *previous, struct snapshot *next, struct error *error)
{
	free(next->history);
	next->history = NULL;
	next->history_count = 0;
	next->record.epoch = previous ? previous->record.epoch + 1 : 1;
	next->record.activated_ms = clock_wall_ms();
	next->record.node_count = next->cluster.node_count;
	if (!previous)
		return !getentropy(&next->lineage, sizeof(next->lineage)) ||
		       fail(error, "no random number for the lineage: %m");

	const uint32_t kept = min_u64(previous->history_count, MAX_HISTORY - 1);

	next->lineage = previous->lineage;
	next->history = calloc(kept + 1, sizeof(*next->history));
	if (!next->history)
		return fail_memory(error);
	for (uint32_t i = 0; i < kept; i++)
		next->history[i] = previous->history[previous->history_count - kept + i];
	next->history[kept] = previous->record;
	next->history_count = kept + 1;
	return true;
}

static bool swap_manifest(struct store *store, const struct manifest *from,
                          const struct manifest *to, struct error *error)
{
	struct bytes expected = {0}, value = {0};
	const bool ok =
		(!from || manifest_encode(from, &expected, error)) &&
		manifest_encode(to, &value, error) &&
		store->methods->swap(store, MANIFEST_NAME, from ? &expected : NULL, &value, error);

	free(expected.data);
	free(value.data);
	return ok;
}

static bool read_or_create_manifest(struct store *store, struct manifest *manifest,
                                    struct error *error)
{
	if (manifest_read(store, manifest, error))
		return true;
	if (error->kind != ERROR_NOT_FOUND)
		return false;
	return swap_manifest(store, NULL, manifest, error) ||
	       (error->kind == ERROR_CONFLICT && manifest_read(store, manifest, error));
}

static bool lost_race(const struct manifest_entry *entry, struct error *error)
{
	return fail_as(error, ERROR_CONFLICT,
	               "ring %s was changed by someone else meanwhile; nothing was published",
	               entry->name);
}

// Puts the entry in its ring's place, provided that this still holds `previous`.
static bool enter(struct manifest *manifest, const struct snapshot *previous,
                  const struct manifest_entry *entry, struct error *error)
{
	struct manifest_entry *place = NULL;

	for (struct manifest_entry *e = manifest->entries; e < manifest->entries + manifest->count;
	     e++) {
		if (!strcmp(e->name, entry->name))
			place = e;
		else if (e->number == entry->number)
			return fail_as(
				error, ERROR_REFUSED,
				"number %u belongs to ring %s; give ring %s a number of its own",
				e->number, e->name, entry->name);
	}
	if (previous ? !place || place->checksum != previous->record.checksum : place != NULL)
		return lost_race(entry, error);
	if (place && place->number != entry->number)
		return fail_as(
			error, ERROR_REFUSED,
			"ring %s has number %u, by which its clients select it; that cannot change",
			place->name, place->number);
	if (!place && manifest->count == MAX_RINGS)
		return fail_as(error, ERROR_REFUSED, "more rings than the limit of %d in a store",
		               MAX_RINGS);
	*(place ? place : &manifest->entries[manifest->count++]) = *entry;
	return true;
}

struct pruning {
	struct store *store;
	const struct snapshot *newest;
};

// An earlier epoch that is not in the history was left by a writer that died.
static void remove_if_old(void *context, const char *name)
{
	const struct pruning *pruning = context;
	const struct snapshot *newest = pruning->newest;
	struct manifest_entry entry;

	if (snapshot_name_parse(name, &entry) && entry.number == newest->cluster.number &&
	    entry.epoch < newest->record.epoch &&
	    (!store_keeps_epoch(newest, entry.epoch) ||
	     !snapshot_descends_from(newest, entry.epoch, entry.checksum)))
		pruning->store->methods->remove(pruning->store, name);
}

static bool check_is_present(struct store *store, const struct manifest *manifest,
                             const struct snapshot *previous, const struct manifest_entry *entry,
                             struct error *error)
{
	struct bytes disputes;

	if (manifest->is_copy)
		return fail_as(error, ERROR_REFUSED,
		               "%s is a follower's copy; publish to the store that it follows",
		               store->location);
	if (!store_get_optional(store, DISPUTES_NAME, &disputes, error))
		return false;
	const bool is_disputed =
		disputes_hold(&disputes, entry->number, previous ? previous->record.checksum : 0);

	free(disputes.data);
	return !is_disputed ||
	       fail_as(error, ERROR_REFUSED,
	               "ring %s: a follower holds a later epoch than the store, which was restored "
	               "or lost; nothing was published. Run `ringside recover`",
	               entry->name);
}

static bool commit(struct store *store, const struct snapshot *previous,
                   const struct manifest_entry *entry, const struct bytes *file,
                   struct error *error)
{
	struct manifest before, after;
	char name[SNAPSHOT_NAME_SIZE];

	snapshot_name_format(name, entry);
	if (!read_or_create_manifest(store, &before, error) ||
	    !check_is_present(store, &before, previous, entry, error))
		return false;
	after = before;
	if (!enter(&after, previous, entry, error))
		return false;
	if (!store->methods->swap(store, name, NULL, file, error))
		return error->kind == ERROR_CONFLICT ? lost_race(entry, error)
		                                     : fail_within(error, "nothing was published");
	// A conflict may be over another ring, which is no reason to give up.
	while (!swap_manifest(store, &before, &after, error)) {
		const bool is_conflict = error->kind == ERROR_CONFLICT;
		const bool is_read =
			manifest_read(store, &before, is_conflict ? error : &(struct error){0});

		if (is_read && !is_conflict && manifest_lists(&before, entry->checksum))
			return true; // only the reply was lost
		if (!is_read || !is_conflict)
			return fail_within(
				error, "epoch %" PRIu64 " is not confirmed; see `ringside status`",
				entry->epoch);
		after = before;
		if (!enter(&after, previous, entry, error)) {
			store->methods->remove(store, name);
			return false;
		}
	}
	return true;
}

bool store_publish(struct store *store, const struct snapshot *previous, struct snapshot *next,
                   struct error *error)
{
	struct bytes file;
	struct error ignored; // the next publisher prunes what this one could not

	if (!stamp(previous, next, error) || !snapshot_encode(next, &file, error))
		return false;
	const struct manifest_entry entry = manifest_entry_of(next);
	const bool ok = commit(store, previous, &entry, &file, error);

	free(file.data);
	if (ok)
		store->methods->list(store, remove_if_old, &(struct pruning){store, next},
		                     &ignored);
	return ok;
}

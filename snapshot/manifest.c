// Reading a store.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "snapshot/manifest_text.h"

#define TITLE "ringside store "
#define FIRST_LINE TITLE "1\n"
#define COPY_FIRST_LINE "ringside copy 1\n"

enum {
	MAX_LINE = 128,
};

bool manifest_encode(const struct manifest *manifest, struct bytes *text, struct error *error)
{
	char *start = malloc((size_t)(manifest->count + 2) * MAX_LINE), *at = start;

	if (!start)
		return fail_memory(error);
	at = stpcpy(at, manifest->is_copy ? COPY_FIRST_LINE : FIRST_LINE);
	for (const struct manifest_entry *e = manifest->entries;
	     e < manifest->entries + manifest->count; e++)
		at += snprintf(at, MAX_LINE, "ring %u %" PRIu64 " %016" PRIx64 " %s\n", e->number,
		               e->epoch, e->checksum, e->name);
	at += snprintf(at, MAX_LINE, "checksum %016" PRIx64 "\n", XXH3_64bits(start, at - start));
	*text = (struct bytes){(uint8_t *)start, at - start};
	return true;
}

// Parses loosely, then insists that writing the result gives the same text, checksum and all.
bool manifest_decode(struct manifest *manifest, const struct bytes *text, struct error *error)
{
	char *at = strchr((char *)text->data, '\n');
	struct bytes again;

	manifest->count = 0;
	manifest->is_copy = !strncmp((char *)text->data, COPY_FIRST_LINE, strlen(COPY_FIRST_LINE));
	if (at && !strncmp((char *)text->data, TITLE, strlen(TITLE)) &&
	    strncmp((char *)text->data, FIRST_LINE, strlen(FIRST_LINE)) != 0)
		return fail_as(error, ERROR_REFUSED, "unknown store version; upgrade Ringside");
	while (at && !strncmp(at, "\nring ", 6) && manifest->count < MAX_RINGS) {
		struct manifest_entry *entry = &manifest->entries[manifest->count++];

		entry->number = (uint16_t)strtoul(at + 6, &at, 10);
		entry->epoch = strtoull(at, &at, 10);
		entry->checksum = strtoull(at, &at, 16);
		at += *at == ' ';
		snprintf(entry->name, sizeof(entry->name), "%.*s", (int)strcspn(at, "\n"), at);
		at = strchr(at, '\n');
	}
	if (!manifest_encode(manifest, &again, error))
		return false;
	const bool same = again.size == text->size && !memcmp(again.data, text->data, again.size);

	free(again.data);
	return same || fail_as(error, ERROR_REFUSED, "truncated or corrupt");
}

void snapshot_name_format(char name[SNAPSHOT_NAME_SIZE], const struct manifest_entry *entry)
{
	snprintf(name, SNAPSHOT_NAME_SIZE, "ring%u-epoch%" PRIu64 "-%016" PRIx64 ".snapshot",
	         entry->number, entry->epoch, entry->checksum);
}

bool snapshot_name_parse(const char *name, struct manifest_entry *entry)
{
	char again[SNAPSHOT_NAME_SIZE], *at;

	if (strncmp(name, "ring", 4) != 0)
		return false;
	entry->number = strtoul(name + 4, &at, 10);
	if (strncmp(at, "-epoch", 6) != 0)
		return false;
	entry->epoch = strtoull(at + 6, &at, 10);
	entry->checksum = strtoull(at + (*at == '-'), NULL, 16);
	snapshot_name_format(again, entry);
	return !strcmp(name, again);
}

static void note_snapshot(void *found, const char *name)
{
	struct manifest_entry entry;

	*(bool *)found |= snapshot_name_parse(name, &entry);
}

// A manifest is written before any snapshot, so snapshots without one are a store that lost it.
static bool get_manifest(struct store *store, struct bytes *text, struct error *error)
{
	bool has_snapshots = false;

	if (store->methods->get(store, MANIFEST_NAME, MAX_MANIFEST_BYTES, text, error))
		return true;
	if (error->kind != ERROR_NOT_FOUND ||
	    !store->methods->list(store, note_snapshot, &has_snapshots, error))
		return false;
	if (!has_snapshots)
		return fail_as(error, ERROR_NOT_FOUND, "no store at %s; `ringside apply` makes one",
		               store->location);
	// Or a first apply has just made both.
	if (store->methods->get(store, MANIFEST_NAME, MAX_MANIFEST_BYTES, text, error))
		return true;
	return error->kind == ERROR_NOT_FOUND &&
	       fail_as(error, ERROR_REFUSED,
	               "%s has snapshots but no manifest; see `ringside recover`", store->location);
}

bool manifest_read(struct store *store, struct manifest *manifest, struct error *error)
{
	struct bytes text;

	manifest->count = 0;
	manifest->is_copy = false;
	if (!get_manifest(store, &text, error))
		return false;
	const bool ok = manifest_decode(manifest, &text, error);

	free(text.data);
	return ok || fail_within(error, "%s/" MANIFEST_NAME, store->location);
}

const struct manifest_entry *manifest_find(const struct manifest *manifest, const char *name,
                                           struct error *error)
{
	char names[256] = "";

	for (uint32_t i = 0; i < manifest->count; i++)
		if (name ? !strcmp(name, manifest->entries[i].name) : manifest->count == 1)
			return &manifest->entries[i];
	for (size_t i = 0, at = 0; i < manifest->count && at < sizeof(names); i++)
		at += snprintf(names + at, sizeof(names) - at, "%s%s", i ? ", " : "",
		               manifest->entries[i].name);
	if (!manifest->count)
		fail_as(error, ERROR_NOT_FOUND, "the store has no ring yet");
	else if (name)
		fail_as(error, ERROR_NOT_FOUND, "the store has no ring \"%s\", only: %s", name,
		        names);
	else
		fail_as(error, ERROR_USAGE, "the store has several rings; name one of: %s", names);
	return NULL;
}

bool manifest_lists(const struct manifest *manifest, uint64_t checksum)
{
	for (uint32_t i = 0; i < manifest->count; i++)
		if (manifest->entries[i].checksum == checksum)
			return true;
	return false;
}

struct manifest_entry manifest_entry_of(const struct snapshot *snapshot)
{
	struct manifest_entry entry = {
		.number = snapshot->cluster.number,
		.epoch = snapshot->record.epoch,
		.checksum = snapshot->record.checksum,
	};

	memcpy(entry.name, snapshot->cluster.name, sizeof(entry.name));
	return entry;
}

bool snapshot_descends_from(const struct snapshot *snapshot, uint64_t epoch, uint64_t checksum)
{
	for (uint32_t i = snapshot->history_count; i-- > 0;)
		if (snapshot->history[i].epoch == epoch &&
		    snapshot->history[i].checksum == checksum)
			return true;
	return snapshot->record.epoch == epoch && snapshot->record.checksum == checksum;
}

bool store_load_file(struct store *store, const struct manifest_entry *entry,
                     struct snapshot *snapshot, struct bytes *file, struct error *error)
{
	char name[SNAPSHOT_NAME_SIZE];

	*snapshot = (struct snapshot){0};
	snapshot_name_format(name, entry);
	if (!store->methods->get(store, name, MAX_SNAPSHOT_BYTES, file, error)) {
		if (error->kind == ERROR_NOT_FOUND)
			error->kind = ERROR_FAILED; // it must not pass for a ring never made
		return false;
	}
	bool ok = snapshot_decode(snapshot, file->data, file->size, error);

	if (ok &&
	    (snapshot->record.checksum != entry->checksum ||
	     snapshot->record.epoch != entry->epoch || snapshot->cluster.number != entry->number ||
	     strcmp(snapshot->cluster.name, entry->name) != 0)) {
		snapshot_free(snapshot);
		ok = fail(error, "not the snapshot that its name promises");
	}
	if (ok)
		return true;
	free(file->data);
	*file = (struct bytes){0};
	return fail_within(error, "%s/%s", store->location, name);
}

bool store_load(struct store *store, const struct manifest_entry *entry, struct snapshot *snapshot,
                struct error *error)
{
	struct bytes file;

	if (!store_load_file(store, entry, snapshot, &file, error))
		return false;
	free(file.data);
	return true;
}

bool store_load_current(struct store *store, const char *name, struct snapshot *snapshot,
                        struct error *error)
{
	struct manifest manifest;

	*snapshot = (struct snapshot){0};
	if (!manifest_read(store, &manifest, error))
		return false;
	const struct manifest_entry *entry = manifest_find(&manifest, name, error);

	return entry && store_load(store, entry, snapshot, error);
}

bool store_keeps_epoch(const struct snapshot *current, uint64_t epoch)
{
	const struct epoch_record *next = &current->record;
	unsigned placements = 0;

	if (current->record.epoch - epoch < KEPT_SNAPSHOTS)
		return true;
	for (uint32_t i = current->history_count; i-- > 0 && placements < KEPT_PLACEMENTS;) {
		const struct epoch_record *record = &current->history[i];
		const bool was_replaced = next->moved_ppm || next->node_count != record->node_count;

		if (record->epoch == epoch)
			return was_replaced;
		placements += was_replaced;
		next = record;
	}
	return false;
}

bool store_load_epoch(struct store *store, const struct snapshot *current, uint64_t epoch,
                      struct snapshot *snapshot, struct error *error)
{
	const struct epoch_record *record = snapshot_find_epoch(current, epoch);
	struct manifest_entry entry = {.number = current->cluster.number, .epoch = epoch};

	*snapshot = (struct snapshot){0};
	if (!epoch || epoch > current->record.epoch)
		return fail(error, "ring %s has no epoch %" PRIu64 "; it is at epoch %" PRIu64,
		            current->cluster.name, epoch, current->record.epoch);
	if (!record || !store_keeps_epoch(current, epoch))
		return fail(error, "epoch %" PRIu64 " is no longer kept; a store keeps the last %d",
		            epoch, KEPT_SNAPSHOTS);
	entry.checksum = record->checksum;
	memcpy(entry.name, current->cluster.name, sizeof(entry.name));
	return store_load(store, &entry, snapshot, error);
}

#include <inttypes.h>
#include <stdlib.h>

#include "control/stores/reports.h"
#include "programs/ringside/fleet/recovery.h"
#include "programs/ringside/output.h"
#include "snapshot/manifest_text.h"

static struct version *find(const struct recovery *recovery, uint64_t checksum)
{
	for (uint32_t i = 0; i < recovery->version_count; i++)
		if (recovery->versions[i]->snapshot.record.checksum == checksum)
			return recovery->versions[i];
	return NULL;
}

const struct version *recovery_listed(const struct recovery *recovery, const char *ring)
{
	for (uint32_t i = 0; i < recovery->listed_count; i++)
		if (!strcmp(recovery->versions[i]->snapshot.cluster.name, ring))
			return recovery->versions[i];
	return NULL;
}

// Takes the snapshot. One that the store's already descends from needs no recovering.
static bool add(struct recovery *recovery, struct snapshot *snapshot, const char *holder,
                struct error *error)
{
	const struct version *listed = recovery_listed(recovery, snapshot->cluster.name);
	struct version *version = find(recovery, snapshot->record.checksum);

	if (version || (listed && descends(&listed->snapshot, &snapshot->record))) {
		snapshot_free(snapshot);
	} else if (recovery->version_count < MAX_VERSIONS && (version = malloc(sizeof(*version)))) {
		*version = (struct version){*snapshot, json_array()};
		recovery->versions[recovery->version_count++] = version;
	} else {
		snapshot_free(snapshot);
		return fail(error, "out of memory, or more than %d versions of rings",
		            MAX_VERSIONS);
	}
	if (version && holder)
		json_array_append_new(version->holders, json_string(holder));
	return true;
}

// Damage is a doubt, but a store that cannot be reached is a failure.
static bool tolerate(struct recovery *recovery, const struct error *error)
{
	if (error->kind == ERROR_TIMED_OUT)
		return false;
	json_array_append_new(recovery->doubts, json_string(error->text));
	return true;
}

static bool add_value(struct recovery *recovery, const char *name, const char *holder,
                      struct error *error)
{
	struct store *store = recovery->store;
	struct snapshot snapshot;
	struct bytes file;

	if (!store->methods->get(store, name, MAX_SNAPSHOT_BYTES, &file, error))
		return tolerate(recovery, error);
	const bool ok = snapshot_decode(&snapshot, file.data, file.size, error) ||
	                fail_within(error, "%s/%s", store->location, name);

	free(file.data);
	return ok ? add(recovery, &snapshot, holder, error) : tolerate(recovery, error);
}

// For want of a manifest: the files of each ring's highest epoch.
static bool add_newest_files(struct recovery *recovery, struct error *error)
{
	json_t *names = store_names(recovery->store, "ring", error);
	uint64_t *newest = calloc(UINT16_MAX + 1, sizeof(*newest));
	bool ok = names && (newest || fail_memory(error));
	struct manifest_entry entry;

	for (int pass = 0; pass < 2; pass++) {
		for (size_t i = 0; ok && i < json_array_size(names); i++) {
			const char *name = json_string_value(json_array_get(names, i));

			if (!snapshot_name_parse(name, &entry) || entry.number > UINT16_MAX ||
			    entry.epoch < newest[entry.number])
				continue;
			newest[entry.number] = entry.epoch;
			ok = !pass || add_value(recovery, name, "a file in the store", error);
		}
	}
	free(newest);
	json_decref(names);
	return ok;
}

static bool add_store(struct recovery *recovery, struct error *error)
{
	struct manifest *manifest = &recovery->manifest;
	char name[SNAPSHOT_NAME_SIZE];

	if (!manifest_read(recovery->store, manifest, error)) {
		manifest->count = 0;
		recovery->is_damaged = error->kind == ERROR_REFUSED;
		return error->kind == ERROR_NOT_FOUND ||
		       (recovery->is_damaged && tolerate(recovery, error) &&
		        add_newest_files(recovery, error));
	}
	if (manifest->is_copy)
		return fail_as(error, ERROR_REFUSED, "%s is a follower's copy; give it as --from",
		               recovery->store->location);
	for (uint32_t i = 0; i < manifest->count; i++) {
		snapshot_name_format(name, &manifest->entries[i]);
		if (!add_value(recovery, name, "the store", error))
			return false;
	}
	recovery->listed_count = recovery->version_count;
	return true;
}

static bool add_copy(struct recovery *recovery, const char *path, struct error *error)
{
	struct store *copy = store_open_directory(path, error);
	struct manifest manifest;
	struct snapshot snapshot;
	bool ok = copy && manifest_read(copy, &manifest, error);

	for (uint32_t i = 0; ok && i < manifest.count; i++)
		ok = store_load(copy, &manifest.entries[i], &snapshot, error) &&
		     add(recovery, &snapshot, path, error);
	store_close(copy);
	return ok || fail_within(error, "--from");
}

static bool is_accounted_for(const struct recovery *recovery, const char *ring, uint64_t epoch,
                             uint64_t checksum)
{
	FOR_EACH_VERSION(version, recovery, ring) {
		if (snapshot_descends_from(&version->snapshot, epoch, checksum))
			return true;
	}
	return false;
}

static void weigh_report(struct recovery *recovery, const json_t *report)
{
	const char *name = json_text_at(report, "name"), *state = json_text_at(report, "state");
	const json_t *rings = json_at(report, "rings");

	if (!strcmp(state, "paused") || !strcmp(state, "gone"))
		json_array_append_new(
			recovery->doubts,
			json_sprintf("%s is %s, and its copy may hold a later epoch", name, state));
	for (size_t i = 0; i < json_array_size(rings); i++) {
		const json_t *ring = json_array_get(rings, i);
		const uint64_t checksum = strtoull(json_text_at(ring, "checksum"), NULL, 16);
		const uint64_t epoch = json_integer_value(json_at(ring, "epoch"));
		const struct version *version = find(recovery, checksum);

		if (version)
			json_array_append_new(version->holders, json_string(name));
		else if (!is_accounted_for(recovery, json_text_at(ring, "name"), epoch, checksum))
			json_array_append_new(recovery->doubts,
			                      json_sprintf("%s has epoch %" PRIu64
			                                   " of ring %s, which nobody has offered; "
			                                   "give its copy as --from",
			                                   name, epoch,
			                                   json_text_at(ring, "name")));
	}
}

bool recovery_gather(struct recovery *recovery, const struct name_list *copies, struct error *error)
{
	struct store *store = recovery->store;

	recovery->doubts = json_array();
	bool ok = add_store(recovery, error) &&
	          store_get_optional(store, DISPUTES_NAME, &recovery->disputes, error) &&
	          (recovery->reports = reports_read(store, &recovery->manifest, error)) &&
	          (recovery->offers = store_names(store, OFFER_PREFIX, error));

	for (size_t i = 0; ok && i < json_array_size(recovery->offers); i++)
		ok = add_value(recovery, json_string_value(json_array_get(recovery->offers, i)),
		               NULL, error);
	for (unsigned i = 0; ok && i < copies->count; i++)
		ok = add_copy(recovery, copies->names[i], error);
	for (size_t i = 0; ok && i < json_array_size(recovery->reports); i++)
		weigh_report(recovery, json_array_get(recovery->reports, i));
	return ok;
}

void recovery_free(struct recovery *recovery)
{
	for (uint32_t i = 0; i < recovery->version_count; i++) {
		snapshot_free(&recovery->versions[i]->snapshot);
		json_decref(recovery->versions[i]->holders);
		free(recovery->versions[i]);
	}
	free(recovery->disputes.data);
	json_decref(recovery->reports);
	json_decref(recovery->offers);
	json_decref(recovery->doubts);
}

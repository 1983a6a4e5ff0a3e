#include "control/transition/progress.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
	MAX_PROGRESS_BYTES = 16 << 20,
	LINEAGE_TEXT_SIZE = 17,
};

void progress_lease_name(char name[PROGRESS_NAME_SIZE], uint32_t ring_number)
{
	snprintf(name, PROGRESS_NAME_SIZE, "ring%u-migration.lease", ring_number);
}

struct stored {
	char name[PROGRESS_NAME_SIZE];
	struct bytes value; // no data if there is none
};

static json_t *load(struct store *store, uint32_t ring_number, uint64_t lineage,
                    struct stored *stored, struct error *error)
{
	char text[LINEAGE_TEXT_SIZE];
	json_t *progress = NULL;

	snprintf(stored->name, sizeof(stored->name), "ring%u-migration.json", ring_number);
	snprintf(text, sizeof(text), "%016" PRIx64, lineage);
	stored->value = (struct bytes){0};
	if (store->methods->get(store, stored->name, MAX_PROGRESS_BYTES, &stored->value, error)) {
		progress = json_loadb((char *)stored->value.data, stored->value.size, 0, NULL);
		const char *own = json_string_value(json_object_get(progress, "lineage"));

		if (own && !strcmp(own, text))
			return progress;
		json_decref(progress);
		if (!own) {
			fail(error,
			     "%s/%s is damaged; remove it, and the step's work is done again",
			     store->location, stored->name);
			return NULL;
		}
	} else if (error->kind != ERROR_NOT_FOUND) {
		return NULL;
	}
	progress = json_pack("{ss}", "lineage", text);
	if (!progress)
		fail_memory(error);
	return progress;
}

json_t *progress_read(struct store *store, uint32_t ring_number, uint64_t lineage,
                      struct error *error)
{
	struct stored stored;
	json_t *progress = load(store, ring_number, lineage, &stored, error);

	free(stored.value.data);
	return progress;
}

static bool try_update(struct store *store, const struct snapshot *snapshot, json_t *fields,
                       struct error *error)
{
	struct stored stored;
	json_t *progress = load(store, snapshot->cluster.number, snapshot->lineage, &stored, error);
	char *text = progress && !json_object_update(progress, fields)
	                     ? json_dumps(progress, JSON_COMPACT)
	                     : NULL;
	const bool ok =
		progress && (text || fail_memory(error)) &&
		store->methods->swap(store, stored.name, stored.value.data ? &stored.value : NULL,
	                             &(struct bytes){(uint8_t *)text, strlen(text)}, error);

	free(text);
	free(stored.value.data);
	json_decref(progress);
	return ok;
}

bool progress_update(struct store *store, const struct snapshot *snapshot, json_t *fields,
                     struct error *error)
{
	bool ok;

	do
		ok = try_update(store, snapshot, fields, error);
	while (!ok && error->kind == ERROR_CONFLICT);
	json_decref(fields);
	return ok;
}

bool backlog_read(struct store *store, uint32_t ring_number, uint64_t lineage,
                  struct backlog *backlog, struct error *error)
{
	json_t *progress = progress_read(store, ring_number, lineage, error);
	const json_t *report = json_object_get(progress, "report");

	*backlog = (struct backlog){
		.ranges_left = json_integer_value(json_object_get(report, "ranges_left")),
		.ranges_total = json_integer_value(json_object_get(report, "ranges_total")),
		.keys_moved = json_integer_value(json_object_get(report, "keys_moved")),
		.bytes_moved = json_integer_value(json_object_get(report, "bytes_moved")),
		.bytes_per_second = json_number_value(json_object_get(report, "bytes_per_second")),
		.paused = json_is_true(json_object_get(progress, "paused")),
	};
	const bool ok = progress;

	json_decref(progress);
	return ok;
}

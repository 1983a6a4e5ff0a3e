// Reading reports.
#include "control/stores/reports.h"

#include <stdlib.h>

#include "snapshot/manifest_text.h"

enum {
	LATE_MS = 500, // what a report may take, and clocks may differ by
	GONE_INTERVALS = 60,
	FORGOTTEN_SECONDS = 7 * 24 * 3600,
};

struct listing {
	const char *prefix;
	json_t *names;
};

static void add_if_prefixed(void *context, const char *name)
{
	const struct listing *listing = context;

	if (!strncmp(name, listing->prefix, strlen(listing->prefix)))
		json_array_append_new(listing->names, json_string(name));
}

json_t *store_names(struct store *store, const char *prefix, struct error *error)
{
	struct listing listing = {prefix, json_array()};

	if (listing.names ? store->methods->list(store, add_if_prefixed, &listing, error)
	                  : fail_memory(error))
		return listing.names;
	json_decref(listing.names);
	return NULL;
}

static const char *state_of_rings(const json_t *rings, const struct manifest *manifest)
{
	uint32_t current = 0;

	for (size_t i = 0; i < json_array_size(rings); i++) {
		const json_t *ring = json_array_get(rings, i);
		const char *checksum = json_string_value(json_object_get(ring, "checksum"));

		if (json_is_string(json_object_get(ring, "refusal")))
			return "refusing";
		current += checksum && manifest_lists(manifest, strtoull(checksum, NULL, 16));
	}
	return current == manifest->count ? "current" : "behind";
}

// NULL for what is not a report: a crash may have cut it short.
static json_t *describe(const struct bytes *text, const struct manifest *manifest)
{
	json_t *report = json_loadb((char *)text->data, text->size, 0, NULL), *rings,
	       *result = NULL;
	const char *name, *program, *version;
	json_int_t written_ms, interval_ms;
	int has_stopped;

	if (!json_unpack(report, "{ss ss ss sI sI sb so}", "name", &name, "program", &program,
	                 "version", &version, "written_ms", &written_ms, "interval_ms",
	                 &interval_ms, "stopped", &has_stopped, "rings", &rings)) {
		const uint64_t now_ms = clock_wall_ms();
		const uint64_t silent_ms = now_ms - min_u64(now_ms, written_ms);
		const char *state = state_of_rings(rings, manifest);

		if (silent_ms > 2 * (uint64_t)interval_ms + LATE_MS)
			state = "paused";
		if (has_stopped || silent_ms > GONE_INTERVALS * (uint64_t)interval_ms)
			state = "gone";
		result = json_pack("{ss ss ss ss sf sO sO*}", "name", name, "program", program,
		                   "version", version, "state", state, "silent_seconds",
		                   (double)silent_ms / 1e3, "rings", rings, "flows",
		                   json_object_get(report, "flows"));
	}
	json_decref(report);
	return result;
}

static const char *name_of(const json_t *report)
{
	return json_string_value(json_object_get(report, "name"));
}

static void insert_by_name(json_t *reports, json_t *report)
{
	size_t place = json_array_size(reports);

	while (place &&
	       strverscmp(name_of(json_array_get(reports, place - 1)), name_of(report)) > 0)
		place--;
	json_array_insert_new(reports, place, report);
}

json_t *reports_read(struct store *store, const struct manifest *manifest, struct error *error)
{
	json_t *names = store_names(store, REPORT_PREFIX, error), *reports = json_array();
	bool ok = names && (reports || fail_memory(error));

	for (size_t i = 0; ok && i < json_array_size(names); i++) {
		struct bytes text;

		ok = store_get_optional(store, json_string_value(json_array_get(names, i)), &text,
		                        error);
		json_t *report = text.data ? describe(&text, manifest) : NULL;

		if (report)
			insert_by_name(reports, report);
		free(text.data);
	}
	json_decref(names);
	if (ok)
		return reports;
	json_decref(reports);
	return NULL;
}

bool reports_forget(struct store *store, const char *follower, struct error *error)
{
	char name[REPORT_NAME_SIZE];
	struct bytes before, after = {0};

	report_name_format(name, follower);
	if (!store_get_optional(store, name, &before, error))
		return false;
	if (!before.data)
		return fail(error, "no follower is called \"%s\"; see `ringside status`", follower);
	store->methods->remove(store, name);
	const bool ok =
		store_get_optional(store, name, &after, error) &&
		(!after.data ||
	         fail(error, "%s is still running, or the store cannot be written", follower));

	free(before.data);
	free(after.data);
	return ok;
}

void reports_prune(struct store *store)
{
	struct error ignored; // the next follower to start tries again
	json_t *reports = reports_read(store, &(struct manifest){0}, &ignored);

	for (size_t i = 0; i < json_array_size(reports); i++) {
		const json_t *report = json_array_get(reports, i);

		if (json_number_value(json_object_get(report, "silent_seconds")) >
		    FORGOTTEN_SECONDS)
			reports_forget(store, name_of(report), &ignored);
	}
	json_decref(reports);
}

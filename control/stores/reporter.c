// Writing reports.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "control/json.h"
#include "control/stores/reports.h"
#include "control/stores/stores.h"
#include "control/stores/thread.h"

enum {
	MIN_INTERVAL_MS = 100,
	MAX_INTERVAL_MS = 5000,
	GOODBYE_MS = 250,
};

struct reporter {
	struct store *store;
	char value_name[REPORT_NAME_SIZE];
	pthread_t thread;

	// The follower's thread alone uses these.
	json_t *report;
	uint64_t due_ns;

	pthread_mutex_t lock; // over the rest
	pthread_cond_t has_news;
	char *unsent; // only the latest matters
	bool is_stopping, is_failing;
	struct error failure;
};

void report_name_format(char name[REPORT_NAME_SIZE], const char *follower)
{
	snprintf(name, REPORT_NAME_SIZE, REPORT_PREFIX "%016" PRIx64,
	         XXH3_64bits(follower, strlen(follower)));
}

static void *send_reports(void *context)
{
	struct reporter *reporter = context;
	struct store *store = reporter->store;
	struct error error = {0};
	bool has_pruned = false;

	pthread_mutex_lock(&reporter->lock);
	while (reporter->unsent || !reporter->is_stopping) {
		char *text = reporter->unsent;

		if (!text) {
			pthread_cond_wait(&reporter->has_news, &reporter->lock);
			continue;
		}
		reporter->unsent = NULL;
		pthread_mutex_unlock(&reporter->lock);
		const bool ok =
			store->methods->put(store, reporter->value_name,
		                            &(struct bytes){(uint8_t *)text, strlen(text)}, &error);

		free(text);
		if (ok && !has_pruned)
			reports_prune(store);
		has_pruned |= ok;
		pthread_mutex_lock(&reporter->lock);
		reporter->is_failing = !ok;
		reporter->failure = error;
	}
	pthread_mutex_unlock(&reporter->lock);
	return NULL;
}

static void post(struct reporter *reporter, bool is_last)
{
	json_object_set_new(reporter->report, "written_ms",
	                    json_integer((json_int_t)clock_wall_ms()));
	json_object_set_new(reporter->report, "stopped", json_boolean(is_last));
	char *text = reporter->due_ns ? json_dumps(reporter->report, JSON_COMPACT) : NULL;

	pthread_mutex_lock(&reporter->lock);
	free(reporter->unsent);
	reporter->unsent = text;
	reporter->is_stopping = is_last;
	pthread_cond_signal(&reporter->has_news);
	pthread_mutex_unlock(&reporter->lock);
}

static json_t *describe_ring(const struct followed_ring *ring)
{
	return json_pack("{ss sI so ss?}", "name", ring->served.name, "epoch",
	                 (json_int_t)ring->served.epoch, "checksum",
	                 json_hex(ring->served.checksum), "refusal",
	                 ring->trouble ? refusal_names[ring->refusal] : NULL);
}

bool reporter_update(struct reporter *reporter, const struct follower *follower, json_t *flows,
                     struct error *error)
{
	json_t *rings = json_array();
	uint64_t interval_ms = MAX_INTERVAL_MS;

	for (uint32_t slot = 0; slot < follower->ring_count; slot++) {
		json_array_append_new(rings, describe_ring(&follower->rings[slot]));
		interval_ms = min_u64(interval_ms, follower->rings[slot].safety_window_ms / 2);
	}
	interval_ms = max_u64(interval_ms, MIN_INTERVAL_MS);
	if (clock_now_ns() >= reporter->due_ns ||
	    !json_equal(rings, json_object_get(reporter->report, "rings")) ||
	    (flows && !json_equal(flows, json_object_get(reporter->report, "flows")))) {
		json_object_set(reporter->report, "flows", flows);
		json_object_set(reporter->report, "rings", rings);
		json_object_set_new(reporter->report, "interval_ms",
		                    json_integer((json_int_t)interval_ms));
		reporter->due_ns = clock_now_ns() + interval_ms * NS_PER_MS;
		post(reporter, false);
	}
	json_decref(rings);
	pthread_mutex_lock(&reporter->lock);
	const bool ok = !reporter->is_failing;

	*error = reporter->failure;
	pthread_mutex_unlock(&reporter->lock);
	return ok || fail_within(error, "`ringside status` will not show this follower as it is");
}

static bool is_printable(const char *name)
{
	for (const char *c = name; *c; c++)
		if ((unsigned char)*c < ' ' || *c == 0x7f)
			return false;
	return *name;
}

static void reporter_free(struct reporter *reporter)
{
	store_close(reporter->store);
	json_decref(reporter->report);
	free(reporter);
}

struct reporter *reporter_start(const char *location, const char *name, const char *program,
                                struct error *error)
{
	struct reporter *reporter = calloc(1, sizeof(*reporter));

	if (!reporter) {
		fail_memory(error);
		return NULL;
	}
	pthread_mutex_init(&reporter->lock, NULL);
	pthread_cond_init(&reporter->has_news, NULL);
	report_name_format(reporter->value_name, name);
	reporter->report = json_pack("{ss ss ss}", "name", name, "program", program, "version",
	                             RINGSIDE_VERSION);
	if (((reporter->report && is_printable(name)) ||
	     fail_as(error, ERROR_USAGE, "--name must be UTF-8 text with no control characters")) &&
	    (reporter->store = store_open(location, error)) &&
	    thread_start(&reporter->thread, send_reports, reporter, error))
		return reporter;
	reporter_free(reporter);
	return NULL;
}

bool reporter_stop(struct reporter *reporter)
{
	if (!reporter)
		return true;
	post(reporter, true);
	if (!thread_join_within(reporter->thread, GOODBYE_MS)) {
		store_interrupt(reporter->store);
		if (!thread_join_within(reporter->thread, GOODBYE_MS))
			return false;
	}
	reporter_free(reporter);
	return true;
}

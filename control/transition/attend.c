#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "control/transition/driving.h"
#include "control/transition/succession.h"

enum {
	READ_INTERVAL_MS = 100,
	SAVE_INTERVAL_MS = 500,
	ALIVE_INTERVAL_S = 10,
	MIN_TERM_MS = 1000,
	MAX_TERM_MS = 10000,
	TOKEN_BITS_PER_EPOCH = 20,
};

static bool is_due(uint64_t last_ns, uint64_t interval_ms)
{
	return !last_ns || clock_now_ns() - last_ns >= interval_ms * NS_PER_MS;
}

// Takes over the snapshot. The clock is read now, after the store has been seen to hold it.
static void adopt(struct driver *driver, struct snapshot *snapshot, bool serves_the_same)
{
	if (!serves_the_same)
		driver->barrier_ns = clock_now_ns() + succession_barrier_ms(snapshot) * NS_PER_MS;
	snapshot_free(&driver->snapshot);
	driver->snapshot = *snapshot;
	*snapshot = (struct snapshot){0};
	const struct snapshot *now = &driver->snapshot;
	json_t *step =
		json_sprintf("%" PRIu64 " %s", now->state.began_epoch, step_names[now->state.step]);

	if (!json_equal(json_object_get(driver->work, "of"), step)) {
		json_decref(driver->work);
		driver->work = json_pack("{sO s{}}", "of", step, "copied");
	}
	json_decref(step);
	driver->lease.lowest_token = now->record.epoch << TOKEN_BITS_PER_EPOCH;
	json_object_clear(driver->report);
	json_object_update_new(driver->report,
	                       json_pack("{sI ss}", "epoch", (json_int_t)now->record.epoch, "step",
	                                 step_names[now->state.step]));
}

static bool check_succession(const struct snapshot *ours, const struct snapshot *next,
                             struct error *error)
{
	const struct epoch_record *record = snapshot_find_epoch(next, ours->record.epoch);

	return !ours->record.epoch || (record && record->checksum == ours->record.checksum) ||
	       fail_as(error, ERROR_REFUSED,
	               "the store's history no longer holds epoch %" PRIu64
	               "; see `ringside recover`",
	               ours->record.epoch);
}

// Sets *is_new if someone else has published.
static bool read_ring(struct driver *driver, bool *is_new)
{
	struct store *store = driver->options->store;
	struct error *error = &driver->trouble;
	struct manifest manifest;
	struct snapshot next = {0};

	if (!manifest_read(store, &manifest, error))
		return false;
	const struct manifest_entry *entry = manifest_find(&manifest, driver->options->ring, error);

	*is_new = entry && entry->checksum != driver->snapshot.record.checksum;
	if (!*is_new)
		return entry;
	const bool ok = store_load(store, entry, &next, error) &&
	                check_succession(&driver->snapshot, &next, error);

	if (ok)
		adopt(driver, &next, false);
	snapshot_free(&next);
	return ok;
}

static json_t *read_progress(struct driver *driver)
{
	return progress_read(driver->options->store, driver->snapshot.cluster.number,
	                     driver->snapshot.lineage, &driver->trouble);
}

static bool has_news(struct driver *driver)
{
	return fail_as(&driver->trouble, ERROR_CONFLICT, "the ring has changed");
}

static bool read_store(struct driver *driver)
{
	const bool was_paused = driver->paused;
	bool is_new;

	driver->read_ns = clock_now_ns();
	if (!read_ring(driver, &is_new))
		return false;
	if (is_new)
		return has_news(driver);
	json_t *progress = read_progress(driver);

	if (!progress)
		return false;
	driver->paused = json_is_true(json_object_get(progress, "paused"));
	json_decref(progress);
	return driver->paused == was_paused || has_news(driver);
}

static bool renew(struct driver *driver)
{
	struct lease *lease = &driver->lease;

	driver->renewed_ns = clock_now_ns();
	if (!lease_hold(lease, &driver->trouble))
		return driver->trouble.kind == ERROR_CONFLICT &&
		       fail_as(&driver->trouble, ERROR_REFUSED,
		               "another `ringside migrate run` has taken over: %s", lease->holder);
	if (lease->token == driver->token)
		return true;
	driver->token = lease->token;
	driver->has_published = false;
	return fail_as(&driver->trouble, ERROR_CONFLICT, "the lease was lost for a while");
}

bool driver_save(struct driver *driver)
{
	// Only for people to see that this process lives. Coarse, so that an idle one writes
	// seldom.
	const uint64_t now_s = clock_read_ns(CLOCK_REALTIME) / NS_PER_SECOND;

	json_object_set_new(driver->report, "reported_s",
	                    json_integer((json_int_t)(now_s - now_s % ALIVE_INTERVAL_S)));
	json_t *fields = json_pack("{sO sO sO}", "report", driver->report, "work", driver->work,
	                           "fenced", driver->fenced);
	char *text = json_dumps(fields, 0);
	const uint64_t digest = text ? XXH3_64bits(text, strlen(text)) : 0;
	const bool ok = digest == driver->saved_digest ||
	                progress_update(driver->options->store, &driver->snapshot,
	                                json_incref(fields), &driver->trouble);

	free(text);
	json_decref(fields);
	driver->saved_ns = clock_now_ns();
	driver->saved_digest = ok ? digest : 0;
	return ok;
}

static bool show(struct driver *driver)
{
	const struct coordinator_options *options = driver->options;

	json_object_update_new(driver->report,
	                       json_pack("{sI sI}", "keys_moved", (json_int_t)driver->keys_moved,
	                                 "bytes_moved", (json_int_t)driver->bytes_moved));
	options->show(options->context, driver->report);
	return !*options->stop || fail_as(&driver->trouble, ERROR_USAGE,
	                                  "interrupted; `ringside migrate run` goes on from here");
}

// A short outage of the store costs no work. Nothing rests on hearing news at once, as the swap
// that ends a step fails if there was any.
bool driver_attend(struct driver *driver)
{
	const bool ok = show(driver) &&
	                (!is_due(driver->renewed_ns, driver->lease.term_ms / 3) || renew(driver)) &&
	                (!is_due(driver->read_ns, READ_INTERVAL_MS) || read_store(driver)) &&
	                (!is_due(driver->saved_ns, SAVE_INTERVAL_MS) || driver_save(driver));
	const enum error_kind kind = driver->trouble.kind;

	return ok ||
	       ((kind == ERROR_FAILED || kind == ERROR_TIMED_OUT) && lease_is_held(&driver->lease));
}

bool driver_wait(struct driver *driver, uint64_t until_ns)
{
	for (uint64_t now_ns; (now_ns = clock_now_ns()) < until_ns;) {
		if (!driver_attend(driver))
			return false;
		usleep(min_u64(until_ns - now_ns, READ_INTERVAL_MS * NS_PER_MS / 4) / 1000);
	}
	return true;
}

void driver_await(struct driver *driver, json_t *what)
{
	if (what && !json_equal(what, json_object_get(driver->report, "waits_for")))
		driver->saved_ns = 0;
	if (what)
		json_object_set_new(driver->report, "waits_for", what);
	else
		json_object_del(driver->report, "waits_for");
}

// The snapshot was read before this renewal. A coordinator that takes over later publishes an epoch
// before it moves any data, so however long this one is paused, its swap comes first or fails.
bool driver_publish(struct driver *driver, struct snapshot *next, bool serves_the_same)
{
	if (clock_now_ns() >= driver->barrier_ns)
		next->state.lingering_window_ms = 0;
	const bool ok =
		renew(driver) && succession_publish(driver->options->store, &driver->snapshot, next,
	                                            &driver->trouble);

	if (ok)
		adopt(driver, next, serves_the_same);
	driver->has_published |= ok;
	driver->read_ns = 0;
	snapshot_free(next);
	return ok && show(driver);
}

static bool take_lease(struct driver *driver)
{
	struct lease *lease = &driver->lease;
	const uint32_t window_ms = driver->snapshot.cluster.safety_window_ms;

	progress_lease_name(driver->lease_name, driver->snapshot.cluster.number);
	lease->store = driver->options->store;
	lease->name = driver->lease_name;
	lease->term_ms = min_u64(max_u64(window_ms, MIN_TERM_MS), MAX_TERM_MS);
	while (!lease_hold(lease, &driver->trouble)) {
		if (driver->trouble.kind != ERROR_CONFLICT)
			return false;
		if (lease->rival_is_alive)
			return fail_as(&driver->trouble, ERROR_REFUSED,
			               "another `ringside migrate run` is driving ring %s: %s",
			               driver->snapshot.cluster.name, lease->holder);
		driver_await(driver, json_string("the last coordinator's lease to run out"));
		if (!show(driver))
			return false;
		usleep(READ_INTERVAL_MS * 1000);
	}
	driver->token = lease->token;
	return true;
}

bool driver_take_over(struct driver *driver)
{
	bool is_new;

	if (!read_ring(driver, &is_new) || !take_lease(driver) || !read_ring(driver, &is_new))
		return false;
	json_t *progress = read_progress(driver), *work = json_object_get(progress, "work");

	if (!progress)
		return false;
	if (json_equal(json_object_get(work, "of"), json_object_get(driver->work, "of")))
		json_object_update(driver->work, work);
	json_object_update(driver->fenced, json_object_get(progress, "fenced"));
	driver->paused = json_is_true(json_object_get(progress, "paused"));
	json_decref(progress);
	return true;
}

const struct node *driver_node(const struct snapshot *snapshot, uint16_t number)
{
	const struct node *node = snapshot_members(snapshot).nodes;

	while (node->number != number)
		node++;
	return node;
}

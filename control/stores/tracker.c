#include "control/stores/tracker.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>

#include "control/stores/stores.h"
#include "snapshot/manifest_text.h"

enum { OFFER_RETRY_MS = 1000 };

static void report(const struct tracker *tracker, const char *text)
{
	tracker->follower.hooks.report(tracker->follower.hooks.context, text);
}

static bool note(struct tracker *tracker, bool *fails, bool ok, const struct error *error)
{
	const bool is_news = !ok && !*fails;

	*fails = !ok;
	if (is_news)
		report(tracker, error->text);
	return ok;
}

// Before an epoch is served, the copy holds either it or nothing: a restart never goes back.
static bool keep(struct follower *follower, uint32_t slot, const struct manifest_entry *entry,
                 struct bytes *file, uint64_t valid_until_ns, struct error *error)
{
	struct tracker *tracker = (struct tracker *)follower;
	struct copy *copy = &tracker->copy;

	copy_take(copy, slot, entry, file, valid_until_ns);
	return tracker->is_resuming ||
	       note(tracker, &tracker->copy_fails, copy_save(copy, error), error) ||
	       copy_withdraw(copy, error);
}

// Tells the store that it has gone back, and gives it what `ringside recover` needs.
static bool speak_up(struct tracker *tracker, uint32_t slot, struct error *error)
{
	const struct follower *follower = &tracker->follower;
	const struct followed_ring *ring = &follower->rings[slot];
	const struct manifest_entry *listed =
		manifest_find(&follower->listed, ring->served.name, error);
	const uint64_t checksum = tracker->copy.manifest.entries[slot].checksum;
	struct store *store = follower->store;
	char name[REPORT_NAME_SIZE];

	if (listed && (!ring->trouble || listed->checksum == ring->served.checksum)) {
		tracker->offered[slot] = 0;
		return true;
	}
	// Only these prove it. A follower that is merely astray must not stop the others.
	if ((!listed || ring->refusal == REFUSAL_OLDER) &&
	    !store_dispute(store, ring->served.number, listed ? listed->checksum : 0, error))
		return false;
	snprintf(name, sizeof(name), OFFER_PREFIX "%016" PRIx64, checksum);
	if (tracker->offered[slot] != checksum &&
	    !store->methods->put(store, name, &tracker->copy.files[slot], error))
		return false;
	tracker->offered[slot] = checksum;
	return true;
}

static void speak_up_for_all(struct tracker *tracker)
{
	struct error error;
	bool ok = true;

	if (clock_now_ns() < tracker->offer_again_ns)
		return;
	for (uint32_t slot = 0; ok && slot < tracker->follower.ring_count; slot++)
		ok = speak_up(tracker, slot, &error) ||
		     fail_within(&error, "cannot tell the store what it has lost");
	if (!note(tracker, &tracker->offers_fail, ok, &error))
		tracker->offer_again_ns = clock_now_ns() + OFFER_RETRY_MS * NS_PER_MS;
}

void tracker_poll(struct tracker *tracker)
{
	struct follower *follower = &tracker->follower;
	struct error error;

	tracker->hint_fd = follower->store->methods->rearm_hint(follower->store);
	follower_poll(follower, &error);
	for (uint32_t slot = 0; slot < follower->ring_count; slot++)
		tracker->copy.valid_until_ns[slot] = follower->rings[slot].valid_until_ns;
	if (follower->ring_count)
		note(tracker, &tracker->copy_fails, copy_save(&tracker->copy, &error), &error);
	if (!follower->reached_store) {
		memset(tracker->offered, 0,
		       sizeof(tracker->offered)); // it may come back without them
	} else if (!follower->listed.is_copy) {
		speak_up_for_all(tracker);
		note(tracker, &tracker->reports_fail,
		     reporter_update(tracker->reporter, follower, tracker->flows, &error), &error);
	}
}

bool tracker_wait(struct tracker *tracker, int stop_fd)
{
	struct pollfd waits[2] = {{stop_fd, POLLIN, 0}, {tracker->hint_fd, POLLIN, 0}};

	poll(waits, COUNT_OF(waits), follower_interval_ms(&tracker->follower));
	return !waits[0].revents;
}

void tracker_resume(struct tracker *tracker)
{
	struct error error;

	tracker->is_resuming = true;
	if (tracker->copy.store &&
	    !follower_resume(&tracker->follower, tracker->copy.store, &error)) {
		error_prefix(&error, "passing over the local copy");
		report(tracker, error.text);
	}
	tracker->is_resuming = false;
}

bool tracker_open(struct tracker *tracker, const char *location, const char *copy, const char *name,
                  const char *program, struct error *error)
{
	tracker->follower.keep = keep;
	return (tracker->follower.store = store_open(location, error)) &&
	       (!copy || copy_open(&tracker->copy, copy, error)) &&
	       (tracker->reporter = reporter_start(location, name, program, error));
}

bool tracker_close(struct tracker *tracker)
{
	const bool ok = reporter_stop(tracker->reporter);

	copy_close(&tracker->copy);
	store_close(tracker->follower.store);
	return ok;
}

// Joins the tracker, on the store's thread, to the epoch swap on the event loop.
#include "programs/ringsided/following.h"

#include <inttypes.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "control/stores/stores.h"
#include "control/stores/thread.h"
#include "programs/ringsided/routing/routing.h"

enum {
	// How long start-up waits for the store, with a local copy to serve and without.
	START_WITH_COPY_MS = 500,
	START_MS = 3000,
	STOP_MS = 1000,
	BACKLOG_EVERY_MS = 1000,
};

// What a hook was called with, on its way to the event loop.
struct call {
	struct following *following;
	uint32_t slot;
	const struct snapshot *snapshot;
	uint64_t valid_until_ns;
	const char *text;
	struct backlog backlog;
	struct routing_change routing;
	struct error *error;
	bool ok;
};

// These run on the event loop.

static void show_state(struct following *following)
{
	following->daemon->follower = following->tracker.follower;
	following->copy_fails = following->tracker.copy_fails;
	following->reports_fail = following->tracker.reports_fail;
}

static struct view *build(void *memory, const void *context)
{
	const struct call *call = context;
	struct view *view = view_build(memory, call->snapshot);

	view->valid_until_ns = call->valid_until_ns;
	routing_build(&call->routing, view);
	return view;
}

static void count_adoption(struct following *following, const struct snapshot *snapshot)
{
	const uint64_t now_ms = clock_wall_ms();
	const uint64_t taken_ms = now_ms - min_u64(now_ms, snapshot->record.activated_ms);

	following->adoptions[bucket_of(taken_ms, FIRST_ADOPTION_BUCKET_MS, ADOPTION_BUCKETS)]++;
	following->adoption_ms += taken_ms;
}

static void note_progress(struct ring_progress *ring, const struct ring_state *state)
{
	*ring = (struct ring_progress){.step = state->step, .voided_ns = clock_now_ns()};
	for (uint32_t i = 0; i < state->health_count; i++)
		++*(state->health[i].condition == CONDITION_DOWN ? &ring->down : &ring->resyncing);
}

static void on_install(void *context)
{
	struct call *call = context;
	struct following *following = call->following;
	struct epochs *epochs = &following->daemon->epochs;
	const struct snapshot *snapshot = call->snapshot;

	call->ok = routing_prepare(&call->routing, following->daemon, snapshot, call->error) &&
	           epochs_install(epochs, call->slot,
	                          view_memory_size(snapshot) + call->routing.memory_size, build,
	                          call, call->error);
	routing_finish(&call->routing, call->slot, call->ok);
	if (!call->ok)
		return;
	const bool fell_short =
		epochs->has_hugepages &&
		!epochs_on_hugepages(epochs, epochs_catalog(epochs)->views[call->slot]);

	if (following->has_polled) // what is found at start-up may have been published long ago
		count_adoption(following, snapshot);
	note_progress(&following->rings[call->slot], &snapshot->state);
	show_state(following);
	daemon_log("ring %s: serving epoch %" PRIu64 " (%u nodes, %u tokens)%s%s",
	           snapshot->cluster.name, snapshot->record.epoch, snapshot->cluster.node_count,
	           snapshot->ranges.count,
	           following->tracker.is_resuming ? " from the local copy" : "",
	           fell_short ? " from ordinary pages, as too few hugepages are free" : "");
}

static void on_validity(void *context)
{
	const struct call *call = context;
	struct daemon *daemon = call->following->daemon;
	uint64_t *until_ns = &daemon->follower.rings[call->slot].valid_until_ns;

	epochs_set_validity(&daemon->epochs, call->slot, call->valid_until_ns);
	if (*until_ns && !call->valid_until_ns)
		call->following->rings[call->slot].voided_ns = min_u64(*until_ns, clock_now_ns());
	*until_ns = call->valid_until_ns;
}

static void on_report(void *context)
{
	const struct call *call = context;

	show_state(call->following);
	daemon_log("%s", call->text);
}

static void on_backlog(void *context)
{
	const struct call *call = context;

	call->following->rings[call->slot].backlog = call->backlog;
}

static void on_polled(void *context)
{
	struct following *following = context;

	following->has_polled = true;
	json_decref(following->tracker.flows);
	following->tracker.flows = routing_flows(following->daemon);
	show_state(following);
	epochs_reclaim(&following->daemon->epochs);
}

// These run on the store's thread.

static void hand_over(handover_fn *work, struct call *call)
{
	handover_call(&call->following->handover, work, call);
}

static bool install(void *following, uint32_t slot, const struct snapshot *snapshot,
                    uint64_t valid_until_ns, struct error *error)
{
	struct call call = {following, slot, snapshot, valid_until_ns, .error = error};

	fail(error, "stopping");
	hand_over(on_install, &call);
	return call.ok;
}

static void set_validity(void *following, uint32_t slot, uint64_t valid_until_ns)
{
	hand_over(on_validity, &(struct call){following, slot, .valid_until_ns = valid_until_ns});
}

static void report(void *following, const char *text)
{
	hand_over(on_report, &(struct call){following, .text = text});
}

static void read_backlogs(struct following *following)
{
	const struct follower *follower = &following->tracker.follower;
	struct error ignored; // the next poll meets it too

	if (!follower->reached_store || clock_now_ns() < following->backlog_due_ns)
		return;
	following->backlog_due_ns = clock_now_ns() + BACKLOG_EVERY_MS * NS_PER_MS;
	for (uint32_t slot = 0; slot < follower->ring_count; slot++) {
		const struct followed_ring *ring = &follower->rings[slot];
		struct call call = {following, .slot = slot};

		if (following->rings[slot].step == STEP_SETTLED &&
		    !following->rings[slot].resyncing)
			continue;
		if (!backlog_read(follower->store, ring->served.number, ring->lineage,
		                  &call.backlog, &ignored))
			return;
		hand_over(on_backlog, &call);
	}
}

static void *follow(void *context)
{
	struct following *following = context;

	do {
		tracker_poll(&following->tracker);
		handover_call(&following->handover, on_polled, following);
		read_backlogs(following);
	} while (tracker_wait(&following->tracker, following->stop_fd));
	return NULL;
}

// The rest runs on the main thread.

bool following_check(struct daemon *daemon, struct error *error)
{
	const char *path = daemon->settings.store;
	struct store *store = store_open(path, error);
	const bool is_well_formed = store;

	store_close(store);
	// An empty directory is waited on, but one that is not there is more likely mistyped,
	// unless a copy may stand in for it.
	return is_well_formed &&
	       (store_is_remote(path) || daemon->settings.copy || !access(path, R_OK | X_OK) ||
	        fail(error, "store %s: %m; `ringside apply FILE --store %s` makes one", path,
	             path));
}

static bool start_thread(struct following *following, struct error *error)
{
	following->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (following->stop_fd < 0)
		return fail(error, "cannot follow the store: %m");
	if (thread_start(&following->thread, follow, following, error))
		return true;
	close(following->stop_fd);
	following->stop_fd = -1;
	return false;
}

bool following_start(struct daemon *daemon, struct error *error)
{
	struct following *following = daemon->following = calloc(1, sizeof(*following));
	struct identity identity;

	if (!following)
		return fail_memory(error);
	following->daemon = daemon;
	following->stop_fd = -1;
	following->tracker.follower.hooks =
		(struct follower_hooks){following, install, set_validity, report};
	identity_choose(&identity, daemon);
	if (!tracker_open(&following->tracker, daemon->settings.store,
	                  *identity.copy ? identity.copy : NULL, identity.name, "ringsided", error))
		return false;
	if (*identity.copy)
		daemon_log("keeping a local copy in %s", identity.copy);
	tracker_resume(&following->tracker);
	const uint64_t deadline_ns =
		clock_now_ns() +
		(daemon->follower.ring_count ? START_WITH_COPY_MS : START_MS) * NS_PER_MS;

	if (!handover_open(&following->handover, daemon->events, error) ||
	    !start_thread(following, error))
		return false;
	for (uint32_t left_ms;
	     !following->has_polled && (left_ms = clock_ms_until(deadline_ns, clock_now_ns()));)
		handover_serve(&following->handover, (int)left_ms);
	return true;
}

bool following_close(struct daemon *daemon)
{
	struct following *following = daemon->following;

	if (!following)
		return true;
	if (following->stop_fd >= 0) {
		handover_shut(&following->handover);
		eventfd_write(following->stop_fd, 1);
		store_interrupt(following->tracker.follower.store);
		if (!thread_join_within(following->thread, STOP_MS))
			return false;
		close(following->stop_fd);
	}
	if (!tracker_close(&following->tracker))
		return false;
	json_decref(following->tracker.flows);
	handover_free(&following->handover);
	free(following);
	return true;
}

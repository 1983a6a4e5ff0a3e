// Joins the follower to the epoch swap and to the event loop.
#include <inttypes.h>
#include <unistd.h>

#include "programs/ringsided/daemon.h"

struct building {
	const struct snapshot *snapshot;
	uint64_t valid_until_ns;
};

static struct view *build(void *memory, const void *context)
{
	const struct building *building = context;
	struct view *view = view_build(memory, building->snapshot);

	view->valid_until_ns = building->valid_until_ns;
	return view;
}

static bool install(void *context, uint32_t slot, const struct snapshot *snapshot,
                    uint64_t valid_until_ns, struct error *error)
{
	struct epochs *epochs = &((struct daemon *)context)->epochs;

	if (!epochs_install(epochs, slot, view_memory_size(snapshot), build,
	                    &(struct building){snapshot, valid_until_ns}, error))
		return false;
	const bool fell_short = epochs->has_hugepages &&
	                        !epochs_on_hugepages(epochs, epochs_catalog(epochs)->views[slot]);

	daemon_log("ring %s: serving epoch %" PRIu64 " (%u nodes, %u tokens)%s",
	           snapshot->cluster.name, snapshot->record.epoch, snapshot->cluster.node_count,
	           snapshot->ranges.count,
	           fell_short ? " from ordinary pages, as too few hugepages are free" : "");
	return true;
}

static void set_validity(void *context, uint32_t slot, uint64_t valid_until_ns)
{
	epochs_set_validity(&((struct daemon *)context)->epochs, slot, valid_until_ns);
}

static void report(void *context, const char *text)
{
	(void)context;
	daemon_log("%s", text);
}

static void poll_store(evutil_socket_t fd, short what, void *context)
{
	struct daemon *daemon = context;
	struct store *store = daemon->follower.store;
	const int hint = store->methods->rearm_hint(store);
	struct error reported;

	(void)fd, (void)what;
	if (hint >= 0 && !daemon->store_hint) {
		daemon->store_hint =
			event_new(daemon->events, hint, EV_READ | EV_PERSIST, poll_store, daemon);
		event_add(daemon->store_hint, NULL);
	}
	follower_poll(&daemon->follower, &reported);
	epochs_reclaim(&daemon->epochs);
	const struct timeval interval = {.tv_usec =
	                                         1000L * follower_interval_ms(&daemon->follower)};

	evtimer_add(daemon->poll_timer, &interval);
}

bool following_open(struct daemon *daemon, struct error *error)
{
	const char *path = daemon->settings.store;

	daemon->follower.hooks = (struct follower_hooks){daemon, install, set_validity, report};
	daemon->follower.store = store_open_directory(path, error);
	// An empty directory is waited on, but one that is not there is more likely mistyped.
	return daemon->follower.store &&
	       (!access(path, R_OK | X_OK) ||
	        fail(error, "store %s: %m; `ringside apply FILE --store %s` makes one", path,
	             path));
}

bool following_start(struct daemon *daemon, struct error *error)
{
	daemon->poll_timer = evtimer_new(daemon->events, poll_store, daemon);
	if (!daemon->poll_timer)
		return fail_memory(error);
	poll_store(-1, 0, daemon);
	return true;
}

void following_close(struct daemon *daemon)
{
	if (daemon->poll_timer)
		event_free(daemon->poll_timer);
	if (daemon->store_hint)
		event_free(daemon->store_hint);
	store_close(daemon->follower.store);
}

// Keeps a ring up with its store, on the caller's thread or one of the library's.
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "client/ring.h"

struct following {
	pthread_mutex_t lock; // over the follower
	struct follower follower;
	char ring_name[MAX_NAME_BYTES + 1];
	pthread_t thread;
	int stop_fd; // -1 without a thread
};

static bool install(void *ring, uint32_t slot, const struct snapshot *snapshot,
                    uint64_t valid_until_ns, struct error *error)
{
	(void)slot;
	return ring_install(ring, snapshot, valid_until_ns, error);
}

static void set_validity(void *ring, uint32_t slot, uint64_t valid_until_ns)
{
	(void)slot;
	atomic_load(&((struct ringside_ring *)ring)->view)->valid_until_ns = valid_until_ns;
}

static void report(void *context, const char *text)
{
	const struct ringside_ring *ring = context;

	if (ring->options.report)
		ring->options.report(ring->options.report_context, text);
}

enum ringside_status ringside_refresh(struct ringside_ring *ring, struct ringside_error *out)
{
	struct following *following = ring->following;
	struct error error;
	bool ok = true;

	if (following) {
		pthread_mutex_lock(&following->lock);
		ok = follower_poll(&following->follower, &error);
		pthread_mutex_unlock(&following->lock);
	}
	ring_reclaim(ring);
	return ok ? RINGSIDE_OK : error_publish(&error, out);
}

int ringside_refresh_interval_ms(struct ringside_ring *ring)
{
	struct following *following = ring->following;

	if (!following)
		return -1;
	pthread_mutex_lock(&following->lock);
	const int interval_ms = follower_interval_ms(&following->follower);

	pthread_mutex_unlock(&following->lock);
	return interval_ms;
}

static void *follow(void *context)
{
	struct ringside_ring *ring = context;
	struct following *following = ring->following;
	struct store *store = following->follower.store;
	struct pollfd waits[2] = {{following->stop_fd, POLLIN, 0}, {-1, POLLIN, 0}};

	while (!waits[0].revents) {
		waits[1].fd = store->methods->rearm_hint(store);
		ringside_refresh(ring, NULL);
		poll(waits, COUNT_OF(waits), ringside_refresh_interval_ms(ring));
	}
	return NULL;
}

static bool start_thread(struct ringside_ring *ring, struct error *error)
{
	struct following *following = ring->following;
	sigset_t all, before;

	following->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (following->stop_fd < 0)
		return fail(error, "cannot start following: %m");
	// The caller's signals are not ours to take.
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	const int problem = pthread_create(&following->thread, NULL, follow, ring);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (!problem)
		return true;
	close(following->stop_fd);
	following->stop_fd = -1;
	return fail(error, "cannot start following: %s", strerror(problem));
}

// The caller may change directory later. Links are left unresolved, as a deployment may swap them.
static struct store *open_from_here(const char *path, struct error *error)
{
	char here[PATH_MAX], whole[2 * PATH_MAX];

	if (!path || !*path) {
		fail_as(error, ERROR_USAGE, "no store was given");
		return NULL;
	}
	if (*path == '/' || strstr(path, "://"))
		return store_open_directory(path, error);
	if (!getcwd(here, sizeof(here))) {
		fail(error, "%s: %m", path);
		return NULL;
	}
	snprintf(whole, sizeof(whole), "%s/%s", here, path);
	return store_open_directory(whole, error);
}

static bool start_following(struct ringside_ring *ring, struct store *store, struct error *error)
{
	struct following *following = calloc(1, sizeof(*following));
	struct manifest manifest;

	if (!following) {
		store_close(store);
		return fail_memory(error);
	}
	struct follower *follower = &following->follower;

	ring->following = following;
	pthread_mutex_init(&following->lock, NULL);
	following->stop_fd = -1;
	follower->hooks = (struct follower_hooks){ring, install, set_validity, report};
	follower->store = store;
	if (!manifest_read(store, &manifest, error))
		return false;
	const struct manifest_entry *entry = manifest_find(&manifest, ring->options.ring, error);

	if (!entry)
		return false;
	follower->only_ring = memcpy(following->ring_name, entry->name, sizeof(entry->name));
	return follower_poll(follower, error) &&
	       (follower->ring_count ||
	        fail(error, "ring %s has just left the store", entry->name)) &&
	       (ring->options.manual_refresh || start_thread(ring, error));
}

struct ringside_ring *ring_of_store(struct store *store, const struct ringside_options *options,
                                    struct error *error)
{
	struct ringside_ring *ring = ring_create(options, error);

	if (!ring)
		store_close(store);
	else if (start_following(ring, store, error))
		return ring;
	ringside_close(ring);
	return NULL;
}

struct ringside_ring *ringside_open_store(const char *path, const struct ringside_options *options,
                                          struct ringside_error *out)
{
	struct error error;
	struct store *store = open_from_here(path, &error);
	struct ringside_ring *ring = store ? ring_of_store(store, options, &error) : NULL;

	if (!ring)
		error_publish(&error, out);
	return ring;
}

void following_stop(struct following *following)
{
	if (!following)
		return;
	if (following->stop_fd >= 0) {
		eventfd_write(following->stop_fd, 1);
		pthread_join(following->thread, NULL);
		close(following->stop_fd);
	}
	store_close(following->follower.store);
	free(following);
}

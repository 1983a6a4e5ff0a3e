#include "client/ring.h"

#include <stdlib.h>

#include "engine/pages.h"

static void *default_allocate(void *context, size_t size)
{
	(void)context;
	return pages_allocate(size);
}

static void default_release(void *context, void *memory, size_t size)
{
	(void)context;
	pages_release(memory, size);
}

static void *allocate(const struct ringside_options *options, size_t size, struct error *error)
{
	const struct ringside_allocator *allocator = &options->allocator;
	void *memory = allocator->allocate(allocator->context, size);

	if (!memory) {
		fail(error, "no memory for %zu bytes", size);
	} else if ((uintptr_t)memory % CACHE_LINE) {
		allocator->release(allocator->context, memory, size);
		fail_as(error, ERROR_USAGE, "the allocator's blocks must be aligned to %d bytes",
		        CACHE_LINE);
		return NULL;
	}
	return memory;
}

static void release(const struct ringside_ring *ring, void *memory, size_t size)
{
	ring->options.allocator.release(ring->options.allocator.context, memory, size);
}

struct ringside_ring *ring_create(const struct ringside_options *given, struct error *error)
{
	struct ringside_options options;

	if (!options_copy(&options, sizeof(options), given, error))
		return NULL;
	if (!options.allocator.allocate != !options.allocator.release) {
		fail_as(error, ERROR_USAGE, "an allocator needs both allocate and release");
		return NULL;
	}
	if (!options.allocator.allocate)
		options.allocator =
			(struct ringside_allocator){default_allocate, default_release, NULL};
	struct ringside_ring *ring = allocate(&options, sizeof(*ring), error);

	if (ring)
		*ring = (struct ringside_ring){.lock = PTHREAD_MUTEX_INITIALIZER,
		                               .options = options};
	return ring;
}

bool ring_install(struct ringside_ring *ring, const struct snapshot *snapshot,
                  uint64_t valid_until_ns, struct error *error)
{
	struct retired *retired = malloc(sizeof(*retired));

	if (!retired)
		return fail_memory(error);
	void *memory = allocate(&ring->options, view_memory_size(snapshot), error);

	if (!memory) {
		free(retired);
		return false;
	}
	struct view *view = view_build(memory, snapshot);

	view->valid_until_ns = valid_until_ns;
	// Sequentially consistent, as are the store and load in reader_catch_up(): either that sees
	// the new view, or ring_reclaim() sees the old one held.
	retired->view = atomic_exchange(&ring->view, view);
	pthread_mutex_lock(&ring->lock);
	retired->next = ring->retired;
	ring->retired = retired;
	pthread_mutex_unlock(&ring->lock);
	ring_reclaim(ring);
	return true;
}

void ring_reclaim(struct ringside_ring *ring)
{
	pthread_mutex_lock(&ring->lock);
	for (struct retired **link = &ring->retired, *retired; (retired = *link);) {
		const struct ringside_reader *reader = ring->readers;

		while (reader && atomic_load(&reader->held) != retired->view)
			reader = reader->next;
		if (reader) {
			link = &retired->next;
			continue;
		}
		*link = retired->next;
		if (retired->view)
			release(ring, retired->view, retired->view->memory_size);
		free(retired);
	}
	pthread_mutex_unlock(&ring->lock);
}

struct ringside_ring *ring_of_snapshot(const struct snapshot *snapshot, uint64_t valid_until_ns,
                                       const struct ringside_options *options, struct error *error)
{
	struct ringside_ring *ring = ring_create(options, error);

	if (ring && !ring_install(ring, snapshot, valid_until_ns, error)) {
		ringside_close(ring);
		ring = NULL;
	}
	return ring;
}

struct ringside_ring *ringside_open_snapshot(const void *bytes, size_t size,
                                             const struct ringside_options *options,
                                             struct ringside_error *out)
{
	struct ringside_ring *ring = NULL;
	struct snapshot snapshot;
	struct error error;

	if (snapshot_decode(&snapshot, bytes, size, &error))
		ring = ring_of_snapshot(&snapshot, 0, options, &error);
	snapshot_free(&snapshot);
	if (!ring)
		error_publish(&error, out);
	return ring;
}

void ringside_close(struct ringside_ring *ring)
{
	if (!ring)
		return;
	following_stop(ring->following);
	membership_free(ring->membership);
	ring_reclaim(ring);
	struct view *view = ring->view;

	if (view)
		release(ring, view, view->memory_size);
	release(ring, ring, sizeof(*ring));
}

struct ringside_reader *ringside_reader_open(struct ringside_ring *ring)
{
	struct error error;
	struct ringside_reader *reader = allocate(&ring->options, sizeof(*reader), &error);

	if (!reader)
		return NULL;
	atomic_init(&reader->held, NULL);
	reader->ring = ring;
	pthread_mutex_lock(&ring->lock);
	reader->next = ring->readers;
	ring->readers = reader;
	pthread_mutex_unlock(&ring->lock);
	return reader;
}

void ringside_reader_close(struct ringside_reader *reader)
{
	if (!reader)
		return;
	struct ringside_ring *ring = reader->ring;
	struct ringside_reader **link = &ring->readers;

	pthread_mutex_lock(&ring->lock);
	while (*link != reader)
		link = &(*link)->next;
	*link = reader->next;
	pthread_mutex_unlock(&ring->lock);
	release(ring, reader, sizeof(*reader));
	ring_reclaim(ring);
}

// A ring in a directory store, changed as the programs change it and read back after each change.
#pragma once

#include "tests/unit/support.h"

#include "control/transition/owners.h"
#include "control/transition/succession.h"
#include "snapshot/placement/diff.h"

struct ring {
	struct store *store;
	struct snapshot now;
	struct view *view;
};

static inline void ring_reload(struct ring *ring, struct snapshot *published)
{
	struct error error;

	snapshot_free(published);
	snapshot_free(&ring->now);
	free(ring->view);
	assert_ok(store_load_current(ring->store, NULL, &ring->now, &error));
	ring->view =
		view_build(aligned_alloc(CACHE_LINE, view_memory_size(&ring->now)), &ring->now);
}

// `ringside apply`, without its guards and report. Free `next` on failure too.
static inline bool try_apply(struct store *store, const struct snapshot *current,
                             const struct cluster *cluster, struct snapshot *next,
                             struct error *error)
{
	struct diff diff = {0};

	if (!placement_compile(next, cluster, current, error) ||
	    (current && !diff_snapshots(&diff, current, next, error)))
		return false;
	next->record.moved_ppm = diff_moved_ppm(&diff);
	return succession_prepare(current, next, false, error) &&
	       succession_publish(store, current, next, error);
}

// Frees the cluster.
static inline void ring_apply(struct ring *ring, struct cluster cluster)
{
	struct snapshot next;
	struct error error;

	assert_ok(try_apply(ring->store, ring->view ? &ring->now : NULL, &cluster, &next, &error));
	cluster_free(&cluster);
	ring_reload(ring, &next);
}

static inline struct ring ring_in(void **directory, struct cluster cluster)
{
	struct error error;
	struct ring ring = {.store = store_open_directory(*directory, &error)};

	ring_apply(&ring, cluster);
	return ring;
}

static inline void ring_close(struct ring *ring)
{
	snapshot_free(&ring->now);
	free(ring->view);
	store_close(ring->store);
}

static inline void ring_mark_all(struct ring *ring, const struct health_mark *marks, size_t count)
{
	struct snapshot next;
	struct error error;

	assert_ok(health_publish(ring->store, &ring->now, marks, count, &next, &error));
	ring_reload(ring, &next);
}

static inline void ring_mark(struct ring *ring, uint16_t number, bool down)
{
	ring_mark_all(ring, &(struct health_mark){number, down, false}, 1);
}

static inline void ring_step(struct ring *ring, enum step step)
{
	struct snapshot next;
	struct error error;

	assert_ok(succession_draft(&ring->now, &next, &error));
	if (step == STEP_SETTLED)
		succession_settle(&next);
	else
		next.state.step = step;
	assert_ok(succession_publish(ring->store, &ring->now, &next, &error));
	ring_reload(ring, &next);
}

// As a client is told.
static inline struct owners ring_ask(const struct ring *ring, uint64_t key)
{
	const struct view *view = ring->view;
	uint8_t both[MAX_ROW_SIZE];
	const uint8_t *row = table_find(&view->table, hasher_hash(&view->hasher, &key, 8));
	struct owners owners = {0};

	if (view->has_second)
		view_find_in_both(view, &(struct key){&key, 8},
		                  &(uint64_t){hasher_hash(&view->hasher, &key, 8)}, 1, both);
	owners_read(&owners, view->has_second ? both : row, view->width);
	return owners;
}

static inline struct cluster staged(struct cluster cluster)
{
	cluster.changes = CHANGES_STAGED;
	cluster.vnodes = 16;
	cluster.partitions = 256;
	return cluster;
}

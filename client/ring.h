// A ring inside the caller's process. ring.c replaces its view, and reader.c reads it.
#pragma once

#include <pthread.h>

#include "client/boundary.h"
#include "snapshot/follower.h"

// A view that was replaced, and waits for its last reader to move on.
struct retired {
	struct retired *next;
	struct view *view;
};

struct ringside_ring {
	alignas(CACHE_LINE) _Atomic(struct view *) view; // refreshing writes, readers read

	alignas(CACHE_LINE) pthread_mutex_t lock; // over the two lists; lookups never take it
	struct ringside_reader *readers;
	struct retired *retired;

	struct ringside_options options;
	struct following *following;   // NULL without a store
	struct membership *membership; // NULL unless the caller gives the nodes
};

struct ringside_reader {
	// The hazard slot. It holds the view between calls, which keeps an answer alive, and makes
	// the usual call a mere comparison.
	_Atomic(struct view *) held; // its thread writes, refreshing reads
	struct ringside_ring *ring;
	struct ringside_answer answer;
	struct ringside_reader *next;

	alignas(CACHE_LINE) uint64_t hashes[RINGSIDE_MAX_BATCH];
	uint8_t rows[RINGSIDE_MAX_BATCH * MAX_ROW_SIZE];
};

// A ring with no view yet.
struct ringside_ring *ring_create(const struct ringside_options *options, struct error *error);

// Builds a view of the snapshot and has readers move to it.
bool ring_install(struct ringside_ring *ring, const struct snapshot *snapshot,
                  uint64_t valid_until_ns, struct error *error);

// Makes a ring that serves one snapshot for good.
struct ringside_ring *ring_of_snapshot(const struct snapshot *snapshot, uint64_t valid_until_ns,
                                       const struct ringside_options *options, struct error *error);

// Makes a ring that follows a store of any kind. It takes the store, on failure too.
struct ringside_ring *ring_of_store(struct store *store, const struct ringside_options *options,
                                    struct error *error);

// Frees the retired views that no reader holds.
void ring_reclaim(struct ringside_ring *ring);

// Each takes NULL too.
void following_stop(struct following *following);
void membership_free(struct membership *membership);

// The epoch swap. The control core builds a view aside, publishes it with one pointer store, and
// frees the old one once every worker has passed a quiescent state.
#pragma once

#include <rte_rcu_qsbr.h>

#include "engine/error.h"
#include "engine/view.h"

enum {
	MAX_WORKERS = 128,
	MAX_RETIRED = 8, // swaps that may wait for a slow worker; bounds the memory they hold
};

// Each NUMA node that has workers has its own copy of everything.
struct numa_copy {
	alignas(CACHE_LINE) _Atomic(struct catalog *) catalog; // control writes, workers read
	int numa_node;
};

struct swap {
	uint64_t token; // of the grace period, once retired
	struct catalog *catalogs[RTE_MAX_NUMA_NODES];
	struct view *views[RTE_MAX_NUMA_NODES];
};

// Only the control core calls the functions below.
struct epochs {
	struct rte_rcu_qsbr *rcu;
	bool has_hugepages; // DPDK's heap is on them
	unsigned copy_count, retired_count;
	struct numa_copy copies[RTE_MAX_NUMA_NODES];
	struct swap retired[MAX_RETIRED]; // oldest first
};

typedef struct view *view_build_fn(void *memory, const void *context);

bool epochs_init(struct epochs *epochs, bool has_hugepages, struct error *error);

// After the workers have stopped.
void epochs_free(struct epochs *epochs);

// The copy for a worker on that node, or NULL without memory. Call it before the first install.
struct numa_copy *epochs_copy_for(struct epochs *epochs, int numa_node);

// Replaces the ring in a slot, or adds one in the first unused slot. On failure nothing changes.
bool epochs_install(struct epochs *epochs, uint32_t slot, size_t view_size, view_build_fn *build,
                    const void *context, struct error *error);

void epochs_set_validity(struct epochs *epochs, uint32_t slot, uint64_t valid_until_ns);

// Frees what no worker can still be reading. Never waits.
void epochs_reclaim(struct epochs *epochs);

static inline const struct catalog *epochs_catalog(const struct epochs *epochs)
{
	return epochs->copies[0].catalog;
}

// False for a view that did not fit in the hugepages left.
bool epochs_on_hugepages(const struct epochs *epochs, const struct view *view);

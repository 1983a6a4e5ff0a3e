#include "dataplane/epochs.h"

#include <rte_malloc.h>
#include <rte_memory.h>
#include <stdlib.h>
#include <unistd.h>

#include "dataplane/forward/routes.h"
#include "engine/pages.h"

enum { MAX_WAIT_MS = 2000 }; // for a worker to let go of the oldest retired view

bool epochs_on_hugepages(const struct epochs *epochs, const struct view *view)
{
	return epochs->has_hugepages && rte_mem_virt2memseg_list(view);
}

// Slower pages are better than a stale epoch.
static void *allocate_view(const struct epochs *epochs, size_t size, int numa_node)
{
	void *memory = epochs->has_hugepages
	                       ? rte_malloc_socket("view", size, CACHE_LINE, numa_node)
	                       : NULL;

	return memory ? memory : pages_allocate(size);
}

static void free_catalog(struct catalog *catalog)
{
	if (catalog)
		free(catalog->routes);
	free(catalog);
}

static void free_swap(const struct epochs *epochs, const struct swap *swap)
{
	for (unsigned i = 0; i < epochs->copy_count; i++) {
		struct view *view = swap->views[i];

		if (view && epochs_on_hugepages(epochs, view))
			rte_free(view);
		else if (view)
			pages_release(view, view->memory_size);
		free_catalog(swap->catalogs[i]);
	}
}

bool epochs_init(struct epochs *epochs, bool has_hugepages, struct error *error)
{
	*epochs = (struct epochs){
		.rcu = aligned_alloc(RTE_CACHE_LINE_SIZE, rte_rcu_qsbr_get_memsize(MAX_WORKERS)),
		.has_hugepages = has_hugepages,
	};
	return (epochs->rcu && !rte_rcu_qsbr_init(epochs->rcu, MAX_WORKERS)) || fail_memory(error);
}

void epochs_free(struct epochs *epochs)
{
	for (unsigned i = 0; i < epochs->retired_count; i++)
		free_swap(epochs, &epochs->retired[i]);
	for (unsigned i = 0; i < epochs->copy_count; i++) {
		struct catalog *catalog = epochs->copies[i].catalog;

		for (uint32_t slot = 0; slot < catalog->count; slot++)
			free_swap(epochs, &(struct swap){.views = {catalog->views[slot]}});
		free_catalog(catalog);
	}
	free(epochs->rcu);
	*epochs = (struct epochs){0};
}

struct numa_copy *epochs_copy_for(struct epochs *epochs, int numa_node)
{
	struct numa_copy *copy = epochs->copies;

	for (; copy < epochs->copies + epochs->copy_count; copy++)
		if (copy->numa_node == numa_node)
			return copy;
	copy->numa_node = numa_node;
	copy->catalog = calloc(1, sizeof(struct catalog));
	if (!copy->catalog)
		return NULL;
	epochs->copy_count++;
	return copy;
}

void epochs_reclaim(struct epochs *epochs)
{
	while (epochs->retired_count &&
	       rte_rcu_qsbr_check(epochs->rcu, epochs->retired[0].token, false)) {
		free_swap(epochs, &epochs->retired[0]);
		memmove(epochs->retired, epochs->retired + 1,
		        --epochs->retired_count * sizeof(struct swap));
	}
}

static bool make_room_to_retire(struct epochs *epochs, struct error *error)
{
	for (int waited_ms = 0; waited_ms < MAX_WAIT_MS; waited_ms++) {
		epochs_reclaim(epochs);
		if (epochs->retired_count < MAX_RETIRED)
			return true;
		usleep(1000);
	}
	return fail(error, "a stalled worker still holds the last %d tables", MAX_RETIRED);
}

bool epochs_install(struct epochs *epochs, uint32_t slot, size_t view_size, view_build_fn *build,
                    const void *context, struct error *error)
{
	const unsigned copy_count = epochs->copy_count;
	struct swap next = {0};

	if (!make_room_to_retire(epochs, error))
		return false;
	for (unsigned i = 0; i < copy_count; i++) {
		struct catalog *catalog = malloc(sizeof(*catalog));
		void *memory =
			catalog ? allocate_view(epochs, view_size, epochs->copies[i].numa_node)
				: NULL;

		if (!memory) {
			free(catalog);
			free_swap(epochs, &next);
			return fail(error, "no memory for a table of %zu bytes", view_size);
		}
		next.catalogs[i] = catalog;
		*catalog = *epochs->copies[i].catalog;
		catalog->views[slot] = next.views[i] = build(memory, context);
		catalog->ring_numbers[slot] = next.views[i]->ring_number;
		catalog->count += slot == catalog->count;
		if (!route_index_build(&catalog->routes, catalog)) {
			free_swap(epochs, &next);
			return fail_memory(error);
		}
	}
	struct swap *old = &epochs->retired[epochs->retired_count++];

	for (unsigned i = 0; i < copy_count; i++) {
		// Pairs with the acquire load in the worker's loop.
		old->catalogs[i] = atomic_exchange_explicit(&epochs->copies[i].catalog,
		                                            next.catalogs[i], memory_order_acq_rel);
		old->views[i] = old->catalogs[i]->views[slot];
	}
	old->token = rte_rcu_qsbr_start(epochs->rcu);
	return true;
}

void epochs_set_validity(struct epochs *epochs, uint32_t slot, uint64_t valid_until_ns)
{
	for (unsigned i = 0; i < epochs->copy_count; i++)
		epochs->copies[i].catalog->views[slot]->valid_until_ns = valid_until_ns;
}

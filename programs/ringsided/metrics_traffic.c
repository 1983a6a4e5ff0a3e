// How requests and hash space fall on keys and nodes.
#include <inttypes.h>
#include <stdlib.h>

#include "engine/shares.h"
#include "programs/ringsided/series.h"
#include "programs/ringsided/traffic.h"

// While a machine is being replaced its id has two numbers, so the number is a label too.
static void write_by_node(struct family f, const struct view *view, const double *weights,
                          double total)
{
	char number[8];

	for (uint32_t i = 0; i < view->roster.entry_count; i++) {
		snprintf(number, sizeof(number), "%u", (uint16_t)i);
		if (view->roster.entries[i].id)
			SAMPLE(f, total ? weights[i] / total : 0, "ring", view->name, "node",
			       view->roster.entries[i].id, "number", number);
	}
}

static void write_tables(const struct catalog *catalog, struct evbuffer *out)
{
	struct family f = family(out, "node_hash_space_ratio", "gauge",
	                         "The share of hashes that a node is first for.");
	struct table_shares shares[MAX_RINGS] = {0};

	for (uint32_t slot = 0; slot < catalog->count; slot++) {
		const struct view *view = catalog->views[slot];
		double *primaries = calloc(view->roster.entry_count + 1, sizeof(*primaries));

		if (primaries) {
			shares[slot] = table_shares(&view->table, primaries);
			write_by_node(f, view, primaries, 1);
		}
		free(primaries);
	}
	f = family(out, "under_replicated_ranges", "gauge",
	           "Ranges with fewer owners up than replicas.");
	for (uint32_t slot = 0; slot < catalog->count; slot++)
		SAMPLE(f, shares[slot].under_replicated_ranges, "ring", catalog->views[slot]->name);
	f = family(out, "under_replicated_ratio", "gauge", "The share of hashes in those ranges.");
	for (uint32_t slot = 0; slot < catalog->count; slot++)
		SAMPLE(f, shares[slot].under_replicated, "ring", catalog->views[slot]->name);
}

void metrics_write_traffic(const struct daemon *daemon, struct evbuffer *out)
{
	const struct catalog *catalog = epochs_catalog(&daemon->epochs);
	char hash[17];

	write_tables(catalog, out);
	if (!daemon->traffic)
		return;
	const struct ring_traffic *rings = daemon->traffic->rings;
	struct family f = family(out, "node_request_ratio", "gauge",
	                         "The share of recent lookups that a node is first for.");

	for (uint32_t slot = 0; slot < catalog->count; slot++)
		write_by_node(f, catalog->views[slot], rings[slot].node_weights,
		              rings[slot].slow_weight);
	f = family(out, "hot_key_ratio", "gauge", "A hot key's share of recent lookups.");
	for (uint32_t slot = 0; slot < catalog->count; slot++) {
		for (size_t i = 0; i < rings[slot].leader_count && rings[slot].leaders[i]->is_hot;
		     i++) {
			snprintf(hash, sizeof(hash), "%016" PRIx64,
			         rings[slot].leaders[i]->last.hash);
			SAMPLE(f, rings[slot].leaders[i]->weight / rings[slot].weight, "ring",
			       catalog->views[slot]->name, "hash", hash);
		}
	}
}

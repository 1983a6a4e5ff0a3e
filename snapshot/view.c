// Lays a snapshot out for lookups: the view, the table, the roster's entries, then its records.
#include "snapshot/snapshot.h"

static size_t write_record(uint8_t *to, const struct node *node)
{
	return roster_write_record(to, node->number, node->id, node->zone, node->address);
}

size_t view_memory_size(const struct snapshot *snapshot)
{
	const struct cluster *cluster = &snapshot->cluster;
	size_t size = sizeof(struct view) + table_memory_size(&snapshot->ranges, SEARCH_FASTEST) +
	              cluster_number_end(cluster) * sizeof(struct roster_entry);

	for (uint32_t i = 0; i < cluster->node_count; i++)
		size += write_record(NULL, &cluster->nodes[i]);
	return round_up(size, CACHE_LINE);
}

// Returns a digest of the records.
static uint64_t build_roster(struct roster *roster, struct roster_entry *entries,
                             const struct cluster *cluster)
{
	const uint32_t end = cluster_number_end(cluster);
	uint8_t *records = (uint8_t *)(entries + end);
	size_t size = 0;

	// Records go in order of number. The entries, not yet needed, serve to sort them.
	memset(entries, 0, end * sizeof(*entries));
	for (uint32_t i = 0; i < cluster->node_count; i++) {
		const struct node *node = &cluster->nodes[i];

		entries[node->number] =
			(struct roster_entry){node->id, node->zone, node->address, 0};
	}
	for (uint32_t number = 0; number < end; number++) {
		const struct roster_entry *entry = &entries[number];

		if (entry->id)
			size += roster_write_record(records + size, (uint16_t)number, entry->id,
			                            entry->zone, entry->address);
	}
	roster_index(roster, entries, end, records, size);
	return XXH3_64bits(records, size);
}

struct view *view_build(void *memory, const struct snapshot *snapshot)
{
	const struct cluster *cluster = &snapshot->cluster;
	const struct hasher *hasher = &cluster->hasher;
	struct view *view = memory;
	uint8_t *table = (uint8_t *)(view + 1);
	void *roster = table + table_memory_size(&snapshot->ranges, SEARCH_FASTEST);

	*view = (struct view){
		.hasher = *hasher,
		.lineage = snapshot->lineage,
		.epoch = snapshot->record.epoch,
		.row_size = ROW_SIZE(snapshot->ranges.width),
		.width = (uint8_t)snapshot->ranges.width,
		.ring_number = (uint16_t)cluster->number,
		.replicas = (uint8_t)cluster->replicas,
		.memory_size = view_memory_size(snapshot),
	};
	memcpy(view->name, cluster->name, sizeof(view->name));
	table_build(&view->table, table, &snapshot->ranges, SEARCH_FASTEST);

	const uint64_t described[] = {build_roster(&view->roster, roster, cluster), hasher->seed,
	                              hasher->function, load_u16(hasher->tag), cluster->replicas};

	view->roster_digest = XXH3_64bits(described, sizeof(described));
	return view;
}

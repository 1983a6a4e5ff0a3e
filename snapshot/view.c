// Lays a snapshot out for lookups: the view, its tables, the roster's entries, then its records.
#include "snapshot/snapshot.h"

static size_t write_record(uint8_t *to, const struct node *node)
{
	return roster_write_record(to, node->number, node->id, node->zone, node->address);
}

size_t view_memory_size(const struct snapshot *snapshot)
{
	const struct cluster members = snapshot_members(snapshot);
	size_t size = sizeof(struct view) +
	              table_memory_size(snapshot_served(snapshot), SEARCH_FASTEST) +
	              cluster_number_end(&members) * sizeof(struct roster_entry);

	if (snapshot_has_two_hashes(snapshot))
		size += table_memory_size(&snapshot->state.second, SEARCH_FASTEST);
	for (uint32_t i = 0; i < members.node_count; i++)
		size += write_record(NULL, &members.nodes[i]);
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

// Returns the end of the table's memory.
static uint8_t *build_table(struct table *table, uint8_t *memory, const struct ranges *ranges)
{
	table_build(table, memory, ranges, SEARCH_FASTEST);
	return memory + table_memory_size(ranges, SEARCH_FASTEST);
}

struct view *view_build(void *memory, const struct snapshot *snapshot)
{
	const struct cluster *cluster = &snapshot_read_side(snapshot)->cluster;
	const struct cluster members = snapshot_members(snapshot);
	const struct hasher *hasher = &cluster->hasher;
	struct view *view = memory;

	*view = (struct view){
		.hasher = *hasher,
		.lineage = snapshot->lineage,
		.epoch = snapshot->record.epoch,
		.has_second = snapshot_has_two_hashes(snapshot),
		.ring_number = (uint16_t)snapshot->cluster.number,
		.replicas = (uint8_t)cluster->replicas,
		.memory_size = view_memory_size(snapshot),
	};
	memcpy(view->name, snapshot->cluster.name, sizeof(view->name));
	void *rest = build_table(&view->table, (uint8_t *)(view + 1), snapshot_served(snapshot));

	if (view->has_second) {
		view->second_hasher = snapshot_write_side(snapshot)->cluster.hasher;
		rest = build_table(&view->second, rest, &snapshot->state.second);
	}
	view->width = view->table.width + view->second.width;
	view->row_size = ROW_SIZE(view->width);

	const uint64_t described[] = {build_roster(&view->roster, rest, &members),
	                              hasher->seed,
	                              hasher->function,
	                              load_u16(hasher->tag),
	                              cluster->replicas,
	                              view->has_second};

	view->roster_digest = XXH3_64bits(described, sizeof(described));
	return view;
}

#include "snapshot/sections.h"

#include <stdlib.h>

#include "snapshot/row_check.h"
#include "snapshot/services.h"

// Rises if a strategy ever places keys differently, so that two versions cannot disagree unseen.
enum { PLACEMENT_VERSION = 1 };

static void write_head(struct writer *writer, const struct snapshot *snapshot)
{
	put_number(writer, snapshot->lineage, 8);
	put_number(writer, snapshot->record.epoch, 8);
	put_number(writer, snapshot->record.activated_ms, 8);
	put_number(writer, snapshot->record.restores, 8);
	put_number(writer, snapshot->record.moved_ppm, 4);
}

static bool read_head(struct reader *reader, struct snapshot *snapshot, struct error *error)
{
	snapshot->lineage = take_number(reader, 8);
	snapshot->record.epoch = take_number(reader, 8);
	snapshot->record.activated_ms = take_number(reader, 8);
	snapshot->record.restores = take_number(reader, 8);
	snapshot->record.moved_ppm = take_number(reader, 4);
	return snapshot->record.moved_ppm <= 1000000 || fail(error, "more than all keys moved");
}

static void write_history(struct writer *writer, const struct snapshot *snapshot)
{
	put_number(writer, snapshot->history_count, 4);
	put_bytes(writer, snapshot->history, snapshot->history_count * sizeof(struct epoch_record));
}

static bool read_history(struct reader *reader, struct snapshot *snapshot, struct error *error)
{
	const uint32_t count = take_number(reader, 4);

	_Static_assert(sizeof(struct epoch_record) == 40, "see docs/formats.md");
	if (count > MAX_HISTORY)
		return fail(error, "more epochs than the limit of %d", MAX_HISTORY);
	snapshot->history = calloc(count + 1, sizeof(struct epoch_record));
	if (!snapshot->history)
		return fail_memory(error);
	snapshot->history_count = count;
	take_into(reader, snapshot->history, count * sizeof(struct epoch_record));
	return true;
}

static void write_settings(struct writer *writer, const struct snapshot *snapshot)
{
	const struct cluster *cluster = &snapshot->cluster;

	put_number(writer, PLACEMENT_VERSION, 2);
	put_number(writer, cluster->number, 2);
	put_number(writer, cluster->strategy, 1);
	put_number(writer, cluster->replicas, 1);
	put_number(writer, cluster->changes, 1);
	put_number(writer, cluster->on_failure, 1);
	put_number(writer, cluster->vnodes, 4);
	put_number(writer, cluster->safety_window_ms, 4);
	put_number(writer, cluster->grace_ms, 4);
	put_number(writer, cluster->hasher.seed, 8);
	put_number(writer, cluster->hasher.function, 1);
	put_bytes(writer, cluster->hasher.tag, 2);
	put_text(writer, cluster->name);
}

static bool read_settings(struct reader *reader, struct snapshot *snapshot, struct error *error)
{
	struct cluster *cluster = &snapshot->cluster;
	const unsigned version = take_number(reader, 2);

	if (version != PLACEMENT_VERSION)
		return fail(error, "unknown placement version %u; upgrade Ringside", version);
	cluster->number = take_number(reader, 2);
	cluster->strategy = take_number(reader, 1);
	cluster->replicas = take_number(reader, 1);
	cluster->changes = take_number(reader, 1);
	cluster->on_failure = take_number(reader, 1);
	cluster->vnodes = take_number(reader, 4);
	cluster->safety_window_ms = take_number(reader, 4);
	cluster->grace_ms = take_number(reader, 4);
	cluster->hasher.seed = take_number(reader, 8);
	cluster->hasher.function = take_number(reader, 1);
	take_into(reader, cluster->hasher.tag, 2);
	if (cluster->strategy >= STRATEGY_COUNT || !hash_function_name(cluster->hasher.function) ||
	    cluster->changes > CHANGES_IMMEDIATE || cluster->on_failure > ON_FAILURE_SKIP)
		return fail(error, "unknown strategy, hash or policy; upgrade Ringside");
	cluster_fit_partitions(cluster);
	return cluster_set_name(cluster, take_text(reader), error);
}

static void write_nodes(struct writer *writer, const struct snapshot *snapshot)
{
	put_number(writer, snapshot->cluster.node_count, 4);
	for (uint32_t i = 0; i < snapshot->cluster.node_count; i++) {
		const struct node *node = &snapshot->cluster.nodes[i];

		put_bytes(writer, &node->weight, 8);
		put_number(writer, node->number, 2);
		put_text(writer, node->id);
		put_text(writer, node->zone);
		put_text(writer, node->address);
	}
}

// Adds the value to a set of bits. False if it was there.
static bool take_once(uint8_t *taken, uint16_t value)
{
	const bool is_free = !(taken[value / 8] & 1 << value % 8);

	taken[value / 8] |= 1 << value % 8;
	return is_free;
}

static bool read_nodes(struct reader *reader, struct snapshot *snapshot, struct error *error)
{
	struct cluster *cluster = &snapshot->cluster;
	const uint32_t count = take_number(reader, 4);
	uint8_t taken[(UINT16_MAX + 1) / 8] = {0};

	for (uint32_t i = 0; i < count; i++) {
		struct node node = {0};

		take_into(reader, &node.weight, 8);
		node.number = take_number(reader, 2);
		node.id = (char *)take_text(reader);
		node.zone = (char *)take_text(reader);
		node.address = (char *)take_text(reader);
		if (node.number == NO_NODE || !take_once(taken, node.number))
			return fail(error, "node number %u is not free", node.number);
		if (i && strcmp(cluster->nodes[i - 1].id, node.id) >= 0)
			return fail(error, "nodes are out of order");
		if (!cluster_add_node(cluster, &node, error))
			return false;
	}
	snapshot->record.node_count = count;
	return true;
}

static bool has_partitions(const struct snapshot *snapshot)
{
	return strategy_has_partitions(snapshot->cluster.strategy);
}

static void write_partitions(struct writer *writer, const struct snapshot *snapshot)
{
	put_number(writer, snapshot->cluster.partitions, 4);
}

static bool read_partitions(struct reader *reader, struct snapshot *snapshot, struct error *error)
{
	snapshot->cluster.partitions = take_number(reader, 4);
	return snapshot->cluster.partitions || fail(error, "no partitions");
}

static bool has_order(const struct snapshot *snapshot)
{
	return strategy_has_order(snapshot->cluster.strategy);
}

static void write_order(struct writer *writer, const struct snapshot *snapshot)
{
	for (uint32_t i = 0; i < snapshot->cluster.node_count; i++)
		put_number(writer, snapshot->cluster.nodes[i].position, 2);
}

static bool read_order(struct reader *reader, struct snapshot *snapshot, struct error *error)
{
	struct cluster *cluster = &snapshot->cluster;
	uint8_t taken[(UINT16_MAX + 1) / 8] = {1}; // positions count from 1

	for (uint32_t i = 0; i < cluster->node_count; i++) {
		const uint16_t position = take_number(reader, 2);

		if (position > cluster->node_count || !take_once(taken, position))
			return fail(error, "position %u is not free", position);
		cluster->nodes[i].position = position;
	}
	return true;
}

static bool is_imported(const struct snapshot *snapshot)
{
	return strategy_is_imported(snapshot->cluster.strategy);
}

static void write_traits(struct writer *writer, const struct snapshot *snapshot)
{
	put_text(writer, snapshot->cluster.replication);
	for (uint32_t i = 0; i < snapshot->cluster.node_count; i++) {
		const struct node *node = &snapshot->cluster.nodes[i];

		put_number(writer, (uint32_t)node->down_weight, 4);
		for (int trait = 0; trait < TRAIT_COUNT; trait++)
			put_text(writer, node->traits[trait] ? node->traits[trait] : "");
	}
}

static bool read_traits(struct reader *reader, struct snapshot *snapshot, struct error *error)
{
	bool ok = cluster_set_replication(&snapshot->cluster, take_text(reader), error);

	for (uint32_t i = 0; ok && i < snapshot->cluster.node_count; i++) {
		struct node *node = &snapshot->cluster.nodes[i];

		node->down_weight = (double)take_number(reader, 4);
		ok = node->down_weight <= MAX_WEIGHT || fail(error, "a weight is past the limit");
		for (int trait = 0; ok && trait < TRAIT_COUNT; trait++)
			ok = node_set_trait(node, trait, take_text(reader), error);
	}
	return ok;
}

void ranges_write(struct writer *writer, const struct ranges *ranges)
{
	put_number(writer, ranges->count, 4);
	put_number(writer, ranges->width, 4);
	put_bytes(writer, ranges->tokens, ranges->count * sizeof(uint64_t));
	put_bytes(writer, ranges->rows, ranges->count * ROW_SIZE(ranges->width));
}

// Workers index the roster by what a row holds, unchecked.
static bool row_is_sound(const uint8_t *row, unsigned width, const uint16_t *index_by_number)
{
	for (unsigned i = row_owner_count(row, width); i-- > 0;)
		if (index_by_number[row_node(row, width, i)] == NO_NODE)
			return false;
	return row_is_well_formed(row, width) && !(row_flags(row) & ROW_HOT);
}

bool ranges_read(struct reader *reader, struct ranges *ranges, const struct cluster *cluster,
                 struct error *error)
{
	const size_t count = take_number(reader, 4), width = take_number(reader, 4);

	if (width < 1 || width > MAX_ROW_WIDTH ||
	    reader->left != count * (sizeof(uint64_t) + ROW_SIZE(width)))
		return fail(error, "its size does not match its tokens and rows");
	if (!ranges_allocate(ranges, count, width, error))
		return false;
	take_into(reader, ranges->tokens, count * sizeof(uint64_t));
	take_into(reader, ranges->rows, count * ROW_SIZE(width));

	uint16_t *index_by_number = cluster_index_by_number(cluster);
	size_t i = 0;

	if (!index_by_number)
		return fail_memory(error);
	while (i < count && (!i || ranges->tokens[i - 1] <= ranges->tokens[i]) &&
	       row_is_sound(ranges_row(ranges, i), width, index_by_number))
		i++;
	free(index_by_number);
	return i == count || fail(error, "token %zu is out of order, or its row is not valid", i);
}

static void write_table(struct writer *writer, const struct snapshot *snapshot)
{
	ranges_write(writer, &snapshot->ranges);
}

static bool read_table(struct reader *reader, struct snapshot *snapshot, struct error *error)
{
	return ranges_read(reader, &snapshot->ranges, &snapshot->cluster, error);
}

const struct section sections[] = {
	{"HEAD", false, NULL, write_head, read_head},
	{"PAST", false, NULL, write_history, read_history},
	{"RING", true, NULL, write_settings, read_settings},
	{"NODE", true, NULL, write_nodes, read_nodes},
	{"PART", true, has_partitions, write_partitions, read_partitions},
	{"ORDR", true, has_order, write_order, read_order},
	{"IMPT", true, is_imported, write_traits, read_traits},
	{"SRVC", true, services_are_needed, services_write, services_read},
	{"TABL", true, NULL, write_table, read_table},
};
const size_t section_count = COUNT_OF(sections);

_Static_assert(COUNT_OF(sections) <= MAX_SECTIONS, "raise MAX_SECTIONS");

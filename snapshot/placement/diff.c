#include "snapshot/placement/diff.h"

#include <stdlib.h>

bool stretch_next(struct stretch *stretch)
{
	static const uint8_t no_owner[MAX_ROW_SIZE] = {ROW_NO_OWNER | ROW_UNDER_REPLICATED};

	if (stretch->started && stretch->last == UINT64_MAX)
		return false;
	stretch->first = stretch->started ? stretch->last + 1 : 0;
	stretch->last = UINT64_MAX;
	stretch->started = true;
	for (int side = 0; side < 2; side++) {
		const struct ranges *table = stretch->tables[side];
		uint32_t *rank = &stretch->ranks[side];

		while (*rank < table->count && table->tokens[*rank] < stretch->first)
			++*rank;
		if (*rank < table->count)
			stretch->last = min_u64(stretch->last, table->tokens[*rank]);
		stretch->rows[side] =
			table->count ? ranges_row(table, *rank % table->count) : no_owner;
	}
	return true;
}

// Fills in, by old number, each node's new number.
static void diff_nodes(struct diff *diff, const struct cluster *before, const struct cluster *after,
                       uint16_t *new_numbers)
{
	for (const struct node *old = before->nodes; old < before->nodes + before->node_count;
	     old++) {
		const struct node *node = cluster_find_node(after, old->id);

		new_numbers[old->number] = node ? node->number : NO_NODE;
		if (!node) {
			diff->nodes_removed++;
			continue;
		}
		const bool same_address = !strcmp(old->address, node->address);

		diff->nodes_changed += !same_address || old->weight != node->weight ||
		                       strcmp(old->zone, node->zone) != 0;
		if (!same_address && *old->address)
			diff->readdressed = node;
	}
	diff->nodes_added = after->node_count + diff->nodes_removed - before->node_count;
}

static void diff_rows(struct diff *diff, const struct ranges *before, const struct ranges *after,
                      const uint16_t *new_numbers)
{
	double copies = 0;

	for (struct stretch s = stretch_start(before, after); stretch_next(&s);) {
		const unsigned old_count = row_owner_count(s.rows[0], before->width);
		const unsigned new_count = row_owner_count(s.rows[1], after->width);
		const double share = stretch_share(&s);
		unsigned kept = 0;
		bool same_primary = false;

		copies += share * new_count;
		if (!old_count)
			continue;
		for (unsigned i = 0; i < old_count && !diff->rehashed; i++) {
			const uint16_t node = new_numbers[row_node(s.rows[0], before->width, i)];

			for (unsigned j = 0; j < new_count; j++) {
				const bool same = node == row_node(s.rows[1], after->width, j);

				kept += same;
				same_primary |= same && !i && !j;
			}
		}
		diff->primaries_moved += same_primary ? 0 : share;
		diff->keys_moved += kept == old_count && kept == new_count ? 0 : share;
		diff->copies_moved += share * (new_count - kept);
	}
	if (copies > 0)
		diff->copies_moved /= copies;
}

bool diff_snapshots(struct diff *diff, const struct snapshot *before, const struct snapshot *after,
                    struct error *error)
{
	uint16_t *new_numbers = calloc(UINT16_MAX + 1, sizeof(*new_numbers));

	if (!new_numbers)
		return fail_memory(error);
	*diff = (struct diff){
		.rehashed = !hasher_equal(&before->cluster.hasher, &after->cluster.hasher),
	};
	diff_nodes(diff, &before->cluster, &after->cluster, new_numbers);
	diff_rows(diff, &before->ranges, &after->ranges, new_numbers);
	free(new_numbers);
	return true;
}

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
		stretch->rows[side] = table->count
		                              ? ranges_row(table, *rank < table->count ? *rank : 0)
		                              : no_owner;
	}
	return true;
}

bool node_differs(const struct node *a, const struct node *b)
{
	return a->weight != b->weight || strcmp(a->zone, b->zone) != 0 ||
	       strcmp(a->address, b->address) != 0;
}

uint32_t ranges_find(const struct ranges *ranges, uint64_t hash)
{
	uint32_t low = 0, high = ranges->count;

	while (low < high) {
		const uint32_t middle = low + (high - low) / 2;

		if (ranges->tokens[middle] < hash)
			low = middle + 1;
		else
			high = middle;
	}
	return low < ranges->count ? low : 0;
}

// Fills in, by old number, each node's new number.
static void diff_nodes(struct diff *diff, const struct cluster *before, const struct cluster *after,
                       uint16_t *new_numbers)
{
	for (uint32_t i = 0; i < before->node_count; i++) {
		const struct node *old = &before->nodes[i];
		const struct node *node = cluster_find_node(after, old->id);

		new_numbers[old->number] = node ? node->number : NO_NODE;
		if (!node) {
			diff->nodes_removed++;
			continue;
		}
		diff->nodes_changed += node_differs(old, node);
	}
	diff->nodes_added = after->node_count + diff->nodes_removed - before->node_count;
}

// Fills in who is lost and gained, and returns whether the primary stays.
static bool compare_rows(struct move *move, const uint16_t *new_numbers, unsigned old_count,
                         unsigned new_count)
{
	const struct stretch *s = move->stretch;
	const unsigned old_width = s->tables[0]->width, new_width = s->tables[1]->width;
	uint64_t kept = 0; // a bit for each place of the new row
	bool same_primary = false;

	move->lost_count = move->gained_count = 0;
	for (unsigned i = 0; i < old_count; i++) {
		const uint16_t old = row_node(s->rows[0], old_width, i);
		unsigned j = 0;

		while (j < new_count && new_numbers[old] != row_node(s->rows[1], new_width, j))
			j++;
		if (j == new_count)
			move->lost[move->lost_count++] = old;
		kept |= UINT64_C(1) << j;
		same_primary |= new_count && !i && !j;
	}
	for (unsigned j = 0; j < new_count; j++)
		if (!(kept >> j & 1))
			move->gained[move->gained_count++] = row_node(s->rows[1], new_width, j);
	return same_primary;
}

static void diff_rows(struct diff *diff, const struct ranges *before, const struct ranges *after,
                      const uint16_t *new_numbers, move_visit_fn *visit, void *context)
{
	struct stretch s = stretch_start(before, after);
	struct move move = {.stretch = &s};
	double copies = 0;

	while (stretch_next(&s)) {
		const unsigned old_count = row_owner_count(s.rows[0], before->width);
		const unsigned new_count = row_owner_count(s.rows[1], after->width);
		const double share = stretch_share(&s);

		copies += share * new_count;
		if (!old_count)
			continue;
		const bool same_primary = compare_rows(&move, new_numbers, old_count, new_count);
		const bool same_owners = !move.lost_count && !move.gained_count;

		if (same_primary && same_owners)
			continue;
		diff->primaries_moved += same_primary ? 0 : share;
		diff->keys_moved += same_owners ? 0 : share;
		diff->copies_moved += share * move.gained_count;
		if (visit)
			visit(context, &move);
	}
	if (copies > 0)
		diff->copies_moved /= copies;
}

bool diff_walk(struct diff *diff, const struct snapshot *before, const struct snapshot *after,
               move_visit_fn *visit, void *context, struct error *error)
{
	const size_t size = (cluster_number_end(&before->cluster) + 1) * sizeof(uint16_t);
	uint16_t *new_numbers = malloc(size);

	if (!new_numbers)
		return fail_memory(error);
	*diff = (struct diff){
		.rehashed = !hasher_equal(&before->cluster.hasher, &after->cluster.hasher),
	};
	diff_nodes(diff, &before->cluster, &after->cluster, new_numbers);
	if (diff->rehashed) // a stretch then holds other keys, so no owner is kept
		memset(new_numbers, 0xff, size);
	diff_rows(diff, &before->ranges, &after->ranges, new_numbers, visit, context);
	free(new_numbers);
	return true;
}

bool diff_snapshots(struct diff *diff, const struct snapshot *before, const struct snapshot *after,
                    struct error *error)
{
	return diff_walk(diff, before, after, NULL, NULL, error);
}

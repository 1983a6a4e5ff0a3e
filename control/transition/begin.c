// From a new placement to the epoch that an apply publishes.
#include <stdlib.h>

#include "control/transition/owners.h"
#include "control/transition/succession.h"
#include "snapshot/placement/diff.h"

static bool is_readdressed(const struct node *old, const struct node *new)
{
	return old && *old->address && strcmp(old->address, new->address) != 0;
}

// Gives every machine that `current` does not have a number that neither placement uses otherwise.
static bool number_machines(const struct cluster *current, struct snapshot *next, bool same_data,
                            struct error *error)
{
	struct cluster *cluster = &next->cluster;
	const struct ranges *ranges = &next->ranges;
	uint16_t *old_index = cluster_index_by_number(current);
	uint16_t *index = cluster_index_by_number(cluster);
	bool ok = (old_index && index) || fail_memory(error);

	for (uint32_t i = 0, unused = 0; ok && i < cluster->node_count; i++) {
		struct node *node = &cluster->nodes[i];
		const struct node *old = cluster_find_node(current, node->id);

		if (old ? same_data || !is_readdressed(old, node)
		        : old_index[node->number] == NO_NODE)
			continue;
		while (unused < MAX_NODES &&
		       (old_index[unused] != NO_NODE || index[unused] != NO_NODE))
			unused++;
		ok = unused < MAX_NODES ||
		     fail_as(error, ERROR_REFUSED,
		             "old and new nodes together are more than the limit of %d", MAX_NODES);
		node->number = (uint16_t)unused++;
	}
	for (uint32_t rank = 0; ok && rank < ranges->count; rank++) {
		uint8_t *row = ranges_row(ranges, rank);

		for (unsigned i = row_owner_count(row, ranges->width); i-- > 0;)
			row_set_node(row, ranges->width, i,
			             cluster->nodes[index[row_node(row, ranges->width, i)]].number);
	}
	free(old_index);
	free(index);
	return ok;
}

// Sets *moves if keys that have an owner get others.
static bool find_moves(const struct snapshot *current, const struct snapshot *next, bool *moves,
                       struct error *error)
{
	const bool rehashed = !hasher_equal(&current->cluster.hasher, &next->cluster.hasher);
	bool has_gap = false, orphans = false;
	struct owners old, new;

	for (struct stretch s = stretch_start(&current->ranges, &next->ranges); stretch_next(&s);) {
		owners_read(&old, s.rows[0], current->ranges.width);
		owners_read(&new, s.rows[1], next->ranges.width);
		has_gap |= !new.count;
		orphans |= old.count && !new.count;
		for (unsigned i = 0; i < old.count; i++)
			*moves |= rehashed || old.count != new.count ||
			          !owners_have(&new, old.numbers[i]);
	}
	if (orphans || (rehashed && *moves && has_gap))
		return fail_as(error, ERROR_REFUSED,
		               "ring %s is staged, and this would leave keys with no owner to copy "
		               "them to",
		               next->cluster.name);
	return true;
}

static int compare_addresses(const void *a, const void *b)
{
	return strcmp(((const struct node *)a)->address, ((const struct node *)b)->address);
}

// Cleaning up one of the two would delete the keys of the other.
static bool check_addresses(const struct snapshot *next, struct error *error)
{
	const size_t count = next->state.member_count;
	struct node *nodes = calloc(count + 1, sizeof(*nodes));
	bool ok = true;

	if (!nodes)
		return fail_memory(error);
	memcpy(nodes, next->state.members, count * sizeof(*nodes));
	qsort(nodes, count, sizeof(*nodes), compare_addresses);
	for (size_t i = 1; ok && i < count; i++)
		if (*nodes[i].address && !compare_addresses(&nodes[i - 1], &nodes[i]))
			ok = fail_as(
				error, ERROR_REFUSED,
				"ring %s is staged, and nodes \"%s\" and \"%s\" would share the "
				"address %s while data moves between them",
				next->cluster.name, nodes[i - 1].id, nodes[i].id, nodes[i].address);
	free(nodes);
	return ok;
}

// A machine that stays is at its new address from now on, however the transition ends.
static bool take_addresses(struct cluster *settled, const struct cluster *target,
                           struct error *error)
{
	for (uint32_t i = 0; i < settled->node_count; i++) {
		struct node *old = &settled->nodes[i];
		const struct node *new = cluster_find_node(target, old->id);

		if (!new || new->number != old->number)
			continue;
		char *address = strdup(new->address);

		if (!address)
			return fail_memory(error);
		free(old->address);
		old->address = address;
	}
	return true;
}

static bool announce(const struct snapshot *current, struct snapshot *next, struct error *error)
{
	struct snapshot *target = malloc(sizeof(*target));

	if (!target)
		return fail_memory(error);
	*target = *next;
	const bool ok = succession_draft(current, next, error);

	next->record.restores = target->record.restores;
	next->record.moved_ppm = target->record.moved_ppm;
	next->state.target = target;
	next->state.step = STEP_ANNOUNCE;
	next->state.began_epoch = current->record.epoch + 1;
	return ok && take_addresses(&next->cluster, &target->cluster, error) &&
	       snapshot_list_members(next, error) && check_addresses(next, error);
}

static bool inherit_state(const struct snapshot *current, struct snapshot *next,
                          struct error *error)
{
	const struct ring_state *state = &current->state;
	bool stays[UINT16_MAX + 1] = {0};

	next->state.health = calloc(state->health_count + 1, sizeof(struct health));
	if (!next->state.health)
		return fail_memory(error);
	for (uint32_t i = 0; i < state->health_count; i++)
		next->state.health[next->state.health_count++] = state->health[i];
	next->state.lingering_window_ms = state->lingering_window_ms;
	for (uint32_t i = 0; i < next->cluster.node_count; i++) {
		const struct node *node = &next->cluster.nodes[i];
		const struct node *old = cluster_find_node(&current->cluster, node->id);

		stays[node->number] = old && old->number == node->number;
	}
	succession_keep_health(next, stays);
	return true;
}

bool succession_prepare(const struct snapshot *current, struct snapshot *next, bool same_data,
                        struct error *error)
{
	bool moves = false;

	ring_state_free(&next->state); // a rollback brings back a placement, not its day's health
	if (!current)
		return true;
	if (current->state.target)
		return fail_as(
			error, ERROR_REFUSED,
			"ring %s is in a transition, at step %s; see it through with "
			"`ringside migrate run`, or turn it back with `ringside migrate abort`",
			current->cluster.name, step_names[current->state.step]);
	// Either side counts, so that one edit cannot both lift the protection and use that.
	if ((snapshot_is_staged(current) || snapshot_is_staged(next)) &&
	    !(number_machines(&current->cluster, next, same_data, error) &&
	      find_moves(current, next, &moves, error)))
		return false;
	if (moves && next->cluster.number != current->cluster.number)
		return fail_as(error, ERROR_REFUSED,
		               "ring %s has number %u, by which its clients select it; that cannot "
		               "change",
		               current->cluster.name, current->cluster.number);
	return moves ? announce(current, next, error) : inherit_state(current, next, error);
}

#include "control/transition/succession.h"

#include <stdlib.h>

#include "control/transition/serving.h"

// Clocks may run at rates that differ by this much, which is far more than any working one does.
enum {
	DRIFT_PARTS = 20,
	MARGIN_MS = 20,
};

static uint32_t longest_window_ms(const struct snapshot *snapshot)
{
	return max_u64(snapshot->cluster.safety_window_ms, snapshot->state.lingering_window_ms);
}

uint64_t succession_barrier_ms(const struct snapshot *snapshot)
{
	const uint64_t window_ms = longest_window_ms(snapshot);

	return window_ms + window_ms / DRIFT_PARTS + MARGIN_MS;
}

bool succession_publish(struct store *store, const struct snapshot *current, struct snapshot *next,
                        struct error *error)
{
	uint32_t *lingering_ms = &next->state.lingering_window_ms;

	if (current)
		*lingering_ms = max_u64(*lingering_ms, current->cluster.safety_window_ms);
	if (*lingering_ms <= next->cluster.safety_window_ms)
		*lingering_ms = 0;
	return serving_compile(next, error) && store_publish(store, current, next, error);
}

bool succession_draft(const struct snapshot *current, struct snapshot *next, struct error *error)
{
	if (!snapshot_copy(next, current, error))
		return false;
	next->record.restores = next->record.moved_ppm = 0;
	return true;
}

void succession_keep_health(struct snapshot *next, const bool is_kept[UINT16_MAX + 1])
{
	struct ring_state *state = &next->state;
	uint32_t count = 0;

	for (uint32_t i = 0; i < state->health_count; i++)
		if (is_kept[state->health[i].number] &&
		    (state->health[i].condition == CONDITION_DOWN || snapshot_is_staged(next)))
			state->health[count++] = state->health[i];
	state->health_count = count;
}

void succession_settle(struct snapshot *next)
{
	struct ring_state *state = &next->state;
	struct snapshot *target = state->target;
	bool listed[UINT16_MAX + 1] = {0};

	if (snapshot_read_side(next) == target) {
		const struct snapshot left = {.cluster = next->cluster, .ranges = next->ranges};

		next->cluster = target->cluster;
		next->ranges = target->ranges;
		*target = left;
	}
	snapshot_free(target);
	free(target);
	state->target = NULL;
	state->step = STEP_SETTLED;
	state->began_epoch = 0;
	for (uint32_t i = 0; i < next->cluster.node_count; i++)
		listed[next->cluster.nodes[i].number] = true;
	succession_keep_health(next, listed);
}

// A condition of 0 stands for up. Returns whether anything changed.
static bool apply_mark(struct health *health, const struct health_mark *mark,
                       const struct snapshot *current)
{
	const uint64_t epoch = current->record.epoch + 1;

	if (mark->down == (health->condition == CONDITION_DOWN)) {
		const bool is_claimed = mark->down && mark->by_operator && !health->by_operator;

		health->by_operator |= is_claimed;
		return is_claimed;
	}
	if (!health->condition)
		*health = (struct health){.number = mark->number, .stale_epoch = epoch};
	health->changed_epoch = epoch;
	health->by_operator = mark->down && mark->by_operator;
	if (mark->down)
		health->condition = CONDITION_DOWN;
	else
		health->condition = snapshot_is_staged(current) ? CONDITION_RESYNCING : 0;
	if (!mark->down && !health->returned_epoch)
		health->returned_epoch = epoch;
	return true;
}

bool health_publish(struct store *store, const struct snapshot *current,
                    const struct health_mark *marks, size_t count, struct snapshot *next,
                    struct error *error)
{
	if (!succession_draft(current, next, error))
		return false;
	const struct cluster members = snapshot_members(current);
	const uint32_t end = cluster_number_end(&members);
	struct ring_state *state = &next->state;
	uint16_t *index = cluster_index_by_number(&members);
	struct health *all = calloc(end + 1, sizeof(*all));
	bool ok = (index && all) || fail_memory(error), changed = false;

	for (uint32_t i = 0; ok && i < state->health_count; i++)
		all[state->health[i].number] = state->health[i];
	for (size_t i = 0; ok && i < count; i++) {
		ok = index[marks[i].number] != NO_NODE ||
		     fail(error, "ring %s has no node number %u", members.name, marks[i].number);
		changed |= ok && apply_mark(&all[marks[i].number], &marks[i], current);
	}
	free(index);
	free(state->health);
	state->health = all;
	state->health_count = 0;
	for (uint32_t number = 0; ok && number < end; number++)
		if (all[number].condition)
			all[state->health_count++] = all[number];
	if (!changed)
		next->record = current->record;
	return ok && (!changed || succession_publish(store, current, next, error));
}

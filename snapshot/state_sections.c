// The sections of struct ring_state. docs/transitions.md specifies their bytes.
#include <stdlib.h>

#include "snapshot/sections.h"

static bool has_window(const struct snapshot *snapshot)
{
	return snapshot->state.lingering_window_ms;
}

static void write_window(struct writer *writer, const struct snapshot *snapshot)
{
	put_number(writer, snapshot->state.lingering_window_ms, 4);
}

static bool read_window(struct reader *reader, struct snapshot *snapshot, struct error *error)
{
	snapshot->state.lingering_window_ms = take_number(reader, 4);
	return has_window(snapshot) || fail(error, "no window");
}

static bool has_transition(const struct snapshot *snapshot)
{
	return snapshot->state.target;
}

static void write_transition(struct writer *writer, const struct snapshot *snapshot)
{
	put_number(writer, snapshot->state.step, 1);
	put_number(writer, snapshot->state.began_epoch, 8);
	placement_write(writer, snapshot->state.target);
}

static bool read_transition(struct reader *reader, struct snapshot *snapshot, struct error *error)
{
	struct ring_state *state = &snapshot->state;

	state->step = take_number(reader, 1);
	state->began_epoch = take_number(reader, 8);
	if (state->step == STEP_SETTLED || state->step >= STEP_COUNT)
		return fail(error, "unknown step %u; upgrade Ringside", state->step);
	state->target = calloc(1, sizeof(*state->target));
	if (!state->target)
		return fail_memory(error);
	return placement_read(reader, state->target, error) &&
	       snapshot_list_members(snapshot, error);
}

static bool has_health(const struct snapshot *snapshot)
{
	return snapshot->state.health_count;
}

static void write_health(struct writer *writer, const struct snapshot *snapshot)
{
	put_number(writer, snapshot->state.health_count, 2);
	for (uint32_t i = 0; i < snapshot->state.health_count; i++) {
		const struct health *health = &snapshot->state.health[i];

		put_number(writer, health->number, 2);
		put_number(writer, health->condition, 1);
		put_number(writer, health->by_operator, 1);
		put_number(writer, health->changed_epoch, 8);
		put_number(writer, health->stale_epoch, 8);
		put_number(writer, health->returned_epoch, 8);
	}
}

static bool read_health(struct reader *reader, struct snapshot *snapshot, struct error *error)
{
	const struct cluster members = snapshot_members(snapshot);
	struct ring_state *state = &snapshot->state;
	uint16_t *index = cluster_index_by_number(&members);

	state->health_count = take_number(reader, 2);
	state->health = calloc(state->health_count + 1, sizeof(struct health));
	bool ok = (index && state->health) || fail_memory(error);

	for (uint32_t i = 0; ok && i < state->health_count; i++) {
		struct health *health = &state->health[i];

		health->number = take_number(reader, 2);
		health->condition = take_number(reader, 1);
		health->by_operator = take_number(reader, 1);
		health->changed_epoch = take_number(reader, 8);
		health->stale_epoch = take_number(reader, 8);
		health->returned_epoch = take_number(reader, 8);
		if (index[health->number] == NO_NODE || (i && health[-1].number >= health->number))
			ok = fail(error, "node %u is unknown or out of order", health->number);
		else if (!health->condition || health->condition > CONDITION_RESYNCING)
			ok = fail(error, "unknown condition; upgrade Ringside");
	}
	free(index);
	return ok;
}

static void write_served(struct writer *writer, const struct snapshot *snapshot)
{
	ranges_write(writer, &snapshot->state.served);
}

static bool read_served(struct reader *reader, struct snapshot *snapshot, struct error *error)
{
	const struct cluster members = snapshot_members(snapshot);

	return ranges_read(reader, &snapshot->state.served, &members, error);
}

static void write_second(struct writer *writer, const struct snapshot *snapshot)
{
	ranges_write(writer, &snapshot->state.second);
}

static bool read_second(struct reader *reader, struct snapshot *snapshot, struct error *error)
{
	const struct cluster members = snapshot_members(snapshot);
	struct ring_state *state = &snapshot->state;

	return ranges_read(reader, &state->second, &members, error) &&
	       (state->served.width + state->second.width <= MAX_ROW_WIDTH ||
	        fail(error, "more owners than the limit of %d", MAX_ROW_WIDTH));
}

const struct section state_sections[] = {
	{"WIND", false, has_window, write_window, read_window},
	{"MOVE", false, has_transition, write_transition, read_transition},
	{"HLTH", false, has_health, write_health, read_health},
	{"SERV", false, snapshot_serves_own_table, write_served, read_served},
	{"SRV2", false, snapshot_has_two_hashes, write_second, read_second},
};
const size_t state_section_count = COUNT_OF(state_sections);

_Static_assert(COUNT_OF(state_sections) <= MAX_SECTIONS, "raise MAX_SECTIONS");

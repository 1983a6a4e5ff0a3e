#include "control/transition/serving.h"

#include <stdlib.h>

#include "snapshot/placement/diff.h"

struct serving {
	const struct snapshot *snapshot;
	const struct ranges *read, *written; // `written` may be NULL
	bool is_second;                      // the table is of `written` alone
	enum role written_role;
	struct standins *standins; // under `skip`
	uint8_t conditions[UINT16_MAX + 1];
};

// Nodes that went down in one epoch are equally good until the first of them is back.
static bool is_fresher(const struct health *a, const struct health *b)
{
	if (a->stale_epoch != b->stale_epoch)
		return a->stale_epoch > b->stale_epoch;
	if (a->returned_epoch != b->returned_epoch)
		return a->returned_epoch - 1 < b->returned_epoch - 1; // 0, for never, comes last
	return a->number < b->number;
}

uint16_t serving_keeper(const struct snapshot *snapshot, const struct owners *owners)
{
	const struct health *best = NULL;

	for (unsigned i = 0; i < owners->count; i++) {
		const struct health *health = snapshot_health(snapshot, owners->numbers[i]);

		if (!health)
			return owners->numbers[i];
		if (!best || is_fresher(health, best))
			best = health;
	}
	return best ? best->number : NO_NODE;
}

static void add(const struct serving *serving, struct owners *row, uint16_t number, enum role role)
{
	if (!owners_have(row, number))
		owners_add(row, number,
		           role | (serving->conditions[number] == CONDITION_DOWN ? MARK_DOWN : 0));
}

// Those that are read come first and the incoming last, which is the order to write them in.
static void compose(const struct serving *serving, const struct stretch *stretch,
                    struct owners *row)
{
	struct owners read, written;
	unsigned readable = 0;

	read.count = read.flags = written.count = row->count = 0;
	if (!serving->is_second)
		owners_read(&read, stretch->rows[0], serving->read->width);
	if (serving->written)
		owners_read(&written, stretch->rows[1], serving->written->width);
	row->flags = read.flags & ROW_SHORT_OF_ZONES;
	for (unsigned i = 0; i < read.count; i++)
		if (serving->conditions[read.numbers[i]] != CONDITION_RESYNCING ||
		    serving_keeper(serving->snapshot, &read) == read.numbers[i])
			add(serving, row, read.numbers[i],
			    row->count ? ROLE_REPLICA : ROLE_PRIMARY);
	if (serving->standins)
		standins_add(serving->standins, stretch->ranks[0], row);
	for (unsigned i = 0; i < row->count; i++)
		readable += role_is_read(row->marks[i]);
	for (unsigned i = 0; i < written.count; i++)
		if (serving->written_role == ROLE_OUTGOING &&
		    !owners_have(&read, written.numbers[i]))
			add(serving, row, written.numbers[i], ROLE_OUTGOING);
	for (unsigned i = 0; i < read.count; i++)
		add(serving, row, read.numbers[i], ROLE_INCOMING);
	for (unsigned i = 0; i < written.count; i++)
		add(serving, row, written.numbers[i], ROLE_INCOMING);
	if (!serving->is_second &&
	    readable < snapshot_read_side(serving->snapshot)->cluster.replicas)
		row->flags |= ROW_UNDER_REPLICATED | (readable ? 0 : ROW_NO_OWNER);
}

// One table keeps its very tokens. Two are cut wherever either has one.
static bool advance(const struct serving *serving, struct stretch *stretch)
{
	const struct ranges *only = stretch->tables[0];

	if (!serving->is_second && serving->written)
		return stretch_next(stretch);
	stretch->ranks[0] += stretch->started;
	stretch->started = true;
	if (stretch->ranks[0] == only->count)
		return false;
	stretch->last = only->tokens[stretch->ranks[0]];
	stretch->rows[0] = stretch->rows[1] = ranges_row(only, stretch->ranks[0]);
	return true;
}

static bool compile(const struct serving *serving, const struct ranges *from, struct ranges *ranges,
                    struct error *error)
{
	const struct stretch start = stretch_start(from, serving->written);
	size_t count = 0, width = 1;
	struct owners row;

	for (struct stretch stretch = start; advance(serving, &stretch); count++) {
		compose(serving, &stretch, &row);
		width = max_u64(width, row.count);
	}
	if (!ranges_allocate(ranges, count, width, error))
		return fail_within(error, "the old and new placements together");
	count = 0;
	for (struct stretch stretch = start; advance(serving, &stretch); count++) {
		uint8_t *to = ranges_row(ranges, count);

		compose(serving, &stretch, &row);
		ranges->tokens[count] = stretch.last;
		row_set_flags(to, row.flags);
		for (unsigned i = 0; i < row.count; i++) {
			row_set_mark(to, i, row.marks[i]);
			row_set_node(to, width, i, row.numbers[i]);
		}
	}
	return true;
}

static bool compile_tables(struct serving *serving, struct snapshot *snapshot, struct error *error)
{
	const struct snapshot *written = snapshot_write_side(snapshot);
	struct ring_state *state = &snapshot->state;

	serving->snapshot = snapshot;
	serving->written = written ? &written->ranges : NULL;
	serving->written_role = state->step == STEP_CUT_OVER || state->step == STEP_TURN_BACK
	                                ? ROLE_OUTGOING
	                                : ROLE_INCOMING;
	for (uint32_t i = 0; i < state->health_count; i++)
		serving->conditions[state->health[i].number] = state->health[i].condition;
	if (written && snapshot_has_two_hashes(snapshot)) {
		serving->is_second = true;
		if (!compile(serving, serving->written, &state->second, error))
			return false;
		serving->is_second = false;
		serving->written = NULL;
	}
	if (!snapshot_is_staged(snapshot) && snapshot->cluster.on_failure == ON_FAILURE_SKIP) {
		serving->standins = standins_open(snapshot);
		if (!serving->standins)
			return fail_memory(error);
	}
	serving->read = &snapshot_read_side(snapshot)->ranges;
	return compile(serving, serving->read, &state->served, error);
}

bool serving_compile(struct snapshot *snapshot, struct error *error)
{
	const struct snapshot *target = snapshot->state.target;

	ranges_free(&snapshot->state.served);
	ranges_free(&snapshot->state.second);
	if (!snapshot_serves_own_table(snapshot))
		return true;
	if (snapshot->ranges.width > MAX_REPLICAS ||
	    (target && target->ranges.width > MAX_REPLICAS))
		return fail(error, "rows are wider than the limit of %d replicas", MAX_REPLICAS);
	struct serving *serving = calloc(1, sizeof(*serving));

	if (!serving)
		return fail_memory(error);
	const bool ok = compile_tables(serving, snapshot, error);

	standins_close(serving->standins);
	free(serving);
	return ok;
}

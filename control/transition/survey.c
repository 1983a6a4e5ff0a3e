#include "control/transition/survey.h"

#include "control/transition/serving.h"
#include "snapshot/placement/diff.h"

enum {
	PART_BLOCKED = 0x80 // used in here only
};

struct surveying {
	struct survey *survey;
	const struct snapshot *snapshot;
	enum work work;
	bool accept_loss;
};

static bool is_resyncing(const struct snapshot *snapshot, uint16_t number)
{
	const struct health *health = snapshot_health(snapshot, number);

	return health && health->condition == CONDITION_RESYNCING;
}

static bool is_down(const struct snapshot *snapshot, uint16_t number)
{
	return snapshot_health(snapshot, number) && !is_resyncing(snapshot, number);
}

// The owner that is down and has the only good copy of a served row, or NO_NODE.
static uint16_t missed_owner(const struct surveying *surveying, const struct owners *row)
{
	struct owners read = {0};

	if (surveying->accept_loss || owners_source(row) != NO_NODE)
		return NO_NODE;
	for (unsigned i = 0; i < row->count; i++)
		if (role_is_read(row->marks[i] & MARK_ROLE))
			owners_add(&read, row->numbers[i], row->marks[i]);
	return serving_keeper(surveying->snapshot, &read);
}

// `row` is NULL if the owner's keys may lie in any row of the other table.
static bool is_target(const struct surveying *surveying, const struct owners *row, uint16_t number,
                      unsigned mark)
{
	const struct snapshot *snapshot = surveying->snapshot;

	if (surveying->work == WORK_CLEAN_UP)
		return !is_down(snapshot, number) && !(row && owners_have(row, number));
	if (role_is_read(mark) || mark & MARK_DOWN)
		return false;
	if (surveying->work == WORK_FILL)
		return !snapshot_health(snapshot, number);
	return is_resyncing(snapshot, number) && !(surveying->survey->parts[number] & PART_BLOCKED);
}

// Returns whether there are any. If `missed` is a node, they cannot be served.
static bool note_targets(const struct surveying *surveying, const struct owners *candidates,
                         const struct owners *row, uint16_t missed)
{
	struct survey *survey = surveying->survey;
	bool found = false;

	for (unsigned i = 0; i < candidates->count; i++) {
		const uint16_t number = candidates->numbers[i];

		if (!is_target(surveying, row, number, candidates->marks[i]))
			continue;
		found = true;
		survey->parts[number] |= missed == NO_NODE ? PART_TARGET : PART_BLOCKED;
		survey->target_ranges[number]++;
	}
	if (found && missed != NO_NODE)
		survey->obstacle = missed;
	return found;
}

static void note_sources(const struct surveying *surveying, const struct owners *row)
{
	struct survey *survey = surveying->survey;
	const uint16_t source = owners_source(row);

	if (source == NO_NODE)
		return;
	survey->range_count++;
	survey->source_ranges[source]++;
	for (unsigned i = 0; i < row->count; i++)
		if (row->numbers[i] == source ||
		    (surveying->work == WORK_CLEAN_UP && role_is_read(row->marks[i])))
			survey->parts[row->numbers[i]] |= PART_SOURCE;
}

// The targets of a table under another hash, which draw on every row that is served.
static bool walk_other_hash(const struct surveying *surveying, const struct ranges *served,
                            const struct ranges *other)
{
	uint16_t missed = NO_NODE;
	struct owners owners;
	bool found = false;

	for (struct stretch s = stretch_start(served, served);
	     missed == NO_NODE && stretch_next(&s);) {
		owners_read(&owners, s.rows[0], served->width);
		missed = missed_owner(surveying, &owners);
	}
	for (struct stretch s = stretch_start(other, other); stretch_next(&s);) {
		owners_read(&owners, s.rows[0], other->width);
		found |= note_targets(surveying, &owners, NULL, missed);
	}
	return found;
}

static void walk(const struct surveying *surveying)
{
	const struct snapshot *snapshot = surveying->snapshot, *read = snapshot_read_side(snapshot);
	const struct ranges *served = snapshot_served(snapshot), *candidates = served,
			    *other = NULL;
	struct owners row, owners;

	if (surveying->work == WORK_CLEAN_UP) {
		const struct snapshot *left = read == snapshot ? snapshot->state.target : snapshot;

		if (hasher_equal(&left->cluster.hasher, &read->cluster.hasher))
			candidates = &left->ranges;
		else
			other = &left->ranges;
	} else if (snapshot_has_two_hashes(snapshot)) {
		other = &snapshot->state.second;
	}
	const bool needs_all = other && walk_other_hash(surveying, served, other);

	for (struct stretch s = stretch_start(served, candidates); stretch_next(&s);) {
		struct owners kept = {0};

		owners_read(&row, s.rows[0], served->width);
		owners_read(&owners, s.rows[1], candidates->width);
		for (unsigned i = 0; i < row.count; i++) {
			if (role_is_read(row.marks[i]))
				surveying->survey->parts[row.numbers[i]] |= PART_READ;
			if ((row.marks[i] & MARK_ROLE) != ROLE_OUTGOING)
				owners_add(&kept, row.numbers[i], row.marks[i]);
		}
		if (note_targets(surveying, &owners, &kept, missed_owner(surveying, &row)) ||
		    needs_all)
			note_sources(surveying, &row);
	}
}

void survey_make(struct survey *survey, const struct snapshot *snapshot, enum work work,
                 bool accept_loss)
{
	const struct surveying surveying = {survey, snapshot, work, accept_loss};

	memset(survey, 0, sizeof(*survey));
	survey->obstacle = NO_NODE;
	walk(&surveying);
	if (work != WORK_RESYNC)
		return;
	if (survey->obstacle != NO_NODE) { // again, without the nodes that cannot be made whole
		for (size_t number = 0; number < COUNT_OF(survey->parts); number++) {
			survey->parts[number] &= PART_BLOCKED;
			survey->source_ranges[number] = survey->target_ranges[number] = 0;
		}
		survey->range_count = 0;
		walk(&surveying);
	}
	for (uint32_t i = 0; i < snapshot->state.health_count; i++) {
		const uint16_t number = snapshot->state.health[i].number;

		if (is_resyncing(snapshot, number) && !(survey->parts[number] & PART_BLOCKED)) {
			survey->parts[number] |= PART_RESYNCED;
			survey->resynced_count++;
		}
	}
}

// Every owner that gains keys must have been verified, so it must be whole. Going back, the old
// owners have had every write unless they were down, and one of them is enough.
static uint16_t unready_in_row(const struct snapshot *snapshot, const struct owners *read,
                               const struct owners *written, bool accept_loss)
{
	const bool rehashed = snapshot_has_two_hashes(snapshot);
	const uint16_t keeper = serving_keeper(snapshot, written);

	for (unsigned i = 0; snapshot->state.step != STEP_CUT_OVER && i < written->count; i++)
		if ((rehashed || !owners_have(read, written->numbers[i])) &&
		    snapshot_health(snapshot, written->numbers[i]))
			return written->numbers[i];
	if (accept_loss || !snapshot_health(snapshot, keeper))
		return NO_NODE;
	return !rehashed && keeper == serving_keeper(snapshot, read) ? NO_NODE : keeper;
}

uint16_t survey_unready(const struct snapshot *snapshot, bool accept_loss)
{
	const struct ranges *read = &snapshot_read_side(snapshot)->ranges;
	const struct ranges *written = &snapshot_write_side(snapshot)->ranges;
	uint16_t unready = NO_NODE;
	struct owners rows[2];

	for (struct stretch s = stretch_start(read, written);
	     unready == NO_NODE && stretch_next(&s);) {
		owners_read(&rows[0], s.rows[0], read->width);
		owners_read(&rows[1], s.rows[1], written->width);
		unready = unready_in_row(snapshot, &rows[0], &rows[1], accept_loss);
	}
	return unready;
}

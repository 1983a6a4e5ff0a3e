#include <stdlib.h>

#include "snapshot/snapshot.h"

const char *const step_names[STEP_COUNT] = {
	[STEP_SETTLED] = "settled",     [STEP_ANNOUNCE] = "announce", [STEP_COPY] = "copy",
	[STEP_CATCH_UP] = "catch_up",   [STEP_CUT_OVER] = "cut_over", [STEP_FINISH] = "finish",
	[STEP_TURN_BACK] = "turn_back", [STEP_WITHDRAW] = "withdraw",
};

void ring_state_free(struct ring_state *state)
{
	if (state->target)
		snapshot_free(state->target);
	free(state->target);
	free(state->members);
	free(state->health);
	ranges_free(&state->served);
	ranges_free(&state->second);
	*state = (struct ring_state){0};
}

bool snapshot_list_members(struct snapshot *snapshot, struct error *error)
{
	struct ring_state *state = &snapshot->state;
	const struct cluster *old = &snapshot->cluster, *new = &state->target->cluster;
	uint16_t *old_index = cluster_index_by_number(old);

	free(state->members);
	state->members = calloc(old->node_count + new->node_count + 1, sizeof(struct node));
	state->member_count = 0;
	const bool ok = old_index && state->members;

	for (uint32_t i = 0; ok && i < old->node_count; i++)
		state->members[state->member_count++] = old->nodes[i];
	for (uint32_t i = 0; ok && i < new->node_count; i++)
		if (old_index[new->nodes[i].number] == NO_NODE)
			state->members[state->member_count++] = new->nodes[i];
	free(old_index);
	return ok || fail_memory(error);
}

struct cluster snapshot_members(const struct snapshot *snapshot)
{
	struct cluster members = snapshot->cluster;

	if (snapshot->state.target) {
		members.nodes = snapshot->state.members;
		members.node_count = snapshot->state.member_count;
	}
	return members;
}

static int compare_number(const void *number, const void *health)
{
	return *(const uint16_t *)number - ((const struct health *)health)->number;
}

const struct health *snapshot_health(const struct snapshot *snapshot, uint16_t number)
{
	const struct ring_state *state = &snapshot->state;

	if (!state->health_count)
		return NULL;
	return bsearch(&number, state->health, state->health_count, sizeof(struct health),
	               compare_number);
}

bool snapshot_is_staged(const struct snapshot *snapshot)
{
	return snapshot->cluster.changes == CHANGES_STAGED || snapshot->state.target;
}

const struct snapshot *snapshot_read_side(const struct snapshot *snapshot)
{
	const enum step step = snapshot->state.step;

	return step == STEP_CUT_OVER || step == STEP_FINISH ? snapshot->state.target : snapshot;
}

const struct snapshot *snapshot_write_side(const struct snapshot *snapshot)
{
	const enum step step = snapshot->state.step;

	if (step == STEP_FINISH || step == STEP_WITHDRAW)
		return NULL;
	return step == STEP_CUT_OVER ? snapshot : snapshot->state.target;
}

bool snapshot_has_two_hashes(const struct snapshot *snapshot)
{
	return snapshot_write_side(snapshot) &&
	       !hasher_equal(&snapshot->cluster.hasher, &snapshot->state.target->cluster.hasher);
}

bool snapshot_serves_own_table(const struct snapshot *snapshot)
{
	return snapshot->state.target || snapshot->state.health_count;
}

const struct ranges *snapshot_served(const struct snapshot *snapshot)
{
	return snapshot_serves_own_table(snapshot) ? &snapshot->state.served : &snapshot->ranges;
}

// What a snapshot holds besides its settled placement: health, a transition, and the table that is
// served because of them. docs/transitions.md explains it, and control/transition/ changes it.
#pragma once

#include "engine/table.h"
#include "snapshot/cluster.h"

// The numbers of these two are stored in snapshots.
enum step {
	STEP_SETTLED,
	STEP_ANNOUNCE, // these three read the old owners, and write both
	STEP_COPY,
	STEP_CATCH_UP,
	STEP_CUT_OVER,  // reads the new owners, and writes both
	STEP_FINISH,    // the new owners only
	STEP_TURN_BACK, // an abort: reads the old owners, and writes both
	STEP_WITHDRAW,  // then the old owners only
	STEP_COUNT,
};

enum condition {
	CONDITION_DOWN = 1,
	CONDITION_RESYNCING, // up again on a staged ring, with writes to make up for
};

extern const char *const step_names[STEP_COUNT];

// Of a node that is not simply up.
struct health {
	uint16_t number;
	enum condition condition;
	bool by_operator;        // so a prober leaves the mark alone
	uint64_t changed_epoch;  // when it took this condition
	uint64_t stale_epoch;    // when it first went down; it has every write from before
	uint64_t returned_epoch; // when it first came back, or 0
};

struct ring_state {
	enum step step;
	uint64_t began_epoch; // names the transition
	// The placement being moved to, or NULL. A number means one machine in both placements, so
	// a node that is replaced under its own id has two.
	struct snapshot *target;
	struct node *members; // see snapshot_members(); the texts are borrowed
	uint32_t member_count;

	struct health *health; // by rising number
	uint32_t health_count;

	// A longer safety window of an earlier epoch that no barrier has outlasted yet, or 0.
	uint32_t lingering_window_ms;

	struct ranges served; // see snapshot_served()
	struct ranges second; // the owners that are only written, if snapshot_has_two_hashes()
};

void ring_state_free(struct ring_state *state);

// To be called once the target is set.
bool snapshot_list_members(struct snapshot *snapshot, struct error *error);

// The settled cluster, followed by the nodes that only the target has. It is borrowed from the
// snapshot, and neither in order of id nor free of repeated ids.
struct cluster snapshot_members(const struct snapshot *snapshot);

// NULL for a node that is simply up.
const struct health *snapshot_health(const struct snapshot *snapshot, uint16_t number);

// Whether data is copied before owners change.
bool snapshot_is_staged(const struct snapshot *snapshot);

// The placement whose owners are read, and the one whose owners are only written, or NULL.
const struct snapshot *snapshot_read_side(const struct snapshot *snapshot);
const struct snapshot *snapshot_write_side(const struct snapshot *snapshot);
bool snapshot_has_two_hashes(const struct snapshot *snapshot);

// The table that answers come from. With no transition and every node up, it is the settled one.
const struct ranges *snapshot_served(const struct snapshot *snapshot);
bool snapshot_serves_own_table(const struct snapshot *snapshot);

static inline bool role_is_read(unsigned role)
{
	return role == ROLE_PRIMARY || role == ROLE_REPLICA || role == ROLE_STANDIN;
}

// What an epoch asks of each node, and whether it is safe to go on. These only read the snapshot.
#pragma once

#include "snapshot/snapshot.h"

enum work {
	WORK_RESYNC,   // fill the nodes that have returned
	WORK_FILL,     // fill the new owners of a transition
	WORK_CLEAN_UP, // delete what the placement that is no longer read has left behind
};

enum part_flag {
	PART_READ = 1,     // it is read somewhere, so what it holds is trusted
	PART_SOURCE = 2,   // it is copied from, or holds what others will delete
	PART_TARGET = 4,   // it is copied to, or deleted from
	PART_RESYNCED = 8, // it has returned, and this work makes it whole
};

struct survey {
	uint64_t range_count; // that the work touches
	uint32_t resynced_count;
	// A node that is down or resyncing and holds the work up, or NO_NODE.
	uint16_t obstacle;
	// By node number.
	uint8_t parts[UINT16_MAX + 1];
	uint32_t source_ranges[UINT16_MAX + 1], target_ranges[UINT16_MAX + 1];
};

// With `accept_loss`, a range whose every good copy is down is left out and is no obstacle. A
// resync leaves out the nodes that have such a range, and names an obstacle while the rest go on.
void survey_make(struct survey *survey, const struct snapshot *snapshot, enum work work,
                 bool accept_loss);

// A node that must be up and whole before reads turn to the placement that is only written now, or
// NO_NODE.
uint16_t survey_unready(const struct snapshot *snapshot, bool accept_loss);

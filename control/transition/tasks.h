// The movers of one pass: a task for each node, run in a limited number of slots.
#pragma once

#include <poll.h>

#include "control/transition/driving.h"

enum { MACHINE_NAME_SIZE = 17 };

enum operation {
	OPERATION_NONE,
	OPERATION_FENCE,
	OPERATION_COPY,
	OPERATION_CATCH_UP,
	OPERATION_VERIFY,
	OPERATION_CLEAN_UP,
};

extern const char *const operation_names[];

struct task {
	const struct node *node;
	char machine[MACHINE_NAME_SIZE];
	enum operation operation; // what is still to do
	uint32_t ranges;          // its weight in the progress
	double done;
	json_t *instance;
};

struct slot {
	struct task *task; // NULL while it is free
	struct mover mover;
	uint64_t keys, bytes; // counted so far
};

struct pass {
	struct driver *driver;
	json_t *common; // the fields that all its tasks share
	int snapshot_file;
	struct task *tasks;
	struct slot *slots;
	struct pollfd *polled;
	uint32_t task_count, slot_count;
	uint64_t started_ns, bytes_before;
	double done_before;
};

// The cursor of the task's copy, true once it is complete, or NULL.
json_t *task_copy_state(const struct pass *pass, const struct task *task);

double tasks_share_done(const struct pass *pass);

// Until no task has an operation left. The rate is shared among as many as can still run at once.
bool tasks_run(struct pass *pass, uint32_t at_once, bool is_reported);

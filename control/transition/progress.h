// What the store remembers of a ring's migrations, in one JSON value beside its snapshots.
// docs/transitions.md lists the fields. The step is not among them: that is in the snapshot.
#pragma once

#include <jansson.h>

#include "snapshot/store.h"

enum { PROGRESS_NAME_SIZE = 40 };

// Of the lease that a coordinator holds.
void progress_lease_name(char name[PROGRESS_NAME_SIZE], uint32_t ring_number);

// An object, which is empty if there is none yet or it is of another lineage. NULL on failure.
json_t *progress_read(struct store *store, uint32_t ring_number, uint64_t lineage,
                      struct error *error);

// Sets these fields and keeps the others. It takes the reference to `fields`.
bool progress_update(struct store *store, const struct snapshot *snapshot, json_t *fields,
                     struct error *error);

// What the coordinator last wrote of the work in hand. All zero when there is none.
struct backlog {
	uint64_t ranges_left, ranges_total;
	uint64_t keys_moved, bytes_moved;
	double bytes_per_second;
	bool paused;
};

// One small read of the store. The step is snapshot->state.step, and step_names has its name.
bool backlog_read(struct store *store, uint32_t ring_number, uint64_t lineage,
                  struct backlog *backlog, struct error *error);

// Sends a trace through a placement, in memory that does not grow with the trace.
#pragma once

#include "snapshot/placement/analysis/balance.h"
#include "snapshot/placement/analysis/hot_keys.h"
#include "snapshot/placement/analysis/trace.h"

struct replay {
	uint64_t rows;
	// Bytes and requests are summed over rows. Keys are distinct ones.
	double totals[MEASURE_COUNT];
	struct balance balances[MEASURE_COUNT]; // as shares of the totals
	bool keys_estimated;                    // there were more than MAX_DISTINCT
	struct hot_keys *hot;
};

typedef void replay_progress_fn(void *context, uint64_t rows, uint64_t bytes_read);

struct replay_options {
	unsigned hot_key_count;       // from 1 to MAX_HOT_KEYS
	replay_progress_fn *progress; // or NULL; called every few milliseconds
	void *context;
};

// Free the replay on failure too.
bool replay_run(struct replay *replay, const struct snapshot *snapshot, struct trace *trace,
                const struct replay_options *options, struct error *error);
void replay_free(struct replay *replay);

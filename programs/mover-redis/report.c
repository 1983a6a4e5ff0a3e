#include <inttypes.h>
#include <unistd.h>

#include "programs/mover-redis/mover.h"

enum { REPORT_INTERVAL_MS = 100 };

void report_line(json_t *fields)
{
	json_dumpf(fields, stdout, JSON_COMPACT);
	putchar('\n');
	fflush(stdout);
	json_decref(fields);
}

// SCAN counts through its table with the bits of the cursor reversed.
static double share_scanned(uint64_t cursor)
{
	double share = 0, place = 0.5;

	for (; cursor; cursor >>= 1) {
		share += place * (double)(cursor & 1);
		place /= 2;
	}
	return share;
}

void report_progress(struct mover *mover, bool is_complete)
{
	mover->reported_ns = clock_now_ns();
	// clang-format off
	report_line(json_pack("{sf sI sI so* so*}",
		"done", is_complete ? 1 : share_scanned(mover->cursor),
		"keys", (json_int_t)mover->keys,
		"bytes", (json_int_t)mover->bytes,
		"cursor", is_complete ? NULL : json_sprintf("%" PRIu64, mover->cursor),
		"differing", is_complete ? json_integer((json_int_t)mover->differing) : NULL));
	// clang-format on
}

void report_and_pace(struct mover *mover)
{
	const uint64_t interval_ns = REPORT_INTERVAL_MS * NS_PER_MS;
	const double rate = mover->bytes_per_second;
	const uint64_t due_ns =
		mover->started_ns +
		(rate > 0 ? (uint64_t)((double)mover->bytes_read / rate * NS_PER_SECOND) : 0);
	uint64_t now_ns = clock_now_ns();

	if (now_ns >
	    due_ns + interval_ns) // time spent waiting on servers is not saved up for a burst
		mover->started_ns += now_ns - due_ns - interval_ns;
	for (;; now_ns = clock_now_ns()) {
		if (now_ns - mover->reported_ns >= interval_ns)
			report_progress(mover, false);
		if (now_ns >= due_ns)
			return;
		usleep(min_u64(due_ns - now_ns, interval_ns) / 1000);
	}
}

// A follower as a member of a fleet: it also keeps a local copy, reports its epochs, and speaks up
// when the store has lost them. ringsided and `ringside follow` each run one.
#pragma once

#include "control/stores/copy.h"
#include "control/stores/reports.h"

struct tracker {
	struct follower follower; // the caller sets its hooks, all three, and zeroes the rest
	struct copy copy;
	struct reporter *reporter;
	json_t *flows; // for an appliance's report; the caller sets it between polls, and frees it
	int hint_fd;
	bool is_resuming;
	bool copy_fails, reports_fail, offers_fail; // each is logged as it starts
	uint64_t offered[MAX_RINGS];                // checksums, by slot
	uint64_t offer_again_ns;
};

// `copy` may be NULL. Close it on failure too.
bool tracker_open(struct tracker *tracker, const char *location, const char *copy, const char *name,
                  const char *program, struct error *error);

// Starts serving what the copy holds.
void tracker_resume(struct tracker *tracker);

// Reads the store once, which may take as long as the store's time-outs.
void tracker_poll(struct tracker *tracker);

// Waits until it is time to poll again. False if `stop_fd` has turned readable.
bool tracker_wait(struct tracker *tracker, int stop_fd);

// False if a thread is stuck on the store, and the process should end without more ado.
bool tracker_close(struct tracker *tracker);

// The inside of the coordinator. steps.c decides, pass.c runs movers, and attend.c keeps in touch
// with the store while they wait.
//
// Whatever returns false here has given up what it was doing, with the reason in `trouble`, and the
// next turn starts from the snapshot again. Nothing that safety rests on survives that, just as
// nothing survives a crash: a barrier is waited out anew, and a verification is done anew.
#pragma once

#include "control/transition/coordinator.h"
#include "control/transition/lease.h"
#include "control/transition/mover.h"
#include "control/transition/progress.h"
#include "control/transition/survey.h"

struct driver {
	const struct coordinator_options *options;
	struct snapshot snapshot;
	struct lease lease;
	char lease_name[PROGRESS_NAME_SIZE];
	uint64_t token; // the lease's, as last seen

	// On clock_now_ns(). Once it has passed, every valid answer is as good as this snapshot's.
	uint64_t barrier_ns;
	// An epoch of ours follows our taking the lease, so no earlier coordinator can publish.
	bool has_published;
	bool paused;

	// ERROR_USAGE and ERROR_REFUSED end the run. ERROR_CONFLICT is news, not a failure.
	struct error trouble;
	json_t *report;
	json_t *work;   // the step's copy cursors or grace time, kept in the store
	json_t *fenced; // the machines that have been given a fence, kept in the store
	uint64_t keys_moved, bytes_moved;
	uint64_t read_ns, renewed_ns, saved_ns, saved_digest;
	struct survey survey;
};

// Waits for the lease, and loads the ring and its progress.
bool driver_take_over(struct driver *driver);

// Renews, re-reads and reports, as each falls due. False if the ground has shifted.
bool driver_attend(struct driver *driver);

// Attends until the time on clock_now_ns().
bool driver_wait(struct driver *driver, uint64_t until_ns);

// Says what is being waited for. NULL is nothing.
void driver_await(struct driver *driver, json_t *what);

// Writes the progress now.
bool driver_save(struct driver *driver);

// Publishes a draft of the snapshot, which it takes over. Unless the draft serves the same answers,
// a new barrier starts.
bool driver_publish(struct driver *driver, struct snapshot *next, bool serves_the_same);

// The member with this number.
const struct node *driver_node(const struct snapshot *snapshot, uint16_t number);

enum pass_kind {
	PASS_CHECK, // only fences, to see that the nodes are there and have their data
	PASS_COPY,
	PASS_VERIFY, // catches up wherever it finds a difference
	PASS_CLEAN_UP,
};

// Does the work of driver->survey under a new token.
bool pass_run(struct driver *driver, enum pass_kind kind);

// Drives a ring's transition, and resyncs nodes that have returned. docs/transitions.md tells how.
#pragma once

#include <jansson.h>
#include <signal.h>

#include "snapshot/store.h"

struct coordinator_options {
	struct store *store;
	const char *ring;
	char *const *mover; // a program and its arguments, ending with NULL
	uint32_t max_tasks;
	double bytes_per_second; // for all tasks together, or 0 for no limit
	uint32_t mover_timeout_ms;
	bool accept_loss; // of ranges whose every good copy is down or gone
	bool stay;        // when there is nothing left to do
	const volatile sig_atomic_t *stop;
	// Shown the report several times a second. docs/transitions.md lists its fields.
	void (*show)(void *context, const json_t *report);
	void *context;
};

// Returns once the ring is settled and no node is resyncing. It outlasts failures of nodes, movers
// and the store. ERROR_REFUSED if another coordinator is alive.
bool coordinator_run(const struct coordinator_options *options, struct error *error);

// Publishes the first step of the way back, as `next`, which is to be freed on failure too.
bool transition_abort(struct store *store, const struct snapshot *current, struct snapshot *next,
                      struct error *error);

// Where each node's probe goes. Host names are resolved in the background and remembered, so a
// resolver that is slow or away holds up no probe and fails no node.
#pragma once

#include <netdb.h>
#include <sys/queue.h>

#include "control/health/judge.h"

struct target {
	char address[MAX_ADDRESS_BYTES + 1]; // first, as the key of the tree
	char host[MAX_ADDRESS_BYTES + 1], port[8];
	struct addrinfo *found; // the last answer, or NULL
	struct finding excuse;  // what to report while there is none
	bool has_failed;        // set by whoever probes it: the name may have moved

	struct gaicb lookup; // ar_name is set while one runs
	bool is_name, is_used;
	uint64_t asked_ns;
	SLIST_ENTRY(target) link;
};

struct targets {
	uint16_t port; // in place of each address's own, or 0. The caller zeroes the rest.
	void *tree;
	SLIST_HEAD(, target) all;
};

// NULL without memory. The target and its answer last until the next targets_refresh().
struct target *targets_find(struct targets *targets, const char *address);

// Takes in the resolver's answers, asks again where that is due, and drops the targets that were
// not looked for since the last call.
void targets_refresh(struct targets *targets);

void targets_free(struct targets *targets);

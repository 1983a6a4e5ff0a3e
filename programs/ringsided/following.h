// The store has a thread of its own, so that a slow one holds up neither HTTP nor a signal.
#pragma once

#include <limits.h>

#include "control/stores/tracker.h"
#include "control/transition/progress.h"
#include "programs/ringsided/daemon.h"
#include "programs/ringsided/handover.h"

enum {
	ADOPTION_BUCKETS = 12, // each twice the one before
	FIRST_ADOPTION_BUCKET_MS = 5,
};

struct ring_progress {
	enum step step;
	uint32_t down, resyncing; // nodes
	uint64_t voided_ns;       // when its validity was last cut short, or it was installed
	struct backlog backlog;
};

struct following {
	struct daemon *daemon;
	struct handover handover;
	pthread_t thread;
	int stop_fd; // -1 without a thread

	// The store's thread uses these, and the event loop only during a handover.
	struct tracker tracker;
	uint64_t backlog_due_ns;

	// The event loop writes these during a handover, so either may read them.
	bool has_polled, copy_fails, reports_fail;
	struct ring_progress rings[MAX_RINGS];
	uint64_t adoptions[ADOPTION_BUCKETS], adoption_ms;
};

struct identity {
	char name[HOST_NAME_MAX + PATH_MAX];
	char copy[PATH_MAX]; // empty for none
};

// Settles --name and --copy, once the ports are known.
void identity_choose(struct identity *identity, const struct daemon *daemon);

void metrics_write_store(const struct daemon *daemon, struct evbuffer *out);

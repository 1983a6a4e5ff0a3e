// Lets one other thread have work done on the event loop, while it waits. So that thread may block
// for as long as it likes, and nothing that the loop uses needs a lock.
#pragma once

#include <event2/event.h>
#include <pthread.h>

#include "engine/error.h"

typedef void handover_fn(void *context);

struct handover {
	struct event *event;
	int fd;               // readable when there is work
	pthread_mutex_t lock; // over the rest
	pthread_cond_t is_done;
	handover_fn *work;
	void *context;
	bool is_open; // until then there is no other thread, and work is simply done
	bool is_shut;
};

bool handover_open(struct handover *handover, struct event_base *events, struct error *error);

// False if it was shut, and the work was not done.
bool handover_call(struct handover *handover, handover_fn *work, void *context);

// Stands in for the event loop before that runs: waits for one piece of work, and does it.
void handover_serve(struct handover *handover, int wait_ms);

void handover_shut(struct handover *handover);

// After the other thread has ended.
void handover_free(struct handover *handover);

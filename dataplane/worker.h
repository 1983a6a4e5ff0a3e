// A worker is a thread that polls its queues: any number of devices' on one core, or one socket.
#pragma once

#include <pthread.h>

#include "dataplane/epochs.h"
#include "dataplane/queue.h"

enum {
	MAX_WORKER_QUEUES = 64,
	// Bucket i of the histogram ends at FIRST_BUCKET_NS << i, and the last has no end.
	TIME_BUCKETS = 14,
	FIRST_BUCKET_NS = 250,
};

struct worker {
	// The control core sets these before the start.
	unsigned index;
	int cpu; // -1 leaves it to the scheduler
	bool spin;
	struct rte_rcu_qsbr *rcu;
	const struct numa_copy *copy;
	struct queue *queues[MAX_WORKER_QUEUES];
	size_t queue_count;

	pthread_t thread;
	bool started;
	atomic_bool stop; // control writes, worker reads

	// The worker writes, metrics read.
	alignas(CACHE_LINE) counter_t polled_at_ns;
	counter_t busy_ns;
	// For a sample of bursts, the time from their arrival until their replies were sent.
	counter_t sampled_ns, samples[TIME_BUCKETS];
};

bool worker_start(struct worker *worker, struct error *error);

// Tell every worker to stop before waiting for any.
void worker_stop(struct worker *worker);
void worker_wait(struct worker *worker);

// The poll loop. It takes no lock and allocates nothing.
#include "dataplane/worker.h"

#include <poll.h>
#include <rte_lcore.h>
#include <stdio.h>
#include <sys/prctl.h>

enum {
	SAMPLE_EVERY = 64, // bursts
	// An idle worker spins this long, then naps for a growing part of the time it has been
	// idle. The longest nap is what a 2,048-entry receive ring holds at four million packets a
	// second.
	SPIN_NS = 200 * 1000,
	LONGEST_NAP_NS = 500 * 1000,
	SOCKET_NAP_MS = 100, // a datagram ends it
};

struct pace {
	uint64_t now_ns, last_burst_ns, bursts;
	bool was_busy;
};

static void record_sample(struct worker *worker, uint64_t ns)
{
	counter_add(&worker->samples[bucket_of(ns, FIRST_BUCKET_NS, TIME_BUCKETS)], 1);
	counter_add(&worker->sampled_ns, ns);
}

static void poll_queue(struct worker *worker, struct queue *queue, struct pace *pace)
{
	const size_t count = queue->receive(queue);
	const uint64_t now_ns = clock_now_ns();

	// One reading of the clock serves for validity and for the busy time of the burst before.
	if (pace->was_busy)
		counter_add(&worker->busy_ns, now_ns - pace->now_ns);
	pace->now_ns = now_ns;
	pace->was_busy = count;
	if (!count)
		return;
	pace->last_burst_ns = now_ns;
	counter_add(&queue->received, count);
	// Pairs with the exchange in epochs_install(). Loaded once per burst, so every key of a
	// request is answered from one epoch.
	queue->answer(queue, count,
	              atomic_load_explicit(&worker->copy->catalog, memory_order_acquire), now_ns);
	if (UNLIKELY(pace->bursts++ % SAMPLE_EVERY == 0))
		record_sample(worker, clock_now_ns() - now_ns);
}

static void rest(struct worker *worker, uint64_t idle_ns)
{
	const int fd = worker->queues[0]->fd;

	if (worker->spin || (fd < 0 && idle_ns < SPIN_NS))
		return;
	rte_rcu_qsbr_thread_offline(worker->rcu, worker->index);
	if (fd >= 0)
		poll(&(struct pollfd){fd, POLLIN, 0}, 1, SOCKET_NAP_MS);
	else
		nanosleep(&(struct timespec){.tv_nsec = min_u64(idle_ns / 8, LONGEST_NAP_NS)},
		          NULL);
	rte_rcu_qsbr_thread_online(worker->rcu, worker->index);
}

static void *run(void *context)
{
	struct worker *worker = context;
	const bool polls_devices = worker->queues[0]->fd < 0;
	struct pace pace = {0};

	prctl(PR_SET_TIMERSLACK, 1000UL); // or each nap is 50 us longer
	if (polls_devices)
		rte_thread_register(); // for a mempool cache; it works without one
	rte_rcu_qsbr_thread_register(worker->rcu, worker->index);
	rte_rcu_qsbr_thread_online(worker->rcu, worker->index);
	while (!atomic_load_explicit(&worker->stop, memory_order_relaxed)) {
		const uint64_t bursts = pace.bursts;

		for (size_t i = 0; i < worker->queue_count; i++)
			poll_queue(worker, worker->queues[i], &pace);
		rte_rcu_qsbr_quiescent(worker->rcu, worker->index);
		atomic_store_explicit(&worker->polled_at_ns, pace.now_ns, memory_order_relaxed);
		if (pace.bursts == bursts)
			rest(worker, pace.now_ns - pace.last_burst_ns);
	}
	rte_rcu_qsbr_thread_offline(worker->rcu, worker->index);
	if (polls_devices)
		rte_thread_unregister();
	return NULL;
}

bool worker_start(struct worker *worker, struct error *error)
{
	pthread_attr_t attributes;
	cpu_set_t cpus;
	char name[16];

	pthread_attr_init(&attributes);
	if (worker->cpu >= 0) {
		CPU_ZERO(&cpus);
		CPU_SET(worker->cpu, &cpus);
		pthread_attr_setaffinity_np(&attributes, sizeof(cpus), &cpus);
	}
	worker->polled_at_ns = clock_now_ns();
	const int problem = pthread_create(&worker->thread, &attributes, run, worker);

	pthread_attr_destroy(&attributes);
	if (problem)
		return fail(error,
		            "cannot start a worker on CPU %d: %s; choose others with --cores",
		            worker->cpu, strerror(problem));
	snprintf(name, sizeof(name), "worker-%u", worker->index % 1000);
	pthread_setname_np(worker->thread, name);
	worker->started = true;
	return true;
}

void worker_stop(struct worker *worker)
{
	worker->stop = true;
}

void worker_wait(struct worker *worker)
{
	if (worker->started)
		pthread_join(worker->thread, NULL);
	worker->started = false;
}

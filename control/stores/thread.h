// Threads that wait on a store.
#pragma once

#include <pthread.h>
#include <signal.h>

#include "engine/error.h"

// The thread takes no signals.
static inline bool thread_start(pthread_t *thread, void *(*run)(void *), void *context,
                                struct error *error)
{
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	const int problem = pthread_create(thread, NULL, run, context);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return !problem || fail(error, "cannot start a thread: %s", strerror(problem));
}

// False if it is still running: nothing interrupts a file system or a resolver that hangs.
static inline bool thread_join_within(pthread_t thread, uint64_t wait_ms)
{
	const uint64_t until_ns = clock_read_ns(CLOCK_REALTIME) + wait_ms * NS_PER_MS;
	const struct timespec until = {until_ns / NS_PER_SECOND, until_ns % NS_PER_SECOND};

	return !pthread_timedjoin_np(thread, NULL, &until);
}

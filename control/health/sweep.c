#include "control/health/sweep.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "control/health/targets.h"

enum {
	MAX_AT_ONCE = 8192,
	SPARE_DESCRIPTORS = 64, // for the store and the resolver
	// Timeouts count ticks of the loop, not the clock. Time in which the prober was paused or
	// waiting for its store is then one tick, and is not held against any node.
	TICKS_PER_TIMEOUT = 10,
};

struct probe {
	struct sweep *sweep;
	struct target *target;
	struct finding *finding;
	const struct addrinfo *address; // the one of the target's that is being tried
	struct event *event;            // NULL unless it has a socket
	unsigned ticks, received;
	char reply[HTTP_REPLY_BYTES + 1];
	SLIST_ENTRY(probe) in_waiting;
	LIST_ENTRY(probe) in_running;
};

struct sweep {
	struct event_base *events;
	struct sweep_settings settings;
	struct targets targets;
	struct event *ticker;
	SLIST_HEAD(, probe) waiting;
	LIST_HEAD(, probe) running;
	unsigned running_count, max_running;
};

static void hang_up(struct probe *probe)
{
	const int fd = event_get_fd(probe->event);

	event_free(probe->event);
	close(fd);
	probe->event = NULL;
	LIST_REMOVE(probe, in_running);
	probe->sweep->running_count--;
}

// A node passes if any of its addresses does, and fails if none does and any fails.
static void finish(struct probe *probe, enum outcome outcome, const char *problem)
{
	struct finding *finding = probe->finding;

	if (probe->event)
		hang_up(probe);
	if (outcome != OUTCOME_UNKNOWN || finding->outcome == OUTCOME_UNKNOWN) {
		finding->outcome = outcome;
		snprintf(finding->problem, PROBLEM_SIZE, "%s", problem);
	}
	if (outcome != OUTCOME_PASSED && probe->address->ai_next) {
		probe->address = probe->address->ai_next;
		SLIST_INSERT_HEAD(&probe->sweep->waiting, probe, in_waiting);
		return;
	}
	probe->target->has_failed |= outcome != OUTCOME_PASSED;
	free(probe);
}

static void finish_with_errno(struct probe *probe, int number)
{
	const bool is_ours = number == ENOBUFS || number == ENOMEM || number == ENETDOWN;

	finish(probe, is_ours ? OUTCOME_UNKNOWN : OUTCOME_FAILED, strerror(number));
}

static void judge_reply(struct probe *probe)
{
	const struct finding finding = http_judge(&probe->sweep->settings.http, probe->reply);

	finish(probe, finding.outcome, finding.problem);
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
	struct probe *probe = context;
	struct sweep *sweep = probe->sweep;
	const ssize_t size =
		recv(fd, probe->reply + probe->received, HTTP_REPLY_BYTES - probe->received, 0);

	(void)what;
	if (size < 0 && errno != EAGAIN)
		finish_with_errno(probe, errno);
	else if (!size)
		finish(probe, OUTCOME_FAILED, "closed without an HTTP status");
	else if (size > 0 && (probe->received += size) == HTTP_REPLY_BYTES)
		judge_reply(probe);
	sweep_start(sweep);
}

static void send_request(struct probe *probe, int fd)
{
	char request[HTTP_REQUEST_SIZE];
	const int size = http_format_request(request, &probe->sweep->settings.http,
	                                     probe->target->host, probe->target->port);
	const ssize_t sent = send(fd, request, size, MSG_NOSIGNAL);

	if (sent != size) // a new socket has room for it, unless memory is short
		finish_with_errno(probe, sent < 0 && errno != EAGAIN ? errno : ENOBUFS);
	else if (event_assign(probe->event, probe->sweep->events, fd, EV_READ | EV_PERSIST,
	                      on_readable, probe) ||
	         event_add(probe->event, NULL))
		finish_with_errno(probe, ENOMEM);
}

static void on_connected(evutil_socket_t fd, short what, void *context)
{
	struct probe *probe = context;
	struct sweep *sweep = probe->sweep;
	int problem = 0;

	(void)what;
	getsockopt(fd, SOL_SOCKET, SO_ERROR, &problem, &(socklen_t){sizeof(problem)});
	if (problem)
		finish_with_errno(probe, problem);
	else if (sweep->settings.http.path)
		send_request(probe, fd);
	else
		finish(probe, OUTCOME_PASSED, "");
	sweep_start(sweep);
}

// False if it has to wait for another probe's descriptor.
static bool launch_next(struct sweep *sweep)
{
	struct probe *probe = SLIST_FIRST(&sweep->waiting);
	const struct addrinfo *to = probe->address;
	const int fd = socket(to->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0 && (errno == EMFILE || errno == ENFILE) && sweep->running_count)
		return false;
	SLIST_REMOVE_HEAD(&sweep->waiting, in_waiting);
	if (fd >= 0 && (!connect(fd, to->ai_addr, to->ai_addrlen) || errno == EINPROGRESS))
		probe->event = event_new(sweep->events, fd, EV_WRITE, on_connected, probe);
	if (!probe->event) {
		// Refused before a packet has left, as for want of a route or a port.
		finish(probe, errno == ECONNREFUSED ? OUTCOME_FAILED : OUTCOME_UNKNOWN,
		       strerror(errno));
		if (fd >= 0)
			close(fd);
		return true;
	}
	probe->ticks = probe->received = 0;
	LIST_INSERT_HEAD(&sweep->running, probe, in_running);
	sweep->running_count++;
	if (event_add(probe->event, NULL))
		finish_with_errno(probe, ENOMEM);
	return true;
}

void sweep_start(struct sweep *sweep)
{
	const uint64_t tick_us = sweep->settings.timeout_ms * UINT64_C(1000) / TICKS_PER_TIMEOUT;
	const struct timeval tick = {(time_t)(tick_us / 1000000), (long)(tick_us % 1000000)};

	while (!SLIST_EMPTY(&sweep->waiting) && sweep->running_count < sweep->max_running &&
	       launch_next(sweep))
		continue;
	if (sweep->running_count && !evtimer_pending(sweep->ticker, NULL)) {
		event_base_update_cache_time(sweep->events);
		evtimer_add(sweep->ticker, &tick);
	}
}

static void on_tick(evutil_socket_t fd, short what, void *context)
{
	struct sweep *sweep = context;

	(void)fd, (void)what;
	for (struct probe *probe = LIST_FIRST(&sweep->running), *next; probe; probe = next) {
		next = LIST_NEXT(probe, in_running);
		if (probe->ticks++ == TICKS_PER_TIMEOUT)
			finish(probe, OUTCOME_FAILED, "no answer in time");
	}
	sweep_start(sweep);
}

void sweep_add(struct sweep *sweep, const char *address, struct finding *finding)
{
	struct target *target = targets_find(&sweep->targets, address);

	if (target && !target->found) {
		*finding = target->excuse;
		return;
	}
	struct probe *probe = target ? malloc(sizeof(*probe)) : NULL;

	if (!probe) {
		*finding = (struct finding){OUTCOME_UNKNOWN, "out of memory"};
		return;
	}
	*finding = (struct finding){0};
	*probe = (struct probe){
		.sweep = sweep, .target = target, .finding = finding, .address = target->found};
	SLIST_INSERT_HEAD(&sweep->waiting, probe, in_waiting);
}

bool sweep_is_idle(const struct sweep *sweep)
{
	return !sweep->running_count && SLIST_EMPTY(&sweep->waiting);
}

void sweep_refresh_names(struct sweep *sweep)
{
	targets_refresh(&sweep->targets);
}

static unsigned claim_descriptors(void)
{
	struct rlimit limit;

	getrlimit(RLIMIT_NOFILE, &limit);
	if (!setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}))
		limit.rlim_cur = limit.rlim_max;
	return min_u64(limit.rlim_cur - min_u64(SPARE_DESCRIPTORS, limit.rlim_cur * 3 / 4),
	               MAX_AT_ONCE);
}

struct sweep *sweep_open(struct event_base *events, const struct sweep_settings *settings,
                         struct error *error)
{
	struct sweep *sweep = calloc(1, sizeof(*sweep));

	if (!sweep || !(sweep->ticker = evtimer_new(events, on_tick, sweep))) {
		free(sweep);
		fail_memory(error);
		return NULL;
	}
	sweep->events = events;
	sweep->settings = *settings;
	sweep->targets.port = settings->port;
	sweep->max_running = claim_descriptors();
	return sweep;
}

void sweep_close(struct sweep *sweep)
{
	if (!sweep)
		return;
	for (struct probe *probe = LIST_FIRST(&sweep->running), *next; probe; probe = next) {
		next = LIST_NEXT(probe, in_running);
		hang_up(probe);
		free(probe);
	}
	for (struct probe *probe; (probe = SLIST_FIRST(&sweep->waiting)); free(probe))
		SLIST_REMOVE_HEAD(&sweep->waiting, in_waiting);
	targets_free(&sweep->targets);
	event_free(sweep->ticker);
	free(sweep);
}

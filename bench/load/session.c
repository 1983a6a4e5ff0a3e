// The generator's loop. At a set rate it is open: a request's latency counts from when it was due,
// so a stall on either side shows in every request that it held up.
#include <rte_bitops.h>
#include <rte_common.h>
#include <signal.h>
#include <stdlib.h>

#include "bench/load/load.h"

enum { MAX_FLIGHTS = 1 << 20 };

static volatile sig_atomic_t interrupted;

static void interrupt(int signal)
{
	interrupted = signal;
}

void session_catch_signals(void)
{
	signal(SIGINT, interrupt);
	signal(SIGTERM, interrupt);
}

bool session_was_interrupted(void)
{
	return interrupted;
}

struct flight {
	uint64_t start_ns; // when it was due; 0 once it is settled
	uint64_t sent_ns;
	const struct request *request;
};

struct run {
	struct session *session;
	struct result *result;
	uint64_t start_ns, now_ns, idle_ns, window;
	double ns_per_packet; // 0 without a set rate

	struct flight *flights; // request n is at n & flight_mask
	uint64_t flight_mask, oldest, outstanding;
	uint32_t first_id;
	size_t next_request;
	uint64_t until_checks; // replies; the last BURST of them are checked

	uint64_t shown_ns, shown_lookups;
	struct histogram recent;
};

static size_t offer(struct run *run)
{
	struct session *session = run->session;
	struct result *result = run->result;
	const struct workload *workload = &session->workload;
	const struct request *requests = workload->requests + run->next_request;
	uint64_t count = run->window - run->outstanding;

	if (run->ns_per_packet) {
		result->due =
			(uint64_t)((double)(run->now_ns - run->start_ns) / run->ns_per_packet) + 1;
		count = result->due - result->sent;
	} else if (count < BURST && run->window >= 2 * BURST) {
		return 0; // whole bursts cost both ends the least
	}
	count = min_u64(min_u64(count, BURST), workload->request_count - run->next_request);
	count = min_u64(count, run->flight_mask + 1 - (result->sent - run->oldest));
	if (!count)
		return 0;
	session->header.id = run->first_id + result->sent;
	const size_t sent = session->link->send(session->link, &session->header, requests, count);

	for (size_t i = 0; i < sent; i++, result->sent++) {
		const uint64_t due_ns =
			run->start_ns + (uint64_t)((double)result->sent * run->ns_per_packet);

		run->flights[result->sent & run->flight_mask] = (struct flight){
			run->ns_per_packet ? due_ns : run->now_ns, run->now_ns, &requests[i]};
		result->request_bytes += WIRE_HEADER_SIZE + requests[i].body_size;
	}
	result->link_stalls += sent < count;
	run->outstanding += sent;
	run->next_request = (run->next_request + sent) % workload->request_count;
	return sent;
}

// The request that the datagram answers, now settled, or NULL.
static const struct request *settle(struct run *run, const struct datagram *datagram)
{
	const bool is_echo = run->session->settings->echo;

	if (is_echo ? datagram->size < offsetof(struct wire_reply, epoch)
	            : !wire_read_reply(datagram->bytes, datagram->size))
		return NULL;
	const uint32_t id = ((const struct wire_reply *)datagram->bytes)->id;
	const uint64_t number = run->oldest + (uint32_t)(id - run->first_id - run->oldest);
	struct flight *flight = &run->flights[number & run->flight_mask];

	if (number >= run->result->sent || !flight->start_ns)
		return NULL;
	histogram_add(&run->recent, run->now_ns - min_u64(flight->start_ns, run->now_ns));
	flight->start_ns = 0;
	run->outstanding--;
	return flight->request;
}

static bool take_reply(struct run *run, const struct datagram *datagram, struct error *error)
{
	const struct wire_reply *reply = (const struct wire_reply *)datagram->bytes;
	const struct request *request = settle(run, datagram);
	struct session *session = run->session;
	struct result *result = run->result;

	if (UNLIKELY(!request)) {
		result->stray++;
		return true;
	}
	if (UNLIKELY(reply->status) && !session->settings->echo) {
		result->refused++;
		result->last_refusal = reply->status;
		return true;
	}
	result->answered++;
	result->lookups += session->settings->echo ? request->key_count : reply->count;
	result->reply_bytes += datagram->size;
	if (!session->settings->echo && UNLIKELY(reply->epoch > result->last_epoch)) {
		result->first_epoch = result->epochs_seen++ ? result->first_epoch : reply->epoch;
		result->last_epoch = session->header.epoch = reply->epoch;
	}
	// In runs, as a lone check finds neither its key nor its table in the cache.
	if (!session->checker || run->until_checks-- > BURST)
		return true;
	if (!run->until_checks)
		run->until_checks = BURST * min_u64(session->settings->check_every, UINT32_MAX);
	result->checked += reply->count;
	if (UNLIKELY(reply->count > request->key_count)) {
		result->wrong += reply->count;
		return true;
	}
	return checker_check(session->checker, datagram,
	                     session->workload.keys + request->first_key, &result->wrong, error);
}

// Passes over settled requests. Those past the time-out are lost, but only once the link has been
// drained: a reply that waited while this process was not running did arrive.
static void retire(struct run *run, bool link_is_drained)
{
	const uint64_t timeout_ns = run->session->settings->timeout_ms * NS_PER_MS;

	for (; run->oldest < run->result->sent; run->oldest++) {
		struct flight *flight = &run->flights[run->oldest & run->flight_mask];

		if (!flight->start_ns)
			continue;
		if (!link_is_drained || flight->sent_ns + timeout_ns > run->now_ns)
			break;
		run->result->lost++;
		run->outstanding--;
	}
}

static void end_interval(struct run *run, bool show)
{
	struct histogram *all = &run->result->latency;

	if (show)
		report_progress(run->result, (double)(run->now_ns - run->start_ns) / NS_PER_SECOND,
		                (run->result->lookups - run->shown_lookups) * 1e9 /
		                        (run->now_ns - run->shown_ns),
		                &run->recent, run->session->checker);
	for (size_t i = 0; i < COUNT_OF(all->buckets); i++)
		all->buckets[i] += run->recent.buckets[i];
	all->count += run->recent.count;
	all->max_ns = max_u64(all->max_ns, run->recent.max_ns);
	memset(&run->recent, 0, sizeof(run->recent));
	run->shown_ns = run->now_ns;
	run->shown_lookups = run->result->lookups;
}

static bool turn(struct run *run, bool sending, struct error *error)
{
	const struct load_settings *settings = run->session->settings;
	struct link *link = run->session->link;
	struct datagram datagrams[BURST];
	const uint64_t before_ns = run->now_ns;
	const size_t sent = sending ? offer(run) : 0, received = link->receive(link, datagrams);

	run->now_ns = clock_now_ns();
	if (sending && !sent && !received)
		run->idle_ns += run->now_ns - before_ns;
	for (size_t i = 0; i < received; i++)
		if (!take_reply(run, &datagrams[i], error))
			return false;
	retire(run, received < BURST);
	if (run->now_ns - run->shown_ns >= NS_PER_SECOND)
		end_interval(run, !settings->quiet && !settings->sweep);
	return true;
}

bool session_run(struct session *session, double rate, struct result *result, struct error *error)
{
	const struct load_settings *settings = session->settings;
	struct run run = {
		.session = session,
		.result = result,
		.window = settings->window ? settings->window : session->link->default_window,
		.ns_per_packet = rate ? 1e9 / rate : 0,
		.flights = calloc(MAX_FLIGHTS, sizeof(struct flight)),
		.first_id =
			session->header.id + MAX_FLIGHTS, // clear of an earlier run's late replies
		.until_checks = BURST,
	};
	bool ok = run.flights || fail_memory(error);

	// No more slots than can be needed, so that they stay in the cache.
	run.flight_mask = rte_align64pow2(min_u64(rate ? BURST + rate * settings->timeout_ms / 500
	                                               : 16 * run.window,
	                                          MAX_FLIGHTS)) -
	                  1;
	*result = (struct result){.rate = rate};
	run.start_ns = run.now_ns = run.shown_ns = clock_now_ns();
	while (ok && !interrupted && run.now_ns - run.start_ns < settings->duration_ms * NS_PER_MS)
		ok = turn(&run, true, error);
	result->seconds = (double)max_u64(1, run.now_ns - run.start_ns) / NS_PER_SECOND;
	result->idle_share = (double)run.idle_ns / NS_PER_SECOND / result->seconds;
	while (ok && run.outstanding)
		ok = turn(&run, false, error);
	end_interval(&run, false);
	free(run.flights);
	return ok;
}

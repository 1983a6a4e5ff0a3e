#include <inttypes.h>

#include "bench/load/load.h"

enum { SWEEP_STEPS = 7 }; // finds the rate to within 1% of the maximum

#define FIELD(name) offsetof(struct load_settings, name)

// clang-format off
static const struct option_spec options[] = {
	{"server", "ADDR:PORT", "the server; over a socket unless a DPDK link is given", option_text, FIELD(server)},
	{"vhost", "PATH", "DPDK link: the socket of `ringsided --vhost`", option_text, FIELD(vhost)},
	{"device", "NAME", "DPDK link: a PCI address, or a device that EAL arguments make", option_text, FIELD(device)},
	{"address", "IP/LEN", "  this end's address", option_text, FIELD(address)},
	{"gateway", "IP", "  the router to a server on another subnet", option_text, FIELD(gateway)},
	{"vlan", "N", "  tag the frames", option_count, FIELD(vlan)},
	{"mtu", "N", "bounds a request's size (1500)", option_count, FIELD(mtu)},
	{"flows", "N", "source ports (1 over a socket, 1024 over DPDK)", option_count, FIELD(flows)},
	{"ring", "NAME", "which ring, if the server has several", option_text, FIELD(ring)},
	{"store", "STORE", "check replies against this store's snapshots", option_text, FIELD(store)},
	{"check-every", "N", "check one reply in N (1)", option_count, FIELD(check_every)},
	{"rate", "N", "packets a second, open loop (as many as are answered)", option_real, FIELD(rate)},
	{"window", "N", "without --rate, packets in flight", option_count, FIELD(window)},
	{"sweep", NULL, "search for the highest rate without loss", option_switch, FIELD(sweep)},
	{"duration", "TIME", "of the run, or of each step of a sweep (5s)", option_duration, FIELD(duration_ms)},
	{"timeout", "TIME", "after which a request is lost (250ms)", option_duration, FIELD(timeout_ms)},
	{"batch", "N", "keys in a packet, as far as they fit (1)", option_count, FIELD(batch)},
	{"distinct", "N", "how many random keys (1048576)", option_count, FIELD(distinct)},
	{"key-size", "N[-M]", "their bytes (16)", option_text, FIELD(key_size)},
	{"seed", "N", "for the keys and their order (1)", option_count, FIELD(seed)},
	{"keys", "FILE", "replay these, one a line, in place of random keys", option_text, FIELD(keys_file)},
	{"hex", NULL, "  they are written in hex", option_switch, FIELD(hex)},
	{"zipf", "EXPONENT", "draw keys by Zipf's law (uniformly)", option_real, FIELD(zipf)},
	{"full", NULL, "ask for full replies", option_switch, FIELD(full)},
	{"echo", NULL, "the server is a baseline that sends requests back", option_switch, FIELD(echo)},
	{"bare", NULL, "  64-byte frames for a service, forwarded back over DPDK", option_switch, FIELD(bare)},
	{"json", NULL, "describe the run in JSON", option_switch, FIELD(json)},
	{"quiet", NULL, "show no progress", option_switch, FIELD(quiet)},
	{0},
};
// clang-format on

static bool check_settings(const struct load_settings *s, struct error *error)
{
	const char *problem = NULL;

	if (!s->server)
		problem = "--server is missing; see --help";
	else if (s->eal.before_dashes || (s->eal.count && !s->vhost && !s->device))
		problem = "only EAL arguments follow the options, after --, and with --vhost or "
			  "--device";
	else if ((s->vhost && s->device) || (s->sweep && s->rate) || (s->echo && s->store))
		problem = "give only one of --vhost and --device, --sweep and --rate, or --echo "
			  "and --store";
	else if (s->bare && (!s->echo || !(s->vhost || s->device)))
		problem = "--bare needs --echo and a DPDK link";
	else if (s->mtu < 1280 || s->mtu > 9000)
		problem = "--mtu is outside the limits of 1280 to 9000";
	else if (s->batch > WIRE_MAX_ROWS || s->window > 65536 || s->rate > 1e9)
		problem = "--batch has a limit of 1024, --window of 65536 and --rate of 1e9";
	else if (!s->duration_ms || !s->timeout_ms)
		problem = "--duration and --timeout must be above zero";
	return !problem || fail_as(error, ERROR_USAGE, "%s", problem);
}

// A wrong answer at any step is added to the first's, so that it cannot go unseen.
static bool sweep(struct session *session, struct result *first, struct result *best,
                  struct error *error)
{
	double low = 0, high = 1.25 * (double)first->answered / first->seconds;

	for (int step = 0; step < SWEEP_STEPS && high > 0 && !session_was_interrupted(); step++) {
		const double rate = (low + high) / 2;
		struct result trial;

		if (!session_run(session, rate, &trial, error))
			return false;
		const bool kept_up = (double)trial.sent >= 0.99 * (double)trial.due;

		first->wrong += trial.wrong;
		if (!session->settings->quiet)
			fprintf(stderr, "%10.0f packets/s: %" PRIu64 " lost%s\n", rate, trial.lost,
			        kept_up ? "" : ", and the rate was not reached");
		if (trial.lost || !kept_up) {
			high = rate;
		} else {
			low = rate;
			*best = trial;
		}
	}
	return true;
}

static bool measure(struct session *session, struct error *error)
{
	const struct load_settings *settings = session->settings;
	struct result result, zero_loss = {0};
	size_t room;

	if (!workload_make_keys(&session->workload, settings, error))
		return false;
	session->link = (settings->vhost || settings->device ? link_open_dpdk
	                                                     : link_open_socket)(settings, error);
	if (!session->link || !session_greet(session, &room, error) ||
	    !workload_pack(&session->workload, settings, session->link->max_datagram, room, error))
		return false;
	if (settings->store &&
	    !(session->checker = checker_open(settings->store, session->ring, error)))
		return false;
	if (!session_run(session, settings->rate, &result, error) ||
	    (settings->sweep && !sweep(session, &result, &zero_loss, error)))
		return false;
	report_result(session, &result, settings->sweep ? &zero_loss : NULL);
	if (result.wrong)
		return fail(error, "%" PRIu64 " answers were wrong", result.wrong);
	if (result.refused)
		return fail(error, "%" PRIu64 " requests were refused, the last with %s",
		            result.refused, wire_status_name(result.last_refusal));
	return result.answered || fail(error, "no request was answered");
}

int main(int argc, char **argv)
{
	struct load_settings settings = {
		.mtu = 1500,
		.check_every = 1,
		.duration_ms = 5000,
		.timeout_ms = 250,
		.batch = 1,
		.distinct = 1 << 20,
		.seed = 1,
		.key_size = "16",
	};
	struct session session = {.settings = &settings};
	struct error error;
	bool ok = options_parse(options, &settings, argc, argv, &settings.eal, &error);

	if (ok && settings.eal.help) {
		puts("usage: ringside-load --server ADDR:PORT [OPTION...] [-- EAL ARGUMENT...]\n"
		     "Offers lookups to a server, times the replies, and checks them.\n");
		options_print_help(stdout, options);
		return 0;
	}
	session_catch_signals();
	ok = ok && check_settings(&settings, &error) && measure(&session, &error);
	fflush(stdout);
	checker_close(session.checker);
	if (session.link)
		session.link->close(session.link);
	workload_free(&session.workload);
	if (ok)
		return 0;
	fprintf(stderr, "ringside-load: %s\n", error.text);
	return error_exit_status(&error);
}

#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "bench/load/load.h"

double histogram_us(const struct histogram *histogram, double fraction)
{
	const uint64_t rank = (uint64_t)ceil(fraction * (double)histogram->count);
	uint64_t seen = 0;
	size_t i = 0;

	while (i + 1 < COUNT_OF(histogram->buckets) && (seen += histogram->buckets[i]) < rank)
		i++;
	const unsigned shift = i < 64 ? 0 : i / 32 - 1;

	return (double)min_u64(((i - shift * 32 + 1) << shift) - 1, histogram->max_ns) / 1e3;
}

// A generator that is ahead of its server waits: for its next turn, for replies, or for the link.
bool result_generator_was_limit(const struct result *result)
{
	const bool fell_behind = !result->rate || (double)result->sent < 0.99 * (double)result->due;

	return fell_behind && result->idle_share < 0.05 && !result->link_stalls;
}

static const char *scaled(char text[16], double value)
{
	const int step = value >= 1e6 ? 2 : value >= 1e3;

	snprintf(text, 16, "%.*f%s", step ? 2 : 0, value / pow(1e3, step),
	         (const char *[]){"", "k", "M"}[step]);
	return text;
}

void report_progress(const struct result *now, double seconds, double lookups_per_s,
                     const struct histogram *latency, bool is_checked)
{
	char rate[16], wrong[32] = "unchecked";

	if (is_checked)
		snprintf(wrong, sizeof(wrong), "%" PRIu64, now->wrong);
	fprintf(stderr,
	        "%3.0f s  %8s lookups/s  p50 %6.1f us  p99 %7.1f us  epoch %" PRIu64
	        "  lost %" PRIu64 "  wrong %s\n",
	        seconds, scaled(rate, lookups_per_s), histogram_us(latency, 0.5),
	        histogram_us(latency, 0.99), now->last_epoch, now->lost, wrong);
}

static double per(uint64_t amount, double unit)
{
	return unit ? (double)amount / unit : 0;
}

static json_t *describe_result(const struct result *r)
{
	// clang-format off
	return json_pack("{sf so sf sf sI sI sI sI sI sI sI sI sI sI sI sf sf s{sf sf sf sf sf} sf sb}",
		"seconds", r->seconds,
		"offered_packets_per_second", r->rate ? json_real(r->rate) : json_null(),
		"packets_per_second", per(r->answered, r->seconds),
		"lookups_per_second", per(r->lookups, r->seconds),
		"sent", (json_int_t)r->sent,
		"answered", (json_int_t)r->answered,
		"refused", (json_int_t)r->refused,
		"lost", (json_int_t)r->lost,
		"stray", (json_int_t)r->stray,
		"lookups", (json_int_t)r->lookups,
		"checked", (json_int_t)r->checked,
		"wrong", (json_int_t)r->wrong,
		"first_epoch", (json_int_t)r->first_epoch,
		"last_epoch", (json_int_t)r->last_epoch,
		"epochs_seen", (json_int_t)r->epochs_seen,
		"request_bytes", per(r->request_bytes, (double)r->sent),
		"reply_bytes", per(r->reply_bytes, (double)r->answered),
		"latency_us",
			"p50", histogram_us(&r->latency, 0.5),
			"p90", histogram_us(&r->latency, 0.9),
			"p99", histogram_us(&r->latency, 0.99),
			"p99.9", histogram_us(&r->latency, 0.999),
			"max", histogram_us(&r->latency, 1),
		"generator_idle", r->idle_share,
		"generator_was_limit", result_generator_was_limit(r));
	// clang-format on
}

static json_t *describe_run(const struct session *session)
{
	const struct load_settings *s = session->settings;
	const struct link *link = session->link;
	struct utsname host = {0};

	uname(&host);
	// clang-format off
	return json_pack("{ss s{ss ss sI} s{ss ss sI sI sb sb} s{so? ss so? sf sI sI sI ss sI}}",
		"version", RINGSIDE_VERSION,
		"host",
			"kernel", host.release,
			"machine", host.machine,
			"cpus", (json_int_t)sysconf(_SC_NPROCESSORS_ONLN),
		"link",
			"kind", link->kind,
			"server", s->server,
			"flows", (json_int_t)link->flows,
			"window", (json_int_t)(s->window ? s->window : link->default_window),
			"hugepages", link->on_hugepages,
			"echo", s->echo,
		"workload",
			"ring", json_string(session->ring),
			"keys", s->keys_file ? "file" : "random",
			"key_size", s->keys_file ? NULL : json_string(s->key_size),
			"zipf", s->zipf,
			"distinct", (json_int_t)session->workload.distinct_keys,
			"seed", (json_int_t)s->seed,
			"keys_per_packet", (json_int_t)s->batch,
			"replies", s->full ? "full" : "compact",
			"check_every", (json_int_t)(session->checker ? s->check_every : 0));
	// clang-format on
}

static void print_text(const struct session *session, const struct result *r)
{
	char lookups[16], packets[16];

	printf("%s lookups/s in %s packets/s over %s, for %.1f s\n",
	       scaled(lookups, per(r->lookups, r->seconds)),
	       scaled(packets, per(r->answered, r->seconds)), session->link->kind, r->seconds);
	printf("latency  p50 %.1f us, p90 %.1f us, p99 %.1f us, p99.9 %.1f us, max %.1f us\n",
	       histogram_us(&r->latency, 0.5), histogram_us(&r->latency, 0.9),
	       histogram_us(&r->latency, 0.99), histogram_us(&r->latency, 0.999),
	       histogram_us(&r->latency, 1));
	printf("packets  %" PRIu64 " sent, %" PRIu64 " lost, %" PRIu64 " refused\n", r->sent,
	       r->lost, r->refused);
	if (session->checker)
		printf("answers  %" PRIu64 " checked, %" PRIu64 " wrong, from epochs %" PRIu64
		       " to %" PRIu64 "\n",
		       r->checked, r->wrong, r->first_epoch, r->last_epoch);
	else if (!session->settings->echo)
		puts("answers  not checked; --store would check them");
	if (result_generator_was_limit(r))
		puts("The generator was the limit: the server can go faster than this.");
}

void report_result(const struct session *session, const struct result *result,
                   const struct result *zero_loss)
{
	char rate[16];

	if (session->settings->json) {
		json_t *run = describe_run(session);

		json_object_update_new(run, describe_result(result));
		if (zero_loss)
			json_object_set_new(run, "zero_loss",
			                    zero_loss->sent ? describe_result(zero_loss)
			                                    : json_null());
		json_dumpf(run, stdout, JSON_REAL_PRECISION(7));
		putchar('\n');
		json_decref(run);
		return;
	}
	print_text(session, result);
	if (zero_loss && zero_loss->sent) {
		printf("\nThe highest rate without loss is %s packets/s:\n",
		       scaled(rate, zero_loss->rate));
		print_text(session, zero_loss);
	} else if (zero_loss) {
		puts("\nEvery rate that was tried lost packets.");
	}
}

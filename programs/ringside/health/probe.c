// `probe`: its options and its log.
#include <signal.h>
#include <stdlib.h>

#include "control/health/prober.h"
#include "programs/ringside/command.h"
#include "programs/ringside/output.h"
#include "snapshot/config/text.h"

enum {
	MIN_PERIOD_MS = 10,
	MIN_TERM_MS = 100,
	MAX_STREAK = 1000,
	DEFAULT_INTERVAL_MS = 1000,
	DEFAULT_TIMEOUT_MS = 2000, // outlasts the retransmission of one lost SYN
	DEFAULT_TERM_MS = 6000,
	DEFAULT_DAMPING_MS = 10000,
	DEFAULT_FALL = 3,
	DEFAULT_RISE = 2,
};

struct probe_arguments {
	struct arguments common;
	struct prober_settings settings; // zero where no option was given
};

static bool set_duration(void *field, const char *text, uint32_t min_ms, struct error *error)
{
	return text_to_duration(text, field, error) &&
	       (*(uint32_t *)field >= min_ms ||
	        fail(error, "\"%s\" is below the limit of %ums", text, min_ms));
}

static bool set_period(void *field, const char *text, struct error *error)
{
	return set_duration(field, text, MIN_PERIOD_MS, error);
}

static bool set_term(void *field, const char *text, struct error *error)
{
	return set_duration(field, text, MIN_TERM_MS, error);
}

static bool set_streak(void *field, const char *text, struct error *error)
{
	return text_to_u32(text, 1, MAX_STREAK, field, error);
}

static bool set_port(void *field, const char *text, struct error *error)
{
	return text_to_u16(text, 1, UINT16_MAX, field, error);
}

static bool set_path(void *field, const char *text, struct error *error)
{
	size_t length = 0;

	while (text[length] > ' ' && text[length] <= '~')
		length++;
	*(const char **)field = text;
	if (*text != '/' || text[length])
		return fail(error,
		            "\"%.80s\" is not a path such as /healthz, in ASCII with no spaces",
		            text);
	return length <= MAX_PATH_BYTES ||
	       fail(error, "is longer than the limit of %d bytes", MAX_PATH_BYTES);
}

static bool set_statuses(void *field, const char *text, struct error *error)
{
	char *end;
	const unsigned long lowest = strtoul(text, &end, 10);
	const unsigned long highest = *end == '-' ? strtoul(end + 1, &end, 10) : lowest;

	*(struct status_range *)field = (struct status_range){lowest, highest};
	return (!*end && lowest >= 200 && lowest <= highest && highest <= 599) ||
	       fail(error, "\"%.40s\" is not a status such as 204, or a range such as 200-399",
	            text);
}

static bool set_percentage(void *field, const char *text, struct error *error)
{
	char *end;
	const double percent = strtod(text, &end);

	*(double *)field = percent / 100;
	return (!strcmp(end, "%") && percent > 0 && percent <= 100) ||
	       fail(error, "\"%.40s\" is not a percentage above zero, such as 25%%", text);
}

static void report_text(const struct warden_settings *settings, json_t *event)
{
	(void)settings;
	fputs("ringside: ", stderr);
	if (json_at(event, "ring"))
		fprintf(stderr, "ring %s, epoch %.0f: ", json_text_at(event, "ring"),
		        json_number_at(event, "epoch"));
	fprintf(stderr, "%s\n", json_text_at(event, "message"));
}

static void report_json(const struct warden_settings *settings, json_t *event)
{
	(void)settings;
	json_object_set_new(event, "time", json_utc(clock_wall_ms()));
	output_json(event);
	fflush(stdout);
}

static void default_to(uint32_t *setting, uint32_t value)
{
	if (!*setting)
		*setting = value;
}

static bool run(const struct arguments *arguments, struct error *error)
{
	struct prober_settings settings = ((const struct probe_arguments *)arguments)->settings;
	struct policy *policy = &settings.warden.policy;

	if (settings.sweep.http.expected.lowest && !settings.sweep.http.path)
		return fail_as(error, ERROR_USAGE, "--expect needs --http");
	default_to(&settings.sweep.http.expected.lowest, 200);
	default_to(&settings.sweep.http.expected.highest, 299);
	default_to(&settings.sweep.timeout_ms, DEFAULT_TIMEOUT_MS);
	default_to(&settings.interval_ms, DEFAULT_INTERVAL_MS);
	default_to(&settings.warden.term_ms, DEFAULT_TERM_MS);
	default_to(&policy->damping.fall, DEFAULT_FALL);
	default_to(&policy->damping.rise, DEFAULT_RISE);
	default_to(&policy->damping.wait_ms, DEFAULT_DAMPING_MS);
	if (policy->max_down == 0)
		policy->max_down = DEFAULT_MAX_DOWN;
	settings.only_ring = arguments->ring;
	settings.warden.report = arguments->json ? report_json : report_text;
	signal(SIGPIPE, SIG_IGN); // a log that nobody reads is no reason to stop
	struct store *store = source_open_store(arguments, error);
	const bool ok = store && prober_run(store, &settings, error);

	store_close(store);
	return ok;
}

// clang-format off
#define SETTING(name, value_name, setter, field, help) \
	{name, value_name, help, setter, offsetof(struct probe_arguments, settings.field)}

static const struct option_spec options[] = {
	STORE_OPTION,
	OPTION("ring", "NAME", option_text, ring, "only this ring, not all"),
	SETTING("http", "PATH", set_path, sweep.http.path, "GET this path; without it, only connect"),
	SETTING("expect", "STATUS", set_statuses, sweep.http.expected, "the statuses that pass (200-299)"),
	SETTING("port", "PORT", set_port, sweep.port, "probe this port, not that of the address"),
	SETTING("interval", "TIME", set_period, interval_ms, "from one round to the next (1s)"),
	SETTING("timeout", "TIME", set_period, sweep.timeout_ms, "for one probe (2s)"),
	SETTING("fall", "N", set_streak, warden.policy.damping.fall,
		"failures in a row that mark a node down (3)"),
	SETTING("rise", "N", set_streak, warden.policy.damping.rise,
		"passes in a row that mark it up (2)"),
	SETTING("damping", "TIME", set_period, warden.policy.damping.wait_ms,
		"how long a node that failed again must pass; doubles (10s)"),
	SETTING("max-down", "PERCENT", set_percentage, warden.policy.max_down,
		"of the nodes, or one zone if that is more (a third)"),
	SETTING("term", "TIME", set_term, warden.term_ms,
		"how long a silent leader keeps its place (6s)"),
	JSON_OPTION,
	{0},
};
// clang-format on

const struct command probe_command = {
	.name = "probe",
	.usage = "--store STORE",
	.summary = "probe the nodes and mark them down and up; of several probers, one leads",
	.options = options,
	.arguments_size = sizeof(struct probe_arguments),
	.run = run,
};

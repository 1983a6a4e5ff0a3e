#include "control/health/prober.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/queue.h>

enum { RENEWALS_PER_TERM = 3 };

// One for each ring number that the store has listed.
struct post {
	struct warden warden;
	uint32_t number;
	bool is_current; // the last look at the store found its ring, and loaded it
	bool is_probed;  // in this round
	uint64_t trouble;
	SLIST_ENTRY(post) link;
};

struct prober {
	const struct prober_settings *settings;
	struct store *store;
	struct event_base *events;
	struct sweep *sweep;
	SLIST_HEAD(, post) posts;
	uint64_t trouble;
	bool is_round_due, is_renewal_due, is_stopping;
};

// Reports each trouble once, however long it lasts.
static void complain(const struct prober *prober, uint64_t *trouble, const struct error *error)
{
	const struct warden_settings *settings = &prober->settings->warden;
	const uint64_t digest = XXH3_64bits(error->text, strlen(error->text));
	json_t *event = json_pack("{ss ss}", "event", "trouble", "message", error->text);

	if (event && digest != *trouble)
		settings->report(settings, event);
	*trouble = digest;
	json_decref(event);
}

static struct post *find_post(struct prober *prober, uint32_t number)
{
	struct post *post;

	SLIST_FOREACH(post, &prober->posts, link)
		if (post->number == number)
			return post;
	post = calloc(1, sizeof(*post));
	if (post) {
		post->number = number;
		warden_init(&post->warden, prober->store, &prober->settings->warden, number);
		SLIST_INSERT_HEAD(&prober->posts, post, link);
	}
	return post;
}

static bool read_manifest(const struct prober *prober, struct manifest *manifest,
                          struct error *error)
{
	const char *only = prober->settings->only_ring;

	return manifest_read(prober->store, manifest, error) &&
	       (!only || manifest_find(manifest, only, error));
}

// Probes in flight write to the patients, so rings are loaded only between sweeps. No lease is
// renewed without a manifest, as writing one would create a store where one has gone missing.
static void look_at_store(struct prober *prober)
{
	const char *only = prober->settings->only_ring;
	struct manifest manifest;
	struct error error;
	struct post *post;

	SLIST_FOREACH(post, &prober->posts, link)
		post->is_current = false;
	if (!read_manifest(prober, &manifest, &error)) {
		complain(prober, &prober->trouble, &error);
		return;
	}
	prober->trouble = 0;
	for (uint32_t i = 0; i < manifest.count; i++) {
		const struct manifest_entry *entry = &manifest.entries[i];

		if ((only && strcmp(only, entry->name) != 0) ||
		    !(post = find_post(prober, entry->number)))
			continue;
		post->is_current = sweep_is_idle(prober->sweep)
		                           ? warden_follow(&post->warden, entry, &error)
		                           : post->warden.judge.patients != NULL;
		if (!post->is_current && sweep_is_idle(prober->sweep))
			complain(prober, &post->trouble, &error);
	}
}

static void renew_leases(struct prober *prober)
{
	struct error error;
	struct post *post;

	prober->is_renewal_due = false;
	look_at_store(prober);
	SLIST_FOREACH(post, &prober->posts, link)
		if (post->is_current && !warden_stand(&post->warden, &error))
			complain(prober, &post->trouble, &error);
}

static void turn(struct prober *prober)
{
	event_base_loop(prober->events, EVLOOP_ONCE);
	if (prober->is_renewal_due && !prober->is_stopping)
		renew_leases(prober);
}

static void run_round(struct prober *prober)
{
	struct error error;
	struct post *post;

	prober->is_round_due = false;
	sweep_refresh_names(prober->sweep);
	SLIST_FOREACH(post, &prober->posts, link) {
		struct judge *judge = &post->warden.judge;

		post->is_probed = warden_leads(&post->warden);
		for (uint32_t i = 0; post->is_probed && i < judge->members.node_count; i++)
			sweep_add(prober->sweep, judge->members.nodes[i].address,
			          &judge->patients[i].finding);
	}
	sweep_start(prober->sweep);
	while (!sweep_is_idle(prober->sweep) && !prober->is_stopping)
		turn(prober);
	if (prober->is_stopping)
		return;
	look_at_store(prober);
	SLIST_FOREACH(post, &prober->posts, link) {
		if (!post->is_probed || !post->is_current)
			continue;
		if (warden_conclude(&post->warden, clock_now_ns(), &error))
			post->trouble = 0;
		else
			complain(prober, &post->trouble, &error);
	}
}

static void raise_flag(evutil_socket_t fd, short what, void *flag)
{
	(void)fd, (void)what;
	*(bool *)flag = true;
}

static struct timeval timeval_of(uint32_t ms)
{
	return (struct timeval){ms / 1000, ms % 1000 * 1000L};
}

static bool loop(struct prober *prober, struct error *error)
{
	const struct timeval interval = timeval_of(prober->settings->interval_ms);
	const struct timeval renewal =
		timeval_of(prober->settings->warden.term_ms / RENEWALS_PER_TERM);
	const struct timeval *const periods[] = {&interval, &renewal, NULL, NULL};
	struct event *sources[] = {
		event_new(prober->events, -1, EV_PERSIST, raise_flag, &prober->is_round_due),
		event_new(prober->events, -1, EV_PERSIST, raise_flag, &prober->is_renewal_due),
		evsignal_new(prober->events, SIGTERM, raise_flag, &prober->is_stopping),
		evsignal_new(prober->events, SIGINT, raise_flag, &prober->is_stopping),
	};
	bool ok = true;

	for (size_t i = 0; i < COUNT_OF(sources); i++)
		ok = ok && sources[i] && !event_add(sources[i], periods[i]);
	if (ok)
		renew_leases(prober);
	for (prober->is_round_due = true; ok && !prober->is_stopping;) {
		if (prober->is_round_due)
			run_round(prober);
		else
			turn(prober);
	}
	for (size_t i = 0; i < COUNT_OF(sources); i++)
		if (sources[i])
			event_free(sources[i]);
	return ok || fail_memory(error);
}

bool prober_run(struct store *store, const struct prober_settings *settings, struct error *error)
{
	struct prober prober = {.settings = settings, .store = store};
	struct manifest manifest;

	// A store that does not answer is waited for, but one without the ring is likely mistyped.
	if (!read_manifest(&prober, &manifest, error) && error->kind != ERROR_TIMED_OUT)
		return false;
	prober.events = event_base_new();
	if (!prober.events)
		return fail(error, "cannot make an event loop: %m");
	prober.sweep = sweep_open(prober.events, &settings->sweep, error);
	const bool ok = prober.sweep && loop(&prober, error);

	sweep_close(prober.sweep);
	for (struct post *post; (post = SLIST_FIRST(&prober.posts)); free(post)) {
		SLIST_REMOVE_HEAD(&prober.posts, link);
		warden_close(&post->warden);
	}
	event_base_free(prober.events);
	return ok;
}

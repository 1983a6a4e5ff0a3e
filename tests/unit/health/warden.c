// A leader that is paused before each of its writes, while another takes over.
#include "tests/unit/transition/ring.h"

#include "control/health/warden.h"

static void ignore(const struct warden_settings *settings, json_t *event)
{
}

static const struct warden_settings settings = {
	.policy = {{.fall = 1, .rise = 1, .wait_ms = 10000}, DEFAULT_MAX_DOWN},
	.term_ms = 10000,
	.report = ignore,
};

static struct warden old, new;
static const struct store_methods *real_methods;
static unsigned swaps_before_pause;

static void catch_up(struct warden *warden)
{
	struct manifest manifest;
	struct error error;

	assert_ok(manifest_read(warden->lease.store, &manifest, &error));
	assert_ok(warden_follow(warden, &manifest.entries[0], &error));
}

static void elect(struct warden *warden, struct store *store)
{
	struct error error;

	warden_init(warden, store, &settings, 0);
	catch_up(warden);
	assert_ok(warden_stand(warden, &error));
}

// Node 0 has the outcome, and the rest pass.
static void run_round(struct warden *warden, enum outcome outcome, uint64_t now_s)
{
	struct error error;

	catch_up(warden);
	for (uint32_t i = 0; i < warden->judge.members.node_count; i++)
		warden->judge.patients[i].finding.outcome = i ? OUTCOME_PASSED : outcome;
	assert_ok(warden_conclude(warden, now_s * NS_PER_SECOND, &error));
}

// The old leader is not told, and by its own clock still leads.
static void replace_leader(void)
{
	struct error error;

	assert_false(warden_leads(&new));
	new.lease.seen_ns -= 2 * NS_PER_MS *settings.term_ms;
	assert_ok(warden_stand(&new, &error));
	assert_true(warden_leads(&new));
}

static bool swap_after_pause(struct store *store, const char *name, const struct bytes *expected,
                             const struct bytes *value, struct error *error)
{
	if (!swaps_before_pause--) {
		replace_leader();
		run_round(&new, OUTCOME_PASSED, 1);
	}
	return real_methods->swap(store, name, expected, value, error);
}

static bool is_down(struct ring *ring)
{
	ring_reload(ring, &(struct snapshot){0});
	return snapshot_health(&ring->now, 0);
}

static void a_leader_paused_at_any_write_publishes_nothing_once_replaced(void **state)
{
	struct ring ring = ring_in(state, cluster_of_size(1, 4, 0));
	struct error error;
	struct store *pausing = store_open_directory(*state, &error);
	struct store_methods methods = *(real_methods = pausing->methods);

	methods.swap = swap_after_pause;
	// Before the ledger, the snapshot and the manifest.
	for (unsigned swaps = 0; swaps < 3; swaps++) {
		const uint64_t epoch = ring.now.record.epoch;

		elect(&old, pausing);
		elect(&new, ring.store);
		swaps_before_pause = swaps;
		pausing->methods = &methods;
		run_round(&old, OUTCOME_FAILED, 1);
		pausing->methods = real_methods;
		run_round(&old, OUTCOME_FAILED, 2);
		assert_false(is_down(&ring));
		assert_false(warden_leads(&old));
		assert_int_equal(ring.now.record.epoch, epoch + (swaps > 0));
		warden_close(&old);
		warden_close(&new);
	}
	store_close(pausing);
	ring_close(&ring);
}

static void a_new_leader_knows_of_earlier_flapping(void **state)
{
	struct ring ring = ring_in(state, cluster_of_size(1, 4, 0));

	elect(&old, ring.store);
	elect(&new, ring.store);
	run_round(&old, OUTCOME_FAILED, 1);
	run_round(&old, OUTCOME_PASSED, 2);
	run_round(&old, OUTCOME_FAILED, 3);
	catch_up(&new);
	replace_leader();
	run_round(&new, OUTCOME_PASSED, 100);
	run_round(&new, OUTCOME_PASSED, 109);
	assert_true(is_down(&ring));
	run_round(&new, OUTCOME_PASSED, 110);
	assert_false(is_down(&ring));
	assert_int_equal(ring.now.record.epoch, 5);
	warden_close(&old);
	warden_close(&new);
	ring_close(&ring);
}

static void a_damaged_ledger_is_replaced(void **state)
{
	struct ring ring = ring_in(state, cluster_of_size(1, 4, 0));
	struct error error;

	assert_ok(ring.store->methods->swap(ring.store, "ring0-probe.json", NULL,
	                                    &(struct bytes){(uint8_t *)"{\"line", 6}, &error));
	elect(&new, ring.store);
	run_round(&new, OUTCOME_FAILED, 1);
	assert_true(is_down(&ring));
	warden_close(&new);
	ring_close(&ring);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		test_in_directory(a_leader_paused_at_any_write_publishes_nothing_once_replaced),
		test_in_directory(a_new_leader_knows_of_earlier_flapping),
		test_in_directory(a_damaged_ledger_is_replaced),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

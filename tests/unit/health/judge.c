// Damping and the cap, on a fake clock and a real store.
#include "tests/unit/transition/ring.h"

#include "control/health/judge.h"

enum { MAX_TEST_NODES = 64 };

static const struct policy defaults = {{.fall = 3, .rise = 2, .wait_ms = 10000}, DEFAULT_MAX_DOWN};

struct ward {
	struct ring ring;
	struct judge judge;
	enum outcome outcomes[MAX_TEST_NODES]; // by node number
	uint64_t now_ms, interval_ms;
};

static void follow(struct ward *ward,
                   bool (*adopt)(struct judge *, struct snapshot *, struct error *))
{
	struct snapshot copy;
	struct error error;

	assert_ok(snapshot_copy(&copy, &ward->ring.now, &error));
	assert_ok(adopt(&ward->judge, &copy, &error));
}

static void set_all(struct ward *ward, enum outcome outcome)
{
	for (unsigned i = 0; i < MAX_TEST_NODES; i++)
		ward->outcomes[i] = outcome;
}

static struct ward ward_of(void **directory, struct cluster cluster)
{
	cluster.vnodes = 4;
	struct ward ward = {
		ring_in(directory, cluster), {.policy = &defaults}, .interval_ms = 1000};

	set_all(&ward, OUTCOME_PASSED);
	follow(&ward, judge_adopt);
	return ward;
}

static void ward_close(struct ward *ward)
{
	judge_free(&ward->judge);
	ring_close(&ward->ring);
}

static void run_rounds(struct ward *ward, unsigned count)
{
	struct judge *judge = &ward->judge;

	while (count--) {
		for (uint32_t i = 0; i < judge->members.node_count; i++)
			judge->patients[i].finding.outcome =
				ward->outcomes[judge->members.nodes[i].number];
		ward->now_ms += ward->interval_ms;
		judge_round(judge, ward->now_ms * NS_PER_MS);
		if (!judge->mark_count)
			continue;
		ring_mark_all(&ward->ring, judge->marks, judge->mark_count);
		follow(ward, judge_adopt_marked);
	}
}

static uint64_t epochs(const struct ward *ward)
{
	return ward->ring.now.record.epoch - 1;
}

static unsigned down_count(const struct ward *ward)
{
	unsigned count = 0;

	for (uint32_t i = 0; i < ward->judge.members.node_count; i++)
		count += node_is_down(&ward->ring.now, &ward->judge.members.nodes[i]);
	return count;
}

// Returns how long the node had to pass before it was marked up.
static uint64_t fail_and_recover(struct ward *ward)
{
	ward->outcomes[0] = OUTCOME_FAILED;
	run_rounds(ward, 6);
	assert_int_equal(down_count(ward), 1);
	ward->outcomes[0] = OUTCOME_PASSED;
	const uint64_t first_pass_ms = ward->now_ms + ward->interval_ms;

	while (down_count(ward))
		run_rounds(ward, 1);
	return ward->now_ms - first_pass_ms;
}

static void only_failures_in_a_row_mark_a_node_down(void **state)
{
	struct ward ward = ward_of(state, cluster_of_size(3, 9, 3));

	for (unsigned i = 0; i < 30; i++) {
		ward.outcomes[4] = i % 3 < 2 ? OUTCOME_FAILED
		                   : i % 2   ? OUTCOME_PASSED
		                             : OUTCOME_UNKNOWN;
		run_rounds(&ward, 1);
	}
	ward.outcomes[4] = OUTCOME_FAILED;
	run_rounds(&ward, 2);
	assert_int_equal(epochs(&ward), 0);
	run_rounds(&ward, 1);
	assert_non_null(snapshot_health(&ward.ring.now, 4));
	run_rounds(&ward, 100);
	assert_int_equal(epochs(&ward), 1);
	ward_close(&ward);
}

static void each_strike_doubles_the_wait_and_good_time_forgives(void **state)
{
	static const uint64_t waits_s[] = {1, 10, 20, 40, 80, 160, 160};
	struct ward ward = ward_of(state, cluster_of_size(3, 9, 3));

	for (size_t i = 0; i < COUNT_OF(waits_s); i++)
		assert_int_equal(fail_and_recover(&ward), waits_s[i] * 1000);
	run_rounds(&ward, 6 * 320 + 1);
	assert_int_equal(fail_and_recover(&ward), 1000);
	ward_close(&ward);
}

static void a_node_toggling_for_a_minute_moves_no_token_and_costs_few_epochs(void **state)
{
	static const unsigned intervals_ms[] = {10, 37, 50, 66, 190, 390, 1000, 1190, 1210};
	struct ward ward = ward_of(state, cluster_of_size(3, 9, 3));
	const uint64_t digest = snapshot_digest(&ward.ring.now);

	for (size_t i = 0; i < COUNT_OF(intervals_ms); i++) {
		const uint64_t before = epochs(&ward), end_ms = ward.now_ms + 60000;

		judge_forget(&ward.judge);
		ward.interval_ms = intervals_ms[i];
		while (ward.now_ms < end_ms + 200000) {
			ward.outcomes[0] = ward.now_ms < end_ms && ward.now_ms / 200 % 2
			                           ? OUTCOME_FAILED
			                           : OUTCOME_PASSED;
			run_rounds(&ward, 1);
		}
		// Slow probes can fall in step with the toggling, and see long outages.
		assert_in_range(epochs(&ward) - before, ward.interval_ms <= 66 ? 4 : 0,
		                ward.interval_ms <= 66 ? 4 : 6);
		assert_int_equal(down_count(&ward), 0);
		assert_int_equal(snapshot_digest(&ward.ring.now), digest);
	}
	ward_close(&ward);
}

static void the_cap_is_a_share_or_a_zone_and_never_everything(void **state)
{
	static const struct {
		const char *nodes;
		double share;
		uint32_t limit;
	} cases[] = {
		{"a", 1, 0},
		{"a b", 0.1, 1},
		{"a b c d e f", DEFAULT_MAX_DOWN, 2},
		{"a b c d e f", 1, 5},
		{"a@x b@x c@x d@y e@y", 0.1, 3},
		{"a@x b@x c@x d@y*0", 0.1, 1},
		{"a*0 b*0", 1, 0},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct snapshot snapshot = compiled(cluster_of(1, cases[i].nodes), NULL);
		struct error error;
		struct cap cap;

		assert_ok(cap_measure(&cap, &snapshot, cases[i].share, &error));
		assert_int_equal(cap.limit, cases[i].limit);
		snapshot_free(&snapshot);
	}
}

static void a_zone_that_fails_node_by_node_goes_down_whole_in_few_epochs(void **state)
{
	struct ward ward = ward_of(state, cluster_of_size(2, 12, 2));

	for (uint32_t i = 0; i < 12; i++) {
		const struct node *node = &ward.judge.members.nodes[i];

		if (strcmp(node->zone, "z1") != 0)
			continue;
		ward.outcomes[node->number] = OUTCOME_FAILED;
		run_rounds(&ward, 1);
	}
	run_rounds(&ward, 10);
	assert_int_equal(down_count(&ward), 6);
	assert_int_equal(epochs(&ward), 3);
	assert_string_equal(ward.judge.alarm, "");
	ward_close(&ward);
}

static void failures_one_by_one_stop_at_the_cap_with_an_alarm(void **state)
{
	struct ward ward = ward_of(state, cluster_of_size(3, 10, 0));

	for (unsigned i = 0; i < 10; i++) {
		ward.outcomes[i] = OUTCOME_FAILED;
		run_rounds(&ward, 10);
		assert_int_equal(down_count(&ward), min_u64(i + 1, 3));
		assert_int_equal(*ward.judge.alarm != 0, i >= 3);
		if (i == 3)
			assert_contains(ward.judge.alarm, "cap of 3 of 10 nodes down holds back 1");
	}
	set_all(&ward, OUTCOME_PASSED);
	ward.outcomes[9] = OUTCOME_FAILED;
	run_rounds(&ward, 10);
	assert_int_equal(down_count(&ward), 1);
	assert_string_equal(ward.judge.alarm, "");
	assert_int_equal(ward.ring.now.cluster.node_count, 10);
	ward_close(&ward);
}

static void a_prober_that_sees_most_nodes_fail_marks_none(void **state)
{
	struct ward ward = ward_of(state, cluster_of_size(3, 10, 0));

	set_all(&ward, OUTCOME_FAILED);
	ward.outcomes[0] = OUTCOME_PASSED; // on the prober's own host
	run_rounds(&ward, 100);
	assert_contains(ward.judge.alarm, "9 of 10 nodes fail");
	// Its network returns after the first probes of a round.
	set_all(&ward, OUTCOME_PASSED);
	ward.outcomes[1] = ward.outcomes[2] = OUTCOME_FAILED;
	run_rounds(&ward, 1);
	set_all(&ward, OUTCOME_PASSED);
	run_rounds(&ward, 10);
	assert_int_equal(epochs(&ward), 0);
	ward_close(&ward);
}

static void an_operators_mark_stays_and_earns_no_strike(void **state)
{
	struct ward ward = ward_of(state, cluster_of_size(3, 9, 3));

	ring_mark_all(&ward.ring, &(struct health_mark){2, true, true}, 1);
	follow(&ward, judge_adopt);
	run_rounds(&ward, 1000);
	assert_int_equal(down_count(&ward), 1);
	assert_int_equal(ward.judge.patients[2].vitals.strikes, 0);
	ward_close(&ward);
}

static void what_is_known_of_a_node_follows_it_and_not_its_number(void **state)
{
	struct ward ward = ward_of(state, cluster_of(1, "b c d e f g"));

	ward.outcomes[0] = ward.outcomes[1] = OUTCOME_FAILED;
	run_rounds(&ward, 2);
	ring_apply(&ward.ring, cluster_of(1, "c d e f g"));
	ring_apply(&ward.ring, cluster_of(1, "a c d e f g"));
	assert_int_equal(cluster_find_node(&ward.ring.now.cluster, "a")->number, 0);
	follow(&ward, judge_adopt);
	run_rounds(&ward, 1);
	assert_null(snapshot_health(&ward.ring.now, 0));
	assert_non_null(snapshot_health(&ward.ring.now, 1));
	ward_close(&ward);
}

static void no_run_of_outcomes_passes_the_cap_and_all_recover(void **state)
{
	struct ward ward = ward_of(state, cluster_of_size(3, 14, 4));
	const uint64_t digest = snapshot_digest(&ward.ring.now);

	for (unsigned i = 0; i < 600; i++) {
		ward.outcomes[random_below(14)] = (enum outcome)random_below(3);
		run_rounds(&ward, 1);
		assert_in_range(down_count(&ward), 0, 4);
	}
	assert_in_range(epochs(&ward), 4, 600 / 3);
	set_all(&ward, OUTCOME_PASSED);
	run_rounds(&ward, 165);
	assert_int_equal(down_count(&ward), 0);
	assert_int_equal(snapshot_digest(&ward.ring.now), digest);
	ward_close(&ward);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		test_in_directory(only_failures_in_a_row_mark_a_node_down),
		test_in_directory(each_strike_doubles_the_wait_and_good_time_forgives),
		test_in_directory(a_node_toggling_for_a_minute_moves_no_token_and_costs_few_epochs),
		cmocka_unit_test(the_cap_is_a_share_or_a_zone_and_never_everything),
		test_in_directory(a_zone_that_fails_node_by_node_goes_down_whole_in_few_epochs),
		test_in_directory(failures_one_by_one_stop_at_the_cap_with_an_alarm),
		test_in_directory(a_prober_that_sees_most_nodes_fail_marks_none),
		test_in_directory(an_operators_mark_stays_and_earns_no_strike),
		test_in_directory(what_is_known_of_a_node_follows_it_and_not_its_number),
		test_in_directory(no_run_of_outcomes_passes_the_cap_and_all_recover),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

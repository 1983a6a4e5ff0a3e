#include "tests/unit/transition/ring.h"

#include <stdio.h>

#include "snapshot/placement/diff.h"

static struct owners placed(const struct snapshot *placement, uint64_t key)
{
	const struct ranges *ranges = &placement->ranges;
	struct owners owners = {0};

	owners_read(&owners, scan_ranges(ranges, hasher_hash(&placement->cluster.hasher, &key, 8)),
	            ranges->width);
	return owners;
}

static void assert_serves(const struct ring *ring, const struct snapshot *read,
                          const struct snapshot *written, enum role role)
{
	for (uint64_t key = 0; key < 300; key++) {
		const struct owners got = ring_ask(ring, key), more = placed(written, key);
		struct owners wanted = placed(read, key);

		for (unsigned i = 0; i < more.count; i++)
			if (!owners_have(&wanted, more.numbers[i]))
				owners_add(&wanted, more.numbers[i], role);
		assert_int_equal(got.count, wanted.count);
		assert_int_equal(got.flags, wanted.flags);
		assert_memory_equal(got.numbers, wanted.numbers, got.count * sizeof(uint16_t));
		assert_memory_equal(got.marks, wanted.marks, got.count);
	}
}

static struct cluster any_cluster(unsigned node_count)
{
	struct cluster cluster = staged(cluster_of_size(1 + random_below(3), node_count, 3));

	cluster.strategy = random_below(2) ? STRATEGY_RING : STRATEGY_RENDEZVOUS;
	cluster.hasher.seed = random_below(2);
	return cluster;
}

static void each_step_reads_and_writes_the_owners_that_it_should(void **state)
{
	struct ring ring = ring_in(state, any_cluster(4));

	for (unsigned round = 0; round < 12; round++) {
		const bool aborts = random_below(3) == 0;
		struct snapshot old, new;
		struct error error;

		ring_apply(&ring, any_cluster(ring.now.cluster.node_count + 1));
		assert_ok(snapshot_copy(&old, &ring.now, &error) &&
		          snapshot_copy(&new, ring.now.state.target, &error));
		assert_int_equal(ring.now.state.step, STEP_ANNOUNCE);
		assert_int_equal(ring.view->has_second,
		                 old.cluster.hasher.seed != new.cluster.hasher.seed);
		assert_serves(&ring, &old, &new, ROLE_INCOMING);
		ring_step(&ring, STEP_CUT_OVER);
		assert_serves(&ring, &new, &old, ROLE_OUTGOING);
		const struct snapshot *last = aborts ? &old : &new;

		if (aborts) {
			ring_step(&ring, STEP_TURN_BACK);
			assert_serves(&ring, &old, &new, ROLE_OUTGOING);
		}
		ring_step(&ring, aborts ? STEP_WITHDRAW : STEP_FINISH);
		assert_serves(&ring, last, last, ROLE_NONE);
		ring_step(&ring, STEP_SETTLED);
		assert_serves(&ring, last, last, ROLE_NONE);
		assert_int_equal(snapshot_digest(&ring.now), snapshot_digest(last));
		snapshot_free(&old);
		snapshot_free(&new);
	}
	ring_close(&ring);
}

// Each owner of a key as its id, a letter for its role, and "!" if it is down.
static const char *told(const struct ring *ring, uint64_t key)
{
	static char text[256];
	const struct owners owners = ring_ask(ring, key);
	char *at = text;

	for (unsigned i = 0; i < owners.count; i++)
		at += sprintf(at, " %s:%c%s", ring->view->roster.entries[owners.numbers[i]].id,
		              "-PRIOS"[owners.marks[i] & MARK_ROLE],
		              owners.marks[i] & MARK_DOWN ? "!" : "");
	return text + 1;
}

static uint64_t key_told(const struct ring *ring, const char *owners)
{
	uint64_t key = 0;

	while (strcmp(told(ring, key), owners) != 0)
		assert_in_range(++key, 0, 10000);
	return key;
}

static void a_down_node_stays_owner_and_returns_as_incoming_and_no_token_moves(void **state)
{
	struct ring ring = ring_in(state, staged(cluster_of(2, "a b c")));
	const uint64_t key = key_told(&ring, "a:P b:R"), digest = snapshot_digest(&ring.now);
	const uint64_t roster_digest = ring.view->roster_digest;

	for (int round = 0; round < 2; round++) {
		ring_mark(&ring, 0, true);
		assert_string_equal(told(&ring, key), "a:P! b:R");
		assert_int_equal(ring_ask(&ring, key).flags, ROW_UNDER_REPLICATED);
		ring_mark(&ring, 0, false);
		assert_string_equal(told(&ring, key), "b:P a:I");
	}
	ring_mark(&ring, 0, false);
	assert_int_equal(ring.now.record.epoch, 5);
	assert_int_equal(snapshot_digest(&ring.now), digest);
	assert_int_equal(ring.view->roster_digest, roster_digest);
	assert_int_equal(ring.now.state.served.count, ring.now.ranges.count);
	assert_memory_equal(ring.now.state.served.tokens, ring.now.ranges.tokens,
	                    ring.now.ranges.count * sizeof(uint64_t));
	ring_close(&ring);
}

// With no resync, an owner has missed a write for good. It must never be read again.
static void in_any_order_of_failures_only_owners_with_every_write_are_read(void **state)
{
	for (int round = 0; round < 12; round++) {
		struct ring ring = ring_in(state, staged(cluster_of(3, "a b c")));
		bool has_missed[3] = {0};

		for (int epoch = 0; epoch < 10; epoch++) {
			const struct health_mark marks[] = {{random_below(3), random_below(2), 0},
			                                    {random_below(3), random_below(2), 0}};

			ring_mark_all(&ring, marks, marks[0].number == marks[1].number ? 1 : 2);
			const struct owners owners = ring_ask(&ring, 0);
			const bool is_written = owners_source(&owners) != NO_NODE;

			assert_int_equal(!is_written, !!(owners.flags & ROW_NO_OWNER));
			for (unsigned i = 0; i < owners.count; i++) {
				assert_false(role_is_read(owners.marks[i]) &&
				             has_missed[owners.numbers[i]]);
				has_missed[owners.numbers[i]] |=
					is_written && owners.marks[i] & MARK_DOWN;
			}
		}
		ring_mark_all(&ring, (struct health_mark[]){{0, 0, 0}, {1, 0, 0}, {2, 0, 0}}, 3);
		assert_false(ring_ask(&ring, 0).flags & ROW_NO_OWNER);
		ring_close(&ring);
		remove_directory(state);
		make_directory(state);
	}
}

static struct cluster skipping(struct cluster cluster, enum strategy strategy)
{
	cluster.on_failure = ON_FAILURE_SKIP;
	cluster.strategy = strategy;
	cluster.partitions = 4096;
	return cluster;
}

static void under_skip_a_dead_nodes_keys_spread_over_the_rest(void **state)
{
	struct ring ring = ring_in(state, cluster_of_size(1, 6, 0));

	ring_mark(&ring, 2, true);
	for (enum strategy strategy = STRATEGY_RING; strategy <= STRATEGY_MAGLEV; strategy++) {
		unsigned taken[6] = {0}, total = 0;

		ring_apply(&ring, skipping(cluster_of_size(1, 6, 0), strategy));
		for (uint64_t key = 0; key < 30000; key++) {
			const struct owners owners = ring_ask(&ring, key);

			assert_int_equal(owners.flags, 0);
			assert_int_equal(owners.count, owners.numbers[0] == 2 ? 2 : 1);
			if (owners.count == 1)
				continue;
			assert_int_equal(owners.marks[0], ROLE_PRIMARY | MARK_DOWN);
			assert_int_equal(owners.marks[1], ROLE_STANDIN);
			taken[owners.numbers[1]]++;
			total++;
		}
		for (unsigned number = 0; number < 6; number++)
			assert_in_range(100 * taken[number] / total, number == 2 ? 0 : 10,
			                number == 2 ? 0 : 32);
	}
	ring_mark(&ring, 2, false);
	assert_false(snapshot_serves_own_table(&ring.now));
	ring_close(&ring);
}

static void a_lost_zone_or_a_lost_ring_leaves_finished_rows(void **state)
{
	struct ring ring = ring_in(state, skipping(cluster_of_size(3, 300, 3), STRATEGY_RING));
	struct health_mark marks[300];
	size_t count = 0;

	for (uint32_t i = 0; i < 300; i++)
		if (!strcmp(ring.now.cluster.nodes[i].zone, "z0"))
			marks[count++] = (struct health_mark){(uint16_t)i, true, false};
	ring_mark_all(&ring, marks, count);
	assert_int_equal(ring.view->width, 4);
	assert_int_equal(ring.view->table.token_count, ring.now.ranges.count);
	for (uint64_t key = 0; key < 1000; key++) {
		assert_int_equal(ring_ask(&ring, key).marks[3], ROLE_STANDIN);
		assert_int_equal(ring_ask(&ring, key).flags, ROW_SHORT_OF_ZONES);
	}
	for (uint16_t i = 0; i < 300; i++)
		marks[i] = (struct health_mark){i, i > 0, false};
	ring_mark_all(&ring, marks, 300);
	for (uint64_t key = 0; key < 1000; key++) {
		const struct owners owners = ring_ask(&ring, key);

		assert_int_equal(owners_source(&owners), 0);
	}
	ring_mark(&ring, 0, true);
	assert_int_equal(ring_ask(&ring, 0).flags, ROW_NO_OWNER | ROW_UNDER_REPLICATED);
	ring_close(&ring);
}

static struct cluster with_window(uint32_t window_ms, const char *nodes)
{
	struct cluster cluster = staged(cluster_of(1, nodes));

	cluster.safety_window_ms = window_ms;
	return cluster;
}

static void a_barrier_covers_a_longer_window_of_earlier_epochs(void **state)
{
	struct ring ring = ring_in(state, with_window(60000, "a b"));

	ring_apply(&ring, with_window(5000, "a b"));
	ring_mark(&ring, 0, true);
	ring_apply(&ring, with_window(1000, "a b"));
	ring_apply(&ring, with_window(100, "a b c"));
	assert_in_range(succession_barrier_ms(&ring.now), 60001, 66000);
	assert_non_null(snapshot_health(&ring.now, 0));
	ring_close(&ring);
}

static void of_two_changes_from_one_epoch_only_the_first_is_published(void **state)
{
	struct ring ring = ring_in(state, staged(cluster_of(1, "a b")));
	struct cluster grown = staged(cluster_of(1, "a b c"));
	struct snapshot next;
	struct error error;

	assert_ok(try_apply(ring.store, &ring.now, &grown, &next, &error));
	snapshot_free(&next);
	assert_false(health_publish(ring.store, &ring.now, &(struct health_mark){0, true, false}, 1,
	                            &next, &error));
	assert_int_equal(error.kind, ERROR_CONFLICT);
	ring_reload(&ring, &next);
	assert_false(try_apply(ring.store, &ring.now, &grown, &next, &error));
	assert_contains(error.text, "is in a transition");
	snapshot_free(&next);
	cluster_free(&grown);
	ring_close(&ring);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		test_in_directory(each_step_reads_and_writes_the_owners_that_it_should),
		test_in_directory(
			a_down_node_stays_owner_and_returns_as_incoming_and_no_token_moves),
		test_in_directory(in_any_order_of_failures_only_owners_with_every_write_are_read),
		test_in_directory(under_skip_a_dead_nodes_keys_spread_over_the_rest),
		test_in_directory(a_lost_zone_or_a_lost_ring_leaves_finished_rows),
		test_in_directory(a_barrier_covers_a_longer_window_of_earlier_epochs),
		test_in_directory(of_two_changes_from_one_epoch_only_the_first_is_published),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

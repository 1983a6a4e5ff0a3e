// The `ring` strategy. tests/system/test_ring_model.py checks it against an independent model.
#include "tests/unit/support.h"

#include <stdio.h>

#include "snapshot/placement/diff.h"
#include "snapshot/placement/strategy.h"

static size_t tokens_of(const struct snapshot *snapshot, const char *id)
{
	const uint16_t number = cluster_find_node(&snapshot->cluster, id)->number;
	size_t count = 0;

	for (uint32_t rank = 0; rank < snapshot->ranges.count; rank++)
		count += row_node(ranges_row(&snapshot->ranges, rank), snapshot->ranges.width, 0) ==
		         number;
	return count;
}

// The members of row b that row a lacks. The two must share node numbers.
static unsigned newcomers(const uint8_t *a, const uint8_t *b, unsigned width, uint16_t *last)
{
	unsigned count = 0;

	for (unsigned i = 0; i < row_owner_count(b, width); i++) {
		bool known = false;

		for (unsigned j = 0; j < row_owner_count(a, width); j++)
			known |= row_node(a, width, j) == row_node(b, width, i);
		if (!known) {
			*last = row_node(b, width, i);
			count++;
		}
	}
	return count;
}

static void the_order_of_the_node_list_changes_nothing(void **state)
{
	unsigned order[12] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};

	for (int round = 0; round < 100; round++) {
		char nodes[64], *at = nodes;

		for (unsigned i = 0; i < 12; i++) {
			const unsigned j = i + random_below(12 - i), chosen = order[j];

			order[j] = order[i];
			order[i] = chosen;
			at += sprintf(at, "n%u ", chosen);
		}
		struct snapshot snapshot = compiled(cluster_of(3, nodes), NULL);

		assert_int_equal(snapshot_digest(&snapshot), 0xe8e72adadace7658);
		snapshot_free(&snapshot);
	}
}

// Tokens are made in order of id, so a stable sort is what gives a tie to the lower id.
static void equal_tokens_all_stay_in_the_order_they_were_made(void **state)
{
	uint64_t tokens[] = {100, UINT64_MAX, 100, 7, 100};
	uint16_t nodes[] = {0, 0, 1, 2, 2};
	struct error error;

	assert_ok(tokens_sort(tokens, nodes, 5, &error));
	assert_memory_equal(tokens, ((uint64_t[]){7, 100, 100, 100, UINT64_MAX}), sizeof(tokens));
	assert_memory_equal(nodes, ((uint16_t[]){2, 0, 1, 2, 0}), sizeof(nodes));
}

static void ids_and_indexes_do_not_run_together(void **state)
{
	struct cluster cluster = cluster_of(1, "db db1 db11 1db db-1");

	cluster.vnodes = 200;
	struct snapshot snapshot = compiled(cluster, NULL);

	assert_int_equal(snapshot.ranges.count, 1000);
	for (uint32_t rank = 1; rank < 1000; rank++)
		assert_true(snapshot.ranges.tokens[rank - 1] < snapshot.ranges.tokens[rank]);
	snapshot_free(&snapshot);
}

static void token_counts_follow_each_node_s_own_weight(void **state)
{
	struct snapshot snapshot = compiled(
		cluster_of(2, "tiny*0.000001 one*1 big*1000 half*0.009765625 off*0"), NULL);

	assert_int_equal(tokens_of(&snapshot, "tiny"), 1);
	assert_int_equal(tokens_of(&snapshot, "one"), 256);
	assert_int_equal(tokens_of(&snapshot, "big"), 256000);
	assert_int_equal(tokens_of(&snapshot, "half"), 3); // 2.5 rounds away from zero
	assert_int_equal(tokens_of(&snapshot, "off"), 0);
	for (uint32_t rank = 0; rank < snapshot.ranges.count; rank++)
		assert_int_equal(row_owner_count(ranges_row(&snapshot.ranges, rank), 2), 2);
	snapshot_free(&snapshot);
}

static void check_join(struct cluster before_cluster, struct cluster after_cluster, const char *id)
{
	struct snapshot before = compiled(before_cluster, NULL),
			after = compiled(after_cluster, &before);
	const uint16_t joined = cluster_find_node(&after.cluster, id)->number;
	unsigned moved = 0;

	for (struct stretch s = stretch_start(&before.ranges, &after.ranges); stretch_next(&s);) {
		uint16_t newcomer = joined;
		const unsigned count =
			newcomers(s.rows[0], s.rows[1], after.ranges.width, &newcomer);

		assert_in_range(count, 0, 1);
		assert_int_equal(newcomer, joined);
		moved += count;
	}
	assert_true(moved > 0);
	snapshot_free(&before);
	snapshot_free(&after);
}

static void adding_a_node_moves_keys_only_to_it(void **state)
{
	check_join(cluster_of(1, "a*1 b*2"), cluster_of(1, "a*1 b*2 c*5"), "c");
	check_join(cluster_of_size(4, 9, 3), cluster_of_size(4, 10, 3), "n9");
	for (int round = 0; round < 60; round++) {
		const unsigned replicas = 1 + random_below(7), zones = random_below(6),
			       nodes = 1 + random_below(14);
		char id[16];

		snprintf(id, sizeof(id), "n%u", nodes);
		check_join(cluster_of_size(replicas, nodes, zones),
		           cluster_of_size(replicas, nodes + 1, zones), id);
	}
}

static void check_every_row(struct cluster cluster, unsigned owners, unsigned flags)
{
	struct snapshot snapshot = compiled(cluster, NULL);

	for (struct stretch s = stretch_start(&snapshot.ranges, &snapshot.ranges);
	     stretch_next(&s);) {
		assert_int_equal(row_owner_count(s.rows[0], snapshot.ranges.width), owners);
		assert_int_equal(row_flags(s.rows[0]), flags);
	}
	snapshot_free(&snapshot);
}

static void rows_that_fall_short_say_so(void **state)
{
	check_every_row(cluster_of(3, "a b"), 2, ROW_UNDER_REPLICATED);
	check_every_row(cluster_of(3, "a@x b@x c@y d@y"), 3, ROW_SHORT_OF_ZONES);
	check_every_row(cluster_of(3, "a@x b@y c@z*0"), 2, ROW_UNDER_REPLICATED);
	check_every_row(cluster_of(3, "a b c d"), 3, 0);
	check_every_row(cluster_of_size(3, 120, 3), 3, 0);
	check_every_row(cluster_of(3, ""), 0, ROW_NO_OWNER | ROW_UNDER_REPLICATED);
	check_every_row(cluster_of(3, "a*0 b*0"), 0, ROW_NO_OWNER | ROW_UNDER_REPLICATED);
}

static void a_node_keeps_its_number_and_a_leaver_s_is_not_reused_at_once(void **state)
{
	struct snapshot first = compiled(cluster_of(1, "b c d"), NULL);
	struct snapshot second = compiled(cluster_of(1, "a c d"), &first);
	struct snapshot third = compiled(cluster_of(1, "a c d e"), &second);
	const uint16_t expected[] = {3, 1, 2, 0};

	for (size_t i = 0; i < COUNT_OF(expected); i++)
		assert_int_equal(third.cluster.nodes[i].number, expected[i]);
	snapshot_free(&first);
	snapshot_free(&second);
	snapshot_free(&third);
}

static void a_full_cluster_can_replace_a_node(void **state)
{
	struct cluster full = cluster_of_size(1, MAX_NODES, 0),
		       changed = cluster_of_size(1, MAX_NODES, 0);

	full.vnodes = changed.vnodes = 1;
	changed.nodes[0].id[0] = 'a';
	struct snapshot before = compiled(full, NULL), after = compiled(changed, &before);

	assert_int_equal(cluster_find_node(&after.cluster, "a0")->number, 0);
	snapshot_free(&before);
	snapshot_free(&after);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_order_of_the_node_list_changes_nothing),
		cmocka_unit_test(equal_tokens_all_stay_in_the_order_they_were_made),
		cmocka_unit_test(ids_and_indexes_do_not_run_together),
		cmocka_unit_test(token_counts_follow_each_node_s_own_weight),
		cmocka_unit_test(adding_a_node_moves_keys_only_to_it),
		cmocka_unit_test(rows_that_fall_short_say_so),
		cmocka_unit_test(a_node_keeps_its_number_and_a_leaver_s_is_not_reused_at_once),
		cmocka_unit_test(a_full_cluster_can_replace_a_node),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

// The `balanced` strategy, fair shares and the least possible movement.
#include <math.h>

#include "snapshot/placement/diff.h"
#include "snapshot/placement/shares.h"
#include "tests/unit/placement/oracle.h"

enum { PARTITIONS = 65536 };

static struct snapshot balanced(uint32_t partitions, struct cluster cluster)
{
	return compiled(cluster_using(STRATEGY_BALANCED, partitions, cluster), NULL);
}

static struct cluster copy_of(const struct snapshot *snapshot)
{
	return cluster_without(&snapshot->cluster, "");
}

static struct cluster weighted_1_2_4(struct cluster cluster)
{
	for (uint32_t i = 0; i < cluster.node_count; i++)
		cluster.nodes[i].weight = 1 << (cluster.nodes[i].position - 1) / 3 % 3;
	return cluster;
}

// Replaces the snapshot with that of the cluster.
static struct diff change(struct snapshot *snapshot, struct cluster cluster)
{
	struct snapshot next = compiled(cluster, snapshot);
	struct error error;
	struct diff diff;

	assert_ok(diff_snapshots(&diff, snapshot, &next, &error));
	snapshot_free(snapshot);
	*snapshot = next;
	return diff;
}

static void assert_settled(struct snapshot *snapshot)
{
	const uint64_t digest = snapshot_digest(snapshot);

	assert_rows_are_diverse(snapshot);
	assert_in_order(0, fullest_node(snapshot).off, 1.01);
	change(snapshot, copy_of(snapshot));
	assert_int_equal(snapshot_digest(snapshot), digest);
}

static void change_as_little_as_the_flow(struct snapshot *snapshot, struct cluster cluster)
{
	const double least = oracle_least_copies(snapshot, &cluster);
	// Ranges that were not made by `balanced` are measured to 1/65,536 of a partition each.
	const double tolerance = 1e-3 / cluster.partitions;
	struct least_movement claimed;
	struct error error;

	assert_ok(shares_least_movement(&claimed, snapshot, &cluster, &error));
	const struct diff diff = change(snapshot, cluster);

	assert_near(claimed.copies, least, 1e-12);
	assert_near(diff.copies_moved, least, tolerance);
	assert_in_order(0, claimed.primaries, diff.primaries_moved + tolerance);
	assert_settled(snapshot);
}

static void fair_shares_follow_weight_within_what_zones_allow(void **state)
{
	static const struct {
		unsigned replicas;
		const char *nodes;
		double copies[5], primaries[5];
	} cases[] = {
		{2,
	         "a*10 b*10 c*10 d*10 e*1",
	         {20. / 41, 20. / 41, 20. / 41, 20. / 41, 2. / 41},
	         {10. / 41, 10. / 41, 10. / 41, 10. / 41, 1. / 41}},
		{2, "a*7 b*2 c*1", {1, 2. / 3, 1. / 3}, {.7, .2, .1}},
		{3, "a@x b@x*2 c@y d@z", {1. / 3, 2. / 3, 1, 1}, {.2, .4, .2, .2}},
		{3, "a@x*3 b@x*3 c@x*2 d@y e@y", {.75, .75, .5, .5, .5}, {.3, .3, .2, .1, .1}},
		{2, "a@x*3 b@x*3 c@y*3 d@z e@w*0", {.5, .5, .75, .25, 0}, {.3, .3, .3, .1, 0}},
		{3, "a b*3", {1, 1}, {.25, .75}},
		{2, "a*1e-300 b*1e6 c*3e-300", {.25, 1, .75}, {0, 1, 0}},
		{1, "a*0", {0}, {0}},
	};

	for (size_t c = 0; c < COUNT_OF(cases); c++) {
		struct cluster cluster = cluster_of(cases[c].replicas, cases[c].nodes);
		double copies[5], primaries[5];
		struct error error;

		assert_ok(shares_fair(&cluster, copies, primaries, &error));
		for (uint32_t i = 0; i < cluster.node_count; i++) {
			assert_near(copies[i], cases[c].copies[i], 1e-12);
			assert_near(primaries[i], cases[c].primaries[i], 1e-12);
		}
		cluster_free(&cluster);
	}
}

static void the_reference_cluster_is_even(void **state)
{
	struct snapshot snapshot = balanced(PARTITIONS, cluster_of_size(3, 120, 3));

	assert_true(snapshot.from_scratch);
	assert_int_equal(snapshot.ranges.count, PARTITIONS);
	assert_in_order(1, fullest_node(&snapshot).copies, 1.001);
	assert_in_order(1, fullest_node(&snapshot).primaries, 1.003);
	assert_settled(&snapshot);
	assert_false(snapshot.from_scratch);

	// The newcomer's zone holds a third of all copies, and now has 41 nodes.
	const struct diff diff = change(&snapshot, cluster_with(&snapshot.cluster, "new", "z0", 1));

	assert_near(diff.copies_moved * 123, 1, 0.001);
	assert_near(diff.primaries_moved * 121, 1, 0.01);
	snapshot_free(&snapshot);
}

static void weights_stay_even_through_200_changes(void **state)
{
	struct snapshot snapshot = balanced(PARTITIONS, weighted_1_2_4(cluster_of_size(3, 120, 3)));

	for (int i = 0; i <= 200; i++) {
		if (i % 20 == 0) {
			assert_in_order(1, fullest_node(&snapshot).copies, 1.01);
			assert_in_order(1, fullest_node(&snapshot).primaries, 1.01);
		}
		change(&snapshot, cluster_changed_at_random(&snapshot.cluster, 3));
	}
	assert_int_equal(snapshot.ranges.count, PARTITIONS);
	assert_settled(&snapshot);
	snapshot_free(&snapshot);
}

static void awkward_shapes_are_even_and_move_the_least(void **state)
{
	for (uint32_t partitions = 512; partitions <= PARTITIONS; partitions *= 128) {
		struct cluster shapes[] = {
			cluster_of_size(3, 120, 3),
			cluster_of_size(3, 120, 5),
			cluster_of_size(3, 120, 2),
			cluster_of(2, "a@z0*10 b@z1*10 c@z2*10 d@z3*10 e@z4*1"),
			cluster_of(2, "a@z0*10 b@z0*10 c@z0*10 d@z0*10 e@z0*1"),
		};

		for (size_t i = 0; i < COUNT_OF(shapes); i++) {
			struct snapshot snapshot = balanced(partitions, shapes[i]);

			assert_settled(&snapshot);
			for (int step = 0; step < 4 && partitions < PARTITIONS; step++)
				change_as_little_as_the_flow(
					&snapshot, cluster_changed_at_random(&snapshot.cluster, 2));
			snapshot_free(&snapshot);
		}
	}
}

static struct cluster changed_in_any_way(const struct snapshot *snapshot, unsigned zone_count)
{
	const struct cluster *now = &snapshot->cluster;
	const struct node *node = &now->nodes[random_below(now->node_count)];
	struct cluster cluster;

	switch (random_below(8)) {
	case 0:
		cluster = cluster_with(now, node->id, "z1", node->weight);
		break;
	case 1:
		cluster = cluster_with(now, node->id, node->zone, random_below(2000) / 97.0);
		break;
	case 2:
		cluster = copy_of(snapshot);
		cluster.replicas = 1 + random_below(6);
		break;
	case 3:
		cluster = copy_of(snapshot);
		cluster.partitions = 1 + random_below(150);
		break;
	default:
		cluster = cluster_changed_at_random(now, zone_count);
	}
	cluster.strategy = STRATEGY_BALANCED;
	cluster.nodes[0].weight += !cluster.nodes[0].weight;
	return cluster;
}

static void any_change_from_any_table_moves_the_least(void **state)
{
	for (int round = 0; round < 150; round++) {
		const unsigned zone_count = 1 + random_below(6);
		struct cluster cluster = cluster_using(
			random_below(STRATEGY_MAGLEV + 1), 16 + random_below(100),
			cluster_of_size(1 + random_below(5), 1 + random_below(14), zone_count));

		cluster.vnodes = 1 + random_below(8);
		struct snapshot snapshot = compiled(cluster, NULL);

		for (int step = 0; step < 8; step++)
			change_as_little_as_the_flow(&snapshot,
			                             changed_in_any_way(&snapshot, zone_count));
		snapshot_free(&snapshot);
	}
}

static void taking_over_a_ring_moves_only_the_excess(void **state)
{
	struct snapshot snapshot = compiled(cluster_of_size(3, 120, 3), NULL);
	double *held = shares_held(&snapshot, 3), excess = 0;

	for (int i = 0; i < 120; i++)
		excess += fmax(0, held[i] - 3.0 / 120) / 3;
	free(held);
	assert_in_order(0.01, excess, 0.04);
	const struct cluster cluster =
		cluster_using(STRATEGY_BALANCED, PARTITIONS, copy_of(&snapshot));

	assert_in_order(0.98, change(&snapshot, cluster).copies_moved / excess, 1);
	assert_in_order(1, fullest_node(&snapshot).copies, 1.001);
	assert_in_order(1, fullest_node(&snapshot).primaries, 1.003);
	for (int i = 0; i < 10; i++)
		change(&snapshot, cluster_changed_at_random(&snapshot.cluster, 3));
	assert_in_order(PARTITIONS, snapshot.ranges.count, 110000);
	assert_settled(&snapshot);
	snapshot_free(&snapshot);
}

static void a_table_at_the_limit_of_ranges_still_takes_changes(void **state)
{
	enum { LIMIT = (1 << 22) / MAX_REPLICAS, FEW = 4096, NODES = 64 };
	struct cluster cluster = cluster_of_size(MAX_REPLICAS, NODES, 1);
	struct least_movement least;
	struct error error;

	cluster.vnodes = (LIMIT - FEW) / NODES;
	struct snapshot ring = compiled(cluster, NULL);

	// Equal neighbours would be joined, and leave room.
	for (uint32_t rank = 0; rank < ring.ranges.count; rank++)
		for (unsigned i = 0; i < MAX_REPLICAS; i++)
			row_set_node(ranges_row(&ring.ranges, rank), MAX_REPLICAS, i,
			             (rank + i * 3) % NODES);
	cluster =
		cluster_using(STRATEGY_BALANCED, FEW, cluster_with(&ring.cluster, "new", "z0", 1));
	assert_ok(shares_least_movement(&least, &ring, &cluster, &error));
	assert_in_order(1.0001, change(&ring, cluster).copies_moved / least.copies, 1.15);
	assert_in_order(0.9 * LIMIT, ring.ranges.count, 0.95 * LIMIT);
	assert_settled(&ring);
	snapshot_free(&ring);
}

// Of the rows that a node is in, the largest share that any one peer is in too.
static double closest_peers(const struct snapshot *snapshot)
{
	static unsigned shared[128][128];
	double closest = 0;

	memset(shared, 0, sizeof(shared));
	for (uint32_t rank = 0; rank < snapshot->ranges.count; rank++) {
		const uint8_t *row = ranges_row(&snapshot->ranges, rank);

		for (unsigned i = 0; i < 9; i++)
			shared[row_node(row, 3, i / 3)][row_node(row, 3, i % 3)]++;
	}
	for (int a = 0; a < 128; a++)
		for (int b = 0; b < 128; b++)
			if (a != b && shared[a][a])
				closest = fmax(closest, (double)shared[a][b] / shared[a][a]);
	return closest;
}

static void peers_are_well_mixed_however_the_cluster_grew(void **state)
{
	static const unsigned steps[] = {117, 39, 3};

	for (size_t i = 0; i < COUNT_OF(steps); i++) {
		struct snapshot snapshot = balanced(PARTITIONS, cluster_of_size(3, 3, 3));

		for (unsigned count = 3 + steps[i]; count <= 120; count += steps[i])
			change(&snapshot, cluster_using(STRATEGY_BALANCED, PARTITIONS,
			                                cluster_of_size(3, count, 3)));
		assert_in_order(1.0 / 40, closest_peers(&snapshot), 2.0 / 40);
		snapshot_free(&snapshot);
	}
}

static void the_largest_clusters_and_rows_are_even(void **state)
{
	struct snapshot most_nodes = balanced(PARTITIONS, cluster_of_size(3, MAX_NODES, 5));
	struct snapshot longest_rows = balanced(8192, cluster_of_size(MAX_REPLICAS, 120, 7));

	change(&most_nodes, cluster_without(&most_nodes.cluster, "n7"));
	change(&longest_rows, cluster_without(&longest_rows.cluster, "n7"));
	assert_settled(&most_nodes);
	assert_settled(&longest_rows);
	snapshot_free(&most_nodes);
	snapshot_free(&longest_rows);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(fair_shares_follow_weight_within_what_zones_allow),
		cmocka_unit_test(the_reference_cluster_is_even),
		cmocka_unit_test(weights_stay_even_through_200_changes),
		cmocka_unit_test(awkward_shapes_are_even_and_move_the_least),
		cmocka_unit_test(any_change_from_any_table_moves_the_least),
		cmocka_unit_test(taking_over_a_ring_moves_only_the_excess),
		cmocka_unit_test(a_table_at_the_limit_of_ranges_still_takes_changes),
		cmocka_unit_test(peers_are_well_mixed_however_the_cluster_grew),
		cmocka_unit_test(the_largest_clusters_and_rows_are_even),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

// What all strategies promise, and what is particular to rendezvous, jump and maglev.
// tests/system/test_strategy_models.py checks those three against independent models.
#include <inttypes.h>
#include <stdio.h>

#include "snapshot/placement/diff.h"
#include "tests/unit/placement/oracle.h"

enum {
	PARTITIONS = 65536,
	KEYS = 2000000,
};

static struct snapshot reference(enum strategy strategy, unsigned node_count,
                                 const struct snapshot *previous)
{
	return compiled(cluster_using(strategy, PARTITIONS, cluster_of_size(3, node_count, 3)),
	                previous);
}

static void assert_refused(struct cluster cluster, const struct snapshot *previous,
                           const char *part)
{
	struct snapshot snapshot;
	struct error error;

	assert_false(placement_compile(&snapshot, &cluster, previous, &error));
	assert_contains(error.text, part);
	cluster_free(&cluster);
}

// A failure here means that a release would move users' keys. Never update these.
static void every_strategy_is_frozen(void **state)
{
	static const char *const digests[] = {
		[STRATEGY_BALANCED] =
			"d554ce8945b0f48c 313b17220e8a0638 cc67b0493e05d20b 7316ea289428c241",
		[STRATEGY_RENDEZVOUS] =
			"88c8e1d427438e64 f88f4ebd006f48ff 0f2bf3952d715294 78bec67104786a42",
		[STRATEGY_JUMP] =
			"276a0305bcdbd79c 5173810ee01aa9cf f8c7636aee77251a dbac359ff61ffd9b",
		[STRATEGY_MAGLEV] =
			"8c5d7d95fccef70d e01afe85eb3baf77 9c96cdd9cc43af32 b98990d811b98329",
	};

	for (enum strategy strategy = STRATEGY_BALANCED; strategy <= STRATEGY_MAGLEV; strategy++) {
		struct cluster awkward =
			cluster_of(4, "f@x*0.3 e@y*7 d@x*2.5 c@z*0.01 b@y a@y*0 g@x*3 h@y*1.7");
		struct snapshot ring = reference(STRATEGY_RING, 9, NULL);
		char text[80];

		awkward.hasher.seed = 7;
		for (uint32_t i = 0; strategy == STRATEGY_JUMP && i < awkward.node_count; i++)
			awkward.nodes[i].weight = awkward.nodes[i].weight > 0;
		struct snapshot first = reference(strategy, 120, NULL);
		struct snapshot all[] = {
			first,
			reference(strategy, 121, &first),
			compiled(cluster_using(strategy, 1000, awkward), NULL),
			reference(strategy, 10, &ring),
		};

		for (size_t i = 0; i < COUNT_OF(all); i++) {
			sprintf(text + 17 * i, "%016" PRIx64 " ", snapshot_digest(&all[i]));
			snapshot_free(&all[i]);
		}
		text[17 * COUNT_OF(all) - 1] = 0;
		assert_string_equal(text, digests[strategy]);
		snapshot_free(&ring);
	}
}

static struct cluster random_cluster(enum strategy strategy)
{
	const unsigned count = 1 + random_below(80), zones = random_below(8);
	struct cluster cluster = cluster_of_size(1 + random_below(MAX_REPLICAS), count, zones);

	for (struct node *node = cluster.nodes; node < cluster.nodes + count; node++) {
		if (zones && random_below(8)) // one large zone, and small ones
			node->zone[1] = random_below(4) ? '0' : '1';
		if (strategy != STRATEGY_JUMP)
			node->weight = (1 + random_below(1000)) / 37.0;
		if (!random_below(10))
			node->weight = 0;
	}
	return cluster_using(strategy, count + random_below(200), cluster);
}

static void rows_are_as_diverse_as_zones_allow(void **state)
{
	for (enum strategy strategy = STRATEGY_BALANCED; strategy <= STRATEGY_MAGLEV; strategy++) {
		for (int round = 0; round < 100; round++) {
			struct snapshot snapshot = compiled(random_cluster(strategy), NULL);

			assert_rows_are_diverse(&snapshot);
			snapshot_free(&snapshot);
		}
	}
}

static void a_snapshot_keeps_partitions_and_order_and_compiles_to_itself(void **state)
{
	for (enum strategy strategy = STRATEGY_BALANCED; strategy <= STRATEGY_MAGLEV; strategy++) {
		struct snapshot snapshot =
			compiled(cluster_using(strategy, 77, cluster_of(2, "m z a q*0 b")), NULL);
		struct snapshot decoded;
		struct error error;
		struct bytes file;

		assert_ok(snapshot_encode(&snapshot, &file, &error));
		assert_ok(snapshot_decode(&decoded, file.data, file.size, &error));
		struct snapshot again = compiled(cluster_without(&decoded.cluster, ""), &decoded);

		assert_int_equal(decoded.cluster.partitions, 77);
		assert_int_equal(snapshot_digest(&again), snapshot_digest(&snapshot));
		free(file.data);
		snapshot_free(&snapshot);
		snapshot_free(&decoded);
		snapshot_free(&again);
	}
}

static void only_jump_depends_on_the_order_of_the_list(void **state)
{
	for (enum strategy strategy = STRATEGY_BALANCED; strategy <= STRATEGY_MAGLEV; strategy++) {
		struct snapshot a =
			compiled(cluster_using(strategy, 99, cluster_of(2, "a b c d")), NULL);
		struct snapshot b =
			compiled(cluster_using(strategy, 99, cluster_of(2, "c a d b")), NULL);

		assert_true((snapshot_digest(&a) == snapshot_digest(&b)) ==
		            (strategy != STRATEGY_JUMP));
		snapshot_free(&a);
		snapshot_free(&b);
	}
}

static void *build_table(struct table *table, const struct snapshot *snapshot)
{
	void *memory = aligned_alloc(
		CACHE_LINE,
		round_up(table_memory_size(&snapshot->ranges, SEARCH_FASTEST), CACHE_LINE));

	table_build(table, memory, &snapshot->ranges, SEARCH_FASTEST);
	return memory;
}

static uint64_t hash_of_key(const struct snapshot *snapshot, uint64_t key)
{
	return hasher_hash(&snapshot->cluster.hasher, &key, sizeof(key));
}

// The hashes whose rows differ, as a table whose rows are one flag.
static struct snapshot changed_ranges(const struct snapshot *before, const struct snapshot *after)
{
	struct snapshot changed = {0};
	struct error error;
	uint32_t count = 0;

	assert_ok(ranges_allocate(&changed.ranges, before->ranges.count + after->ranges.count + 1,
	                          1, &error));
	for (struct stretch s = stretch_start(&before->ranges, &after->ranges); stretch_next(&s);) {
		changed.ranges.tokens[count] = s.last;
		*ranges_row(&changed.ranges, count++) =
			memcmp(s.rows[0], s.rows[1], ROW_SIZE(3)) != 0;
	}
	changed.ranges.count = count;
	return changed;
}

static void check_keys_of_a_join(enum strategy strategy)
{
	struct snapshot before = reference(strategy, 120, NULL),
			after = reference(strategy, 121, &before);
	struct snapshot changed = changed_ranges(&before, &after);
	struct table tables[3];
	void *memory[] = {build_table(&tables[0], &before), build_table(&tables[1], &after),
	                  build_table(&tables[2], &changed)};
	const uint16_t newcomer = cluster_find_node(&after.cluster, "n120")->number;
	unsigned moved = 0, to_others = 0, unannounced = 0, moved_by_modulo = 0;
	struct error error;
	struct diff diff;

	for (uint64_t key = 0; key < KEYS; key++) {
		const uint64_t hash = hash_of_key(&before, key);
		const uint8_t *old = table_find(&tables[0], hash),
			      *row = table_find(&tables[1], hash);
		const bool moves = row_node(old, 3, 0) != row_node(row, 3, 0);

		unannounced +=
			(memcmp(old, row, ROW_SIZE(3)) != 0) != *table_find(&tables[2], hash);
		moved += moves;
		to_others += moves && row_node(row, 3, 0) != newcomer;
		moved_by_modulo += hash % 120 != hash % 121;
	}
	assert_ok(diff_snapshots(&diff, &before, &after, &error));
	assert_int_equal(unannounced, 0);
	assert_near((double)moved / KEYS, diff.primaries_moved, 0.0004);
	assert_near((double)moved_by_modulo / KEYS, 120.0 / 121, 0.0004);
	// Maglev gives up some stability for its even primaries.
	assert_in_order(0.9, 121.0 * moved / KEYS, strategy == STRATEGY_MAGLEV ? 2 : 1.1);
	assert_true(strategy == STRATEGY_MAGLEV || !to_others);
	assert_rows_are_diverse(&after);
	for (size_t i = 0; i < COUNT_OF(memory); i++)
		free(memory[i]);
	snapshot_free(&before);
	snapshot_free(&after);
	snapshot_free(&changed);
}

static void the_121st_node_takes_a_121st_of_keys_and_no_key_outside_the_diff_moves(void **state)
{
	for (enum strategy strategy = STRATEGY_RING; strategy <= STRATEGY_MAGLEV; strategy++)
		check_keys_of_a_join(strategy);
}

static void keys_converge_on_weights_of_1_2_4(void **state)
{
	static const double tolerances[] = {[STRATEGY_RING] = 0.04,
	                                    [STRATEGY_BALANCED] = 0.006,
	                                    [STRATEGY_RENDEZVOUS] = 0.03,
	                                    [STRATEGY_MAGLEV] = 0.006};

	for (enum strategy strategy = STRATEGY_RING; strategy <= STRATEGY_MAGLEV; strategy++) {
		if (strategy == STRATEGY_JUMP) // takes no weights
			continue;
		struct cluster cluster = cluster_of(2, "a b*2 c*4");

		cluster.vnodes = 4096;
		struct snapshot snapshot =
			compiled(cluster_using(strategy, PARTITIONS, cluster), NULL);
		struct table table;
		void *memory = build_table(&table, &snapshot);
		unsigned counts[3] = {0};

		for (uint64_t key = 0; key < KEYS; key++)
			counts[row_node(table_find(&table, hash_of_key(&snapshot, key)), 2, 0)]++;
		for (int i = 0; i < 3; i++)
			assert_near(counts[i] * 7.0 / KEYS / (1 << i), 1, tolerances[strategy]);
		free(memory);
		snapshot_free(&snapshot);
	}
}

static void rendezvous_and_jump_move_copies_only_to_a_newcomer(void **state)
{
	for (enum strategy strategy = STRATEGY_RENDEZVOUS; strategy <= STRATEGY_JUMP; strategy++) {
		for (int round = 0; round < 40; round++) {
			const unsigned zones = 1 + random_below(6), count = 6 + random_below(26);
			struct snapshot before = compiled(
				cluster_using(strategy, 512,
			                      cluster_of_size(1 + random_below(6), count, zones)),
				NULL);
			struct snapshot after =
				compiled(cluster_with(&before.cluster, "a",
			                              random_below(2) ? "z0" : "z9", 1),
			                 &before);
			double *held = shares_held(&after, MAX_REPLICAS);
			struct error error;
			struct diff diff;

			assert_ok(diff_snapshots(&diff, &before, &after, &error));
			assert_near(diff.copies_moved * after.cluster.replicas, held[0], 1e-9);
			free(held);
			snapshot_free(&before);
			snapshot_free(&after);
		}
	}
}

static struct cluster jump_of(const char *nodes)
{
	return cluster_using(STRATEGY_JUMP, 64, cluster_of(2, nodes));
}

static void jump_changes_only_at_the_tail(void **state)
{
	static const char *const allowed[] = {"m@x z@y a@x b@y 0@z", "m@x", "", "m@x z@y a@x*0",
	                                      "m@x z@y c@x"};
	struct snapshot before = compiled(jump_of("m@x z@y a@x"), NULL);

	for (size_t i = 0; i < COUNT_OF(allowed); i++) {
		struct snapshot after = compiled(jump_of(allowed[i]), &before);

		assert_rows_are_diverse(&after);
		snapshot_free(&after);
	}
	assert_refused(jump_of("m@x a@x"), &before, "\"z\" leaves from before the tail");
	assert_refused(jump_of("m@x*0 z@y a@x"), &before, "\"m\" leaves from before the tail");
	assert_refused(jump_of("a@x m@x z@y"), &before, "\"m\" changes its place");
	assert_refused(jump_of("m@x b@x z@y a@x"), &before, "\"z\" changes its place");
	assert_refused(jump_of("m@x z@y a@y"), &before, "\"a\" changes its zone");
	assert_refused(jump_of("m@x z@y a@x*2"), &before, "needs equal weights");
	snapshot_free(&before);
}

static void past_a_limit_the_refusal_names_it(void **state)
{
	assert_refused(cluster_using(STRATEGY_RENDEZVOUS, PARTITIONS, cluster_of_size(3, 16385, 3)),
	               NULL, "limit of 1073741824");
	assert_refused(cluster_using(STRATEGY_MAGLEV, 4, cluster_of_size(3, 5, 3)), NULL,
	               "limit of one for each of the 4 partitions");
	assert_refused(cluster_using(STRATEGY_BALANCED, MAX_PARTITIONS, cluster_of_size(5, 9, 3)),
	               NULL, "4194304 owners");
}

static void jump_and_maglev_take_the_most_nodes_and_replicas(void **state)
{
	for (enum strategy strategy = STRATEGY_JUMP; strategy <= STRATEGY_MAGLEV; strategy++) {
		struct snapshot snapshot =
			compiled(cluster_using(strategy, PARTITIONS,
		                               cluster_of_size(MAX_REPLICAS, MAX_NODES, 2)),
		                 NULL);

		assert_rows_are_diverse(&snapshot);
		snapshot_free(&snapshot);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_strategy_is_frozen),
		cmocka_unit_test(rows_are_as_diverse_as_zones_allow),
		cmocka_unit_test(a_snapshot_keeps_partitions_and_order_and_compiles_to_itself),
		cmocka_unit_test(only_jump_depends_on_the_order_of_the_list),
		cmocka_unit_test(
			the_121st_node_takes_a_121st_of_keys_and_no_key_outside_the_diff_moves),
		cmocka_unit_test(keys_converge_on_weights_of_1_2_4),
		cmocka_unit_test(rendezvous_and_jump_move_copies_only_to_a_newcomer),
		cmocka_unit_test(jump_changes_only_at_the_tail),
		cmocka_unit_test(past_a_limit_the_refusal_names_it),
		cmocka_unit_test(jump_and_maglev_take_the_most_nodes_and_replicas),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

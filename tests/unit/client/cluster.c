// Rings built in memory, and the hashes that callers make for them.
#include "tests/unit/client/fixtures.h"

static struct snapshot expected_ring(const char *nodes, enum strategy strategy,
                                     const struct snapshot *previous)
{
	struct cluster cluster = cluster_of(2, nodes);

	cluster.strategy = strategy;
	cluster.vnodes = 16;
	cluster.partitions = 257;
	cluster.hasher.seed = 99;
	return compiled(cluster, previous);
}

static void assert_answers_as(struct ringside_reader *reader, const struct snapshot *expected)
{
	for (int i = 0; i < 2000; i++) {
		const uint64_t key[40] = {random_u64(), random_u64(), random_u64()};
		const size_t size = random_below(sizeof(key));
		const uint8_t *row =
			scan_ranges(&expected->ranges, XXH3_64bits_withSeed(key, size, 99));
		const struct ringside_answer *answer =
			i % 2 ? ringside_lookup(reader, key, size)
			      : ringside_lookup_keys(reader, &(struct ringside_key){key, size}, 1);

		assert_string_equal(answered_ids(answer, 0), owner_ids(expected, row));
		assert_int_equal(ringside_owner_number(answer, 0, 1), row_node(row, 2, 1));
	}
}

static void every_strategy_places_and_changes_as_apply_would(void **state)
{
	for (enum strategy strategy = STRATEGY_RING; strategy <= STRATEGY_MAGLEV; strategy++) {
		struct snapshot first = expected_ring("a@x b@y c@x d@y", strategy, NULL);
		const bool a_stays = strategy == STRATEGY_JUMP; // which changes only at its tail
		struct snapshot second = expected_ring(
			a_stays ? "a@x b@y c@x d@y e@x" : "b@y c@x d@y e@x f@y", strategy, &first);
		struct ringside_cluster cluster = first_nodes(4, 2);

		cluster.strategy = strategy_names[strategy];
		cluster.seed = 99;
		struct ringside_ring *ring = ringside_open_cluster(&cluster, NULL, NULL);
		struct ringside_reader *reader = ringside_reader_open(ring);

		assert_answers_as(reader, &first);
		cluster.nodes += !a_stays;
		cluster.node_count++;
		assert_int_equal(ringside_update(ring, &cluster, NULL), RINGSIDE_OK);
		assert_answers_as(reader, &second);
		assert_int_equal(ringside_lookup(reader, "", 0)->epoch, 2);
		assert_int_equal(ringside_valid_for_ms(ringside_lookup(reader, "", 0)), UINT32_MAX);
		ringside_reader_close(reader);
		ringside_close(ring);
		snapshot_free(&first);
		snapshot_free(&second);
	}
}

static void weights_place_keys_as_in_a_file(void **state)
{
	const struct ringside_node nodes[] = {
		{"a", .weight = 0.5}, {"b", .weight = 3}, {.id = "c"}, {"d", .weight = 1}};
	struct snapshot expected = expected_ring("a*0.5 b*3 c*0 d", STRATEGY_RING, NULL);
	struct ringside_cluster cluster = first_nodes(COUNT_OF(nodes), 2);

	cluster.nodes = nodes;
	cluster.seed = 99;
	struct ringside_ring *ring = ringside_open_cluster(&cluster, NULL, NULL);
	struct ringside_reader *reader = ringside_reader_open(ring);

	assert_answers_as(reader, &expected);
	ringside_reader_close(reader);
	ringside_close(ring);
	snapshot_free(&expected);
}

static void a_narrow_hash_caps_the_default_partitions_as_in_a_file(void **state)
{
	struct ringside_cluster cluster = first_nodes(4, 2);

	cluster.strategy = "balanced";
	cluster.hash = "redis_crc16";
	cluster.partitions = 0;
	struct ringside_ring *ring = ringside_open_cluster(&cluster, NULL, NULL);

	assert_non_null(ring);
	assert_int_equal(ring->view->table.token_count, REDIS_SLOTS);
	ringside_close(ring);
}

static void a_bad_update_names_its_cause_and_changes_nothing(void **state)
{
	const struct ringside_node twins[] = {{"a", .weight = 1}, {"a", .weight = 1}};
	const struct {
		struct ringside_cluster cluster;
		const char *cause;
	} cases[] = {
		{{.strategy = "random"}, "strategy \"random\""},
		{{.hash = "sha0"}, "hash \"sha0\""},
		{{.hash_tag = "{"}, "two ASCII characters"},
		{{.replicas = 17}, "1 to 16"},
		{{.nodes = twins, .node_count = 2}, "duplicate id"},
		{{.nodes = &(struct ringside_node){.weight = 1}, .node_count = 1}, "no id"},
		{{.nodes = &(struct ringside_node){.id = "a"}, .node_count = 1}, "weight 0"},
		{{.nodes = &(struct ringside_node){"a", .weight = 1e6}, .node_count = 1}, "limit"},
		{{.epoch = 40}, "not after epoch 40"},
		{{.lineage = 8}, "lineage"},
	};
	struct ringside_cluster cluster = first_nodes(1, 1);
	struct ringside_error error;

	cluster.epoch = 40;
	cluster.lineage = 7;
	struct ringside_ring *ring = ringside_open_cluster(&cluster, NULL, NULL);
	struct ringside_reader *reader = ringside_reader_open(ring);

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		cluster = cases[i].cluster;
		cluster.size = sizeof(cluster);
		assert_int_not_equal(ringside_update(ring, &cluster, &error), RINGSIDE_OK);
		assert_contains(error.message, cases[i].cause);
		assert_int_equal(ringside_check_sender(ringside_lookup(reader, "k", 1), 7, 40),
		                 RINGSIDE_SENDER_CURRENT);
	}
	cluster = first_nodes(0, 1);
	assert_int_equal(ringside_update(ring, &cluster, NULL), RINGSIDE_OK);
	assert_true(ringside_flags(ringside_lookup(reader, "k", 1), 0) & RINGSIDE_NO_OWNER);
	assert_int_equal(ringside_owner_number(ringside_lookup(reader, "k", 1), 0, 0), -1);
	ringside_reader_close(reader);
	ringside_close(ring);
}

static void options_of_other_versions_are_taken_or_refused(void **state)
{
	const struct ringside_cluster cluster = first_nodes(1, 1);
	struct {
		struct ringside_options known;
		uint64_t later;
	} options = {{.size = sizeof(options)}, 0};
	struct ringside_error error;
	struct ringside_ring *ring = ringside_open_cluster(&cluster, &options.known, &error);

	assert_non_null(ring);
	ringside_close(ring);
	options.later = 1;
	assert_null(ringside_open_cluster(&cluster, &options.known, &error));
	assert_contains(error.message, "later libringside");
	options.known.size = 0;
	assert_null(ringside_open_cluster(&cluster, &options.known, &error));
	assert_int_equal(error.status, RINGSIDE_INVALID);
}

static void hashes_made_for_another_seed_or_tag_are_not_answered(void **state)
{
	struct ringside_cluster cluster = first_nodes(8, 3);
	struct ringside_ring *ring = ringside_open_cluster(&cluster, NULL, NULL);
	struct ringside_reader *reader = ringside_reader_open(ring);

	for (int change = 0; change < 3; change++) {
		const struct ringside_answer *answer = ringside_lookup(reader, "a{b}c", 5);
		const struct ringside_hasher hasher = answer->hasher;
		const uint64_t hash = ringside_hash(&hasher, "a{b}c", 5),
			       row = load_u64(answer->rows);

		assert_int_equal(hash, cluster.hash_tag
		                               ? XXH3_64bits_withSeed("b", 1, cluster.seed)
		                               : XXH3_64bits_withSeed("a{b}c", 5, cluster.seed));
		assert_int_equal(ringside_update(ring, &cluster, NULL), RINGSIDE_OK);
		assert_int_equal(load_u64(ringside_lookup_hashes(reader, &hasher, &hash, 1)->rows),
		                 row);
		if (change == 1)
			cluster.hash_tag = "{}";
		else
			cluster.seed++;
		assert_int_equal(ringside_update(ring, &cluster, NULL), RINGSIDE_OK);
		assert_null(ringside_lookup_hashes(reader, &hasher, &hash, 1));
	}
	ringside_reader_close(reader);
	ringside_close(ring);
}

static void with_two_tables_keys_get_both_rows_and_hashes_nothing(void **state)
{
	struct ringside_cluster cluster = first_nodes(8, 2);
	struct ringside_ring *old = ringside_open_cluster(&cluster, NULL, NULL);

	cluster.seed = 1;
	struct ringside_ring *new = ringside_open_cluster(&cluster, NULL, NULL);
	struct view *view = old->view;
	struct ringside_key keys[100];
	uint64_t words[COUNT_OF(keys)];
	uint8_t row[ROW_SIZE(4)];

	view->has_second = true;
	view->second = new->view->table;
	view->second_hasher = new->view->hasher;
	view->width = 4;
	view->row_size = sizeof(row);
	struct ringside_reader *reader = ringside_reader_open(old);

	for (size_t i = 0; i < COUNT_OF(keys); i++) {
		words[i] = random_u64();
		keys[i] = (struct ringside_key){&words[i], 8};
	}
	for (size_t i = 0; i < COUNT_OF(keys); i++) {
		const struct ringside_answer *answer =
			ringside_lookup_keys(reader, keys, COUNT_OF(keys));

		view_find_in_both(view, &(struct key){&words[i], 8},
		                  &(uint64_t){XXH3_64bits(&words[i], 8)}, 1, row);
		assert_int_equal(answer->width, 4);
		assert_memory_equal(answer->rows + i * answer->row_size, row, sizeof(row));
		assert_memory_equal(ringside_lookup(reader, &words[i], 8)->rows, row, sizeof(row));
		assert_null(ringside_lookup_hashes(reader, &answer->hasher, words, 1));
	}
	ringside_reader_close(reader);
	ringside_close(old);
	ringside_close(new);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_strategy_places_and_changes_as_apply_would),
		cmocka_unit_test(weights_place_keys_as_in_a_file),
		cmocka_unit_test(a_narrow_hash_caps_the_default_partitions_as_in_a_file),
		cmocka_unit_test(a_bad_update_names_its_cause_and_changes_nothing),
		cmocka_unit_test(options_of_other_versions_are_taken_or_refused),
		cmocka_unit_test(hashes_made_for_another_seed_or_tag_are_not_answered),
		cmocka_unit_test(with_two_tables_keys_get_both_rows_and_hashes_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

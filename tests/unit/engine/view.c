// Answers that join the rows of two tables.
#include "tests/unit/support.h"

enum { KEYS = 200 };

// With few nodes rows are short, and with few more they share owners.
static struct view *view_of(unsigned replicas, uint64_t seed)
{
	struct cluster cluster = cluster_of_size(replicas, 1 + random_below(12), 0);

	cluster.vnodes = 4;
	cluster.hasher.seed = seed;
	struct snapshot snapshot = compiled(cluster, NULL);
	struct view *view =
		view_build(aligned_alloc(CACHE_LINE, view_memory_size(&snapshot)), &snapshot);

	snapshot_free(&snapshot);
	return view;
}

static void add_new_owners(uint8_t *row, unsigned width, const struct view *view,
                           const uint64_t *key)
{
	const uint8_t *found =
		table_find(&view->table, hasher_hash(&view->hasher, key, sizeof(*key)));

	for (unsigned i = 0; i < row_owner_count(found, view->table.width); i++) {
		const uint16_t node = row_node(found, view->table.width, i);
		const unsigned count = row_owner_count(row, width);
		bool is_new = true;

		for (unsigned j = 0; j < count; j++)
			is_new &= row_node(row, width, j) != node;
		if (!count)
			row_set_flags(row, row_flags(found));
		if (is_new) {
			row_set_mark(row, count, row_mark(found, i));
			row_set_node(row, width, count, node);
		}
	}
}

static void a_row_has_the_first_table_s_owners_and_then_the_second_s_others(void **state)
{
	for (unsigned round = 0; round < 1000; round++) {
		struct view *view = view_of(1 + round % 5, 0),
			    *second = view_of(1 + round / 5 % 5, 1);
		uint64_t words[KEYS], hashes[KEYS];
		uint8_t rows[KEYS * MAX_ROW_SIZE];
		struct key keys[KEYS];

		view->second = second->table;
		view->second_hasher = second->hasher;
		view->width += second->width;
		view->row_size = ROW_SIZE(view->width);
		for (size_t i = 0; i < KEYS; i++) {
			words[i] = random_u64();
			keys[i] = (struct key){&words[i], sizeof(*words)};
		}
		hasher_hash_batch(&view->hasher, keys, KEYS, hashes);
		view_find_in_both(view, keys, hashes, KEYS, rows);
		for (size_t i = 0; i < KEYS; i++) {
			uint8_t expected[MAX_ROW_SIZE] = {0};

			add_new_owners(expected, view->width, view, &words[i]);
			add_new_owners(expected, view->width, second, &words[i]);
			assert_memory_equal(rows + i * view->row_size, expected, view->row_size);
		}
		free(view);
		free(second);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_row_has_the_first_table_s_owners_and_then_the_second_s_others),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

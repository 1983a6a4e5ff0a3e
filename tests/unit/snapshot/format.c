#include "tests/unit/support.h"

static struct bytes small_file(void)
{
	struct cluster cluster = cluster_of(2, "a@x b@y*2 c@y*0.5");
	struct bytes file;
	struct error error;

	cluster.vnodes = 4;
	struct snapshot snapshot = compiled(cluster, NULL);

	assert_ok(snapshot_encode(&snapshot, &file, &error));
	snapshot_free(&snapshot);
	return file;
}

// Makes length and checksum agree with an edit, as another program's writer would.
static void reseal(struct bytes file)
{
	memcpy(file.data + 12, &(uint64_t){file.size}, 8);
	memcpy(file.data + file.size - 8, &(uint64_t){XXH3_64bits(file.data, file.size - 8)}, 8);
}

static void assert_refused(struct bytes file, const char *reason)
{
	struct snapshot snapshot;
	struct error error;

	assert_false(snapshot_decode(&snapshot, file.data, file.size, &error));
	assert_contains(error.text, reason);
}

static void a_snapshot_reads_back_as_it_was_written(void **state)
{
	struct bytes file = small_file(), again;
	struct snapshot snapshot;
	struct error error;

	assert_ok(snapshot_decode(&snapshot, file.data, file.size, &error));
	assert_int_equal(snapshot.ranges.count, 14);
	assert_ok(snapshot_encode(&snapshot, &again, &error));
	assert_int_equal(again.size, file.size);
	assert_memory_equal(again.data, file.data, file.size);
	snapshot_free(&snapshot);
	free(again.data);
	free(file.data);
}

static void a_cut_at_any_byte_or_any_flipped_bit_is_refused(void **state)
{
	struct bytes file = small_file();

	for (size_t size = 0; size < file.size; size++)
		assert_refused((struct bytes){file.data, size}, "truncated");
	for (size_t bit = 0; bit < 8 * file.size; bit++) {
		file.data[bit / 8] ^= 1 << bit % 8;
		assert_refused(file, bit / 8 < 20 ? "" : "checksum mismatch");
		file.data[bit / 8] ^= 1 << bit % 8;
	}
	free(file.data);
}

static void an_unknown_section_is_skipped_unless_it_is_required(void **state)
{
	const uint8_t section[] = {'N', 'E', 'X', 'T', 0, 0, 0, 0, 3, 0, 0, 0, 0, 0, 0, 0, 1, 2, 3};
	struct bytes file = small_file();
	struct snapshot snapshot;
	struct error error;

	file.data = reallocarray(file.data, 1, file.size + sizeof(section));
	uint8_t *added = memcpy(file.data + file.size - 8, section, sizeof(section));

	file.size += sizeof(section);
	reseal(file);
	assert_ok(snapshot_decode(&snapshot, file.data, file.size, &error));
	snapshot_free(&snapshot);
	added[4] = 1;
	reseal(file);
	assert_refused(file, "unknown required section \"NEXT\"");
	free(file.data);
}

static void an_unknown_format_or_placement_version_is_refused(void **state)
{
	struct bytes file = small_file();
	uint8_t *settings = memmem(file.data + 8, file.size - 8, "RING", 4);

	settings[16] = 99;
	reseal(file);
	assert_refused(file, "unknown placement version 99");
	file.data[8] = 99;
	reseal(file);
	assert_refused(file, "unknown format version 99");
	free(file.data);
}

static void a_row_with_padding_set_or_flagged_hot_is_refused(void **state)
{
	const uint8_t stray_bits[] = {ROW_HOT, ROLE_REPLICA << 4};

	for (size_t at = 0; at < sizeof(stray_bits); at++) {
		struct bytes file = small_file();

		file.data[file.size - 8 - ROW_SIZE(2) + at] |= stray_bits[at];
		reseal(file);
		assert_refused(file, "token 13 is out of order, or its row is not valid");
		free(file.data);
	}
}

// A checksum does not vouch for a writer. What is accepted must be safe for workers to index.
static void a_well_sealed_file_of_nonsense_is_refused_or_safe(void **state)
{
	struct bytes original = small_file(), file = {malloc(original.size), original.size};
	size_t accepted = 0;

	for (int round = 0; round < 4000; round++) {
		struct snapshot snapshot;
		struct error error;

		memcpy(file.data, original.data, file.size);
		for (uint64_t edits = 1 + random_below(3); edits; edits--)
			file.data[20 + random_below(file.size - 28)] =
				random_u64() >> random_below(64);
		reseal(file);
		if (!snapshot_decode(&snapshot, file.data, file.size, &error))
			continue;
		struct view *view = view_build(
			aligned_alloc(CACHE_LINE, view_memory_size(&snapshot)), &snapshot);

		for (uint32_t rank = 0; rank < snapshot.ranges.count; rank++) {
			const uint8_t *row = table_find(&view->table, snapshot.ranges.tokens[rank]);

			for (unsigned i = 0; i < row_owner_count(row, view->table.width); i++)
				assert_non_null(
					view->roster.entries[row_node(row, view->table.width, i)]
						.id);
		}
		free(view);
		snapshot_free(&snapshot);
		accepted++;
	}
	assert_in_range(accepted, 100, 3000);
	free(file.data);
	free(original.data);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_snapshot_reads_back_as_it_was_written),
		cmocka_unit_test(a_cut_at_any_byte_or_any_flipped_bit_is_refused),
		cmocka_unit_test(an_unknown_section_is_skipped_unless_it_is_required),
		cmocka_unit_test(an_unknown_format_or_placement_version_is_refused),
		cmocka_unit_test(a_row_with_padding_set_or_flagged_hot_is_refused),
		cmocka_unit_test(a_well_sealed_file_of_nonsense_is_refused_or_safe),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "tests/unit/support.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "dataplane/forward/flows.h"

static uint64_t key_of(uint64_t i)
{
	return flow_key(XXH3_64bits(&i, sizeof(i)), 7);
}

static union flow flow_of(uint64_t i, enum flow_state state)
{
	return (union flow){.node_number = i % 1000,
	                    .identity = 1 + i % 999,
	                    .state = state,
	                    .expires_s = UINT32_MAX - 1};
}

static size_t count_present(const struct flows *flows, size_t count)
{
	size_t present = 0;
	union flow flow;

	for (size_t i = 0; i < count; i++) {
		if (flows_find(flows, key_of(i), &flow)) {
			assert_int_equal(flow.word, flow_of(i, FLOW_ESTABLISHED).word);
			present++;
		}
	}
	return present;
}

static void a_million_flows_fit_in_under_64_bytes_each_and_a_syn_flood_evicts_none(void **state)
{
	const size_t count = 1 << 20;
	struct flows flows;
	struct error error;
	size_t added = 0;

	assert_ok(flows_open(&flows, NULL, count, &error));
	assert_true(flows.mapping_size <= 64 * count);
	for (size_t i = 0; i < count; i++)
		added += flows_add(&flows, key_of(i), flow_of(i, FLOW_ESTABLISHED), 1);
	assert_in_range(added, count - 20, count);
	for (size_t i = count; i < 5 * count; i++)
		flows_add(&flows, key_of(i), flow_of(i, FLOW_NEW), 1);
	assert_int_equal(count_present(&flows, count), added);
	flows_close(&flows);
}

static void a_slot_half_written_matches_neither_flow(void **state)
{
	struct flows flows;
	struct error error;
	union flow flow;

	assert_ok(flows_open(&flows, NULL, 1, &error));
	flows_add(&flows, key_of(1), flow_of(1, FLOW_NEW), 1);
	flows_find(&flows, key_of(1), &flow)->flow = flow_of(2, FLOW_NEW).word;
	assert_null(flows_find(&flows, key_of(1), &flow));
	assert_null(flows_find(&flows, key_of(2), &flow));
	flows_close(&flows);
}

static void flows_outlast_their_table_at_any_size_but_not_a_reboot(void **state)
{
	const size_t sizes[] = {10000, 10000, 50000, 4000};
	struct flows flows, other;
	struct error error;
	char path[256];

	snprintf(path, sizeof(path), "%s/flows", (char *)*state);
	for (size_t round = 0; round < COUNT_OF(sizes); round++) {
		assert_ok(flows_open(&flows, path, sizes[round], &error));
		for (size_t i = 0; !round && i < 1000; i++)
			flows_add(&flows, key_of(i), flow_of(i, FLOW_ESTABLISHED), 1);
		assert_int_equal(count_present(&flows, 1000), 1000);
		assert_false(flows_open(&other, path, sizes[round], &error));
		assert_contains(error.text, "another daemon");
		flows_close(&flows);
	}
	FILE *file = fopen(path, "r+");

	assert_false(fseek(file, 8, SEEK_SET) || fputc('?', file) == EOF ||
	             fclose(file)); // the boot's id
	assert_ok(flows_open(&flows, path, 4000, &error));
	assert_int_equal(count_present(&flows, 1000), 0);
	flows_close(&flows);
}

static void a_file_that_is_not_ours_is_left_alone(void **state)
{
	char path[256], link[256];
	struct flows flows;
	struct error error;
	struct stat status;

	snprintf(path, sizeof(path), "%s/notes", (char *)*state);
	snprintf(link, sizeof(link), "%s/link", (char *)*state);
	FILE *file = fopen(path, "w");

	assert_false(fputs("precious", file) == EOF || fclose(file) || chmod(path, 0600) ||
	             symlink(path, link));
	assert_false(flows_open(&flows, link, 100, &error));
	assert_false(flows_open(&flows, path, 100, &error));
	assert_contains(error.text, "not a flow table");
	assert_true(!stat(path, &status) && status.st_size == 8);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			a_million_flows_fit_in_under_64_bytes_each_and_a_syn_flood_evicts_none),
		cmocka_unit_test(a_slot_half_written_matches_neither_flow),
		test_in_directory(flows_outlast_their_table_at_any_size_but_not_a_reboot),
		test_in_directory(a_file_that_is_not_ours_is_left_alone),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

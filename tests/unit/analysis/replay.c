// Traces too large for the fixed tables, and the two ways of splitting a row.
#include "snapshot/placement/analysis/replay.h"

#include <stdio.h>

#include "snapshot/placement/analysis/distinct.h"
#include "tests/unit/support.h"

static struct error error;

// Closes the file.
static struct replay replayed(FILE *file)
{
	struct snapshot ring = compiled(cluster_of_size(2, 4, 0), NULL);
	struct replay replay;

	rewind(file);
	struct trace *trace = trace_open(fileno(file), "trace", NULL, &error);

	assert_ok(trace);
	assert_ok(replay_run(&replay, &ring, trace, &(struct replay_options){.hot_key_count = 10},
	                     &error));
	trace_close(trace);
	snapshot_free(&ring);
	fclose(file);
	return replay;
}

static void assert_hot_key(const struct hot_key *key, const char *prefix, unsigned number)
{
	char text[32];

	assert_int_equal(key->size, sprintf(text, "%s%u", prefix, number));
	assert_memory_equal(key->text, text, key->size);
}

static void a_long_list_without_repeats_is_counted_and_ranked_exactly(void **state)
{
	const unsigned count = MAX_DISTINCT + 100000; // no multiple of 7919, which shuffles
	FILE *file = tmpfile();

	for (uint64_t i = 0; i < count; i++)
		fprintf(file, "k%u,7,%u\n", (unsigned)(i * 7919 % count),
		        (unsigned)(i * 7919 % count));
	struct replay replay = replayed(file);

	assert_int_equal((uint64_t)replay.totals[MEASURE_KEYS], count);
	assert_int_equal((uint64_t)replay.totals[MEASURE_BYTES], 7 * count);
	for (unsigned i = 0; i < 10; i++) {
		assert_hot_key(&replay.hot->ranking[i], "k", count - 1 - i);
		assert_int_equal((uint64_t)replay.hot->ranking[i].requests, count - 1 - i);
	}
	replay_free(&replay);
}

static void a_long_log_gives_its_distinct_keys_and_late_hot_ones(void **state)
{
	const unsigned count = MAX_DISTINCT + 100000;
	unsigned requests[3] = {0};
	FILE *file = tmpfile();

	for (unsigned i = 0; i < 2 * count; i++) {
		fprintf(file, "k%u\n", i % count);
		for (unsigned hot = 0; hot < 3 && i > count; hot++) {
			if (i % (100 << hot) == 0) {
				fprintf(file, "hot%u\n", hot);
				requests[hot]++;
			}
		}
	}
	struct replay replay = replayed(file);

	assert_true(replay.keys_estimated);
	assert_in_range((uint64_t)replay.totals[MEASURE_KEYS], count - count / 200,
	                count + count / 200);
	for (unsigned i = 0; i < 3; i++) {
		const struct hot_key *key = &replay.hot->ranking[i];

		assert_hot_key(key, "hot", i);
		assert_in_range(requests[i], (uint64_t)key->requests, (uint64_t)key->at_most);
		assert_true(key->requests > 0.99 * requests[i]);
	}
	replay_free(&replay);
}

// A quoted first field sends a row to libcsv. The file spans several refills of the buffer.
static void plain_rows_split_as_libcsv_splits_them(void **state)
{
	struct rows *rows = calloc(1, sizeof(*rows));
	FILE *file = tmpfile();
	unsigned pairs = 0;
	struct row row;

	for (; ftell(file) < 5 * MAX_ROW_BYTES; pairs++) {
		const char *end = (const char *[]){"\n", "\r\n", "\r"}[random_below(3)];
		char text[40] = "";

		for (size_t i = random_below(sizeof(text)); i-- > 0;)
			text[i] = "ab1,, \t;'\xe9"[random_below(10)];
		fprintf(file, "\"x\",%s%sx,%s%s", text, end, text, end);
	}
	rewind(file);
	assert_ok(rows_open(rows, fileno(file), &error));
	rows_restart(rows, ',', false);
	for (unsigned line = 1; line <= 2 * pairs; line += 2) {
		char joined[2][128] = {0};

		for (unsigned side = 0; side < 2; side++) {
			assert_ok(rows_next(rows, &row, &error));
			assert_int_equal(row.line, line + side);
			for (unsigned i = 0, at = 0; i < row.count; i++)
				at += sprintf(joined[side] + at, "%.*s|", (int)row.fields[i].size,
				              row.fields[i].text);
		}
		assert_string_equal(joined[0], joined[1]);
	}
	assert_ok(rows_next(rows, &row, &error));
	assert_int_equal(row.count, 0);
	rows_close(rows);
	free(rows);
	fclose(file);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_long_list_without_repeats_is_counted_and_ranked_exactly),
		cmocka_unit_test(a_long_log_gives_its_distinct_keys_and_late_hot_ones),
		cmocka_unit_test(plain_rows_split_as_libcsv_splits_them),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

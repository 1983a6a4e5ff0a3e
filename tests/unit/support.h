// What the unit tests share.
#pragma once

// cmocka.h needs these first.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>
#undef fail // engine/error.h has one
#undef fail_msg

#include "snapshot/placement/placement.h"

// Fails the test with the message of the `error` in scope.
#define assert_ok(call) \
	do { \
		if (!(call)) \
			stop_test(error.text, __FILE__, __LINE__); \
	} while (0)

#define assert_contains(text, part) \
	do { \
		if (!strstr(text, part)) \
			stop_test(text, __FILE__, __LINE__); \
	} while (0)

_Noreturn void stop_test(const char *message, const char *file, int line);

// One stream for the program. It prints its seed, which RINGSIDE_TEST_SEED overrides.
uint64_t random_u64(void);
uint64_t random_below(uint64_t limit);

// A finished cluster called "test", with changes: immediate. Nodes are words of the form
// id[@zone][*weight], as in "a@east b@west*2".
struct cluster cluster_of(unsigned replicas, const char *nodes);

// Nodes n0, n1 and so on, dealt in turn to zones z0, z1 and so on, or to none.
struct cluster cluster_of_size(unsigned replicas, unsigned node_count, unsigned zone_count);

// Compiles the cluster, and frees it.
struct snapshot compiled(struct cluster cluster, const struct snapshot *previous);

// The ids of a row's owners, joined by commas. The text lasts until the next call.
const char *owner_ids(const struct snapshot *snapshot, const uint8_t *row);

// The row of a hash, by linear scan.
const uint8_t *scan_ranges(const struct ranges *ranges, uint64_t hash);

// A cmocka fixture whose state is the path of a new, empty directory.
int make_directory(void **state);
int remove_directory(void **state);
#define test_in_directory(test) \
	cmocka_unit_test_setup_teardown(test, make_directory, remove_directory)

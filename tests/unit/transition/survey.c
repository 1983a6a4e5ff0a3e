#include "tests/unit/transition/ring.h"

#include "control/transition/survey.h"

// In a transition, with some nodes down and some resyncing.
static struct ring any_ring(void **directory, enum step step)
{
	struct ring ring = ring_in(directory, staged(cluster_of_size(1 + random_below(3), 5, 0)));
	struct cluster next =
		staged(cluster_of_size(1 + random_below(3), 4 + 2 * random_below(2), 0));

	next.hasher.seed = random_below(2);
	ring_apply(&ring, next);
	ring_step(&ring, step);
	for (uint64_t count = random_below(3); count; count--) {
		const uint16_t number = random_below(snapshot_members(&ring.now).node_count);

		ring_mark(&ring, number, true);
		ring_mark(&ring, number, random_below(2));
	}
	return ring;
}

static void discard(struct ring *ring, void **directory)
{
	ring_close(ring);
	remove_directory(directory);
	make_directory(directory);
}

// A node that is left out would be neither fenced nor scanned, and yet be taken for verified.
static void every_node_that_a_key_needs_is_in_the_survey(void **state)
{
	static struct survey survey;
	unsigned checked = 0;

	for (int round = 0; round < 60; round++) {
		struct ring ring = any_ring(state, round % 3 ? STEP_CATCH_UP : STEP_CUT_OVER);
		const enum work work = round % 3 == 1 ? WORK_FILL : WORK_RESYNC;

		survey_make(&survey, &ring.now, work, false);
		for (uint64_t key = 0; key < 300; key++) {
			const struct owners row = ring_ask(&ring, key);
			const uint16_t source = owners_source(&row);

			for (unsigned i = 0; i < row.count; i++) {
				const uint16_t number = row.numbers[i];
				const bool is_vouched_for =
					work == WORK_RESYNC
						? survey.parts[number] & PART_RESYNCED
						: survey.obstacle == NO_NODE &&
							  !snapshot_health(&ring.now, number);

				if (role_is_read(row.marks[i]) || !is_vouched_for)
					continue;
				assert_int_not_equal(source, NO_NODE);
				assert_true(survey.parts[source] & PART_SOURCE);
				assert_true(survey.parts[number] & PART_TARGET);
				assert_true(survey.source_ranges[source] &&
				            survey.target_ranges[number]);
				checked++;
			}
		}
		discard(&ring, state);
	}
	assert_true(checked > 1000);
}

// A checksum does not vouch for a writer. What is accepted must be safe for workers to index.
static void a_well_sealed_state_of_nonsense_is_refused_or_safe(void **state)
{
	struct cluster old = staged(cluster_of(2, "a b")), new = staged(cluster_of(2, "b c"));
	struct error error;
	struct bytes file;
	size_t accepted = 0;

	old.vnodes = new.vnodes = new.hasher.seed = 1;
	struct ring ring = ring_in(state, old);

	ring_apply(&ring, new);
	ring_mark(&ring, 1, true);
	assert_ok(snapshot_encode(&ring.now, &file, &error));
	const size_t first = (uint8_t *)memmem(file.data, file.size, "MOVE", 4) - file.data;

	for (int round = 0; round < 3000; round++) {
		uint8_t *byte = &file.data[first + random_below(file.size - 8 - first)],
			was = *byte;
		struct snapshot snapshot;

		*byte = random_u64() >> random_below(64);
		memcpy(file.data + file.size - 8,
		       &(uint64_t){XXH3_64bits(file.data, file.size - 8)}, 8);
		const bool ok = snapshot_decode(&snapshot, file.data, file.size, &error);

		*byte = was;
		if (!ok)
			continue;
		free(ring.view);
		ring.view = view_build(aligned_alloc(CACHE_LINE, view_memory_size(&snapshot)),
		                       &snapshot);
		for (uint64_t key = 0; key < 10; key++) {
			const struct owners row = ring_ask(&ring, key);

			for (unsigned i = 0; i < row.count; i++)
				assert_non_null(ring.view->roster.entries[row.numbers[i]].id);
		}
		snapshot_free(&snapshot);
		accepted++;
	}
	assert_in_range(accepted, 100, 2500);
	free(file.data);
	ring_close(&ring);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		test_in_directory(every_node_that_a_key_needs_is_in_the_survey),
		test_in_directory(a_well_sealed_state_of_nonsense_is_refused_or_safe),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

// Readers, their memory, and swaps under them.
#include <sched.h>
#include <unistd.h>

#include "tests/unit/client/fixtures.h"

// The linker sends the library's calls through these.
static _Thread_local size_t watched_calls;

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses)
#define WATCH(type, name, parameters, ...) \
	type __real_##name parameters; \
	type __wrap_##name parameters; \
	type __wrap_##name parameters \
	{ \
		watched_calls++; \
		return __real_##name(__VA_ARGS__); \
	}
WATCH(void *, malloc, (size_t size), size)
WATCH(void *, calloc, (size_t count, size_t size), count, size)
WATCH(void *, realloc, (void *memory, size_t size), memory, size)
WATCH(void *, aligned_alloc, (size_t unit, size_t size), unit, size)
WATCH(void, free, (void *memory), memory)
WATCH(int, pthread_mutex_lock, (pthread_mutex_t * lock), lock)
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses)

struct arena {
	_Atomic size_t blocks, bytes, allowed;
};

static void *arena_allocate(void *context, size_t size)
{
	struct arena *arena = context;

	if (!arena->allowed)
		return NULL;
	arena->allowed--;
	arena->blocks++;
	arena->bytes += size;
	return aligned_alloc(CACHE_LINE, round_up(size, CACHE_LINE));
}

// Spoils the block, so that a reader still in it gives wrong answers even without a sanitizer.
static void arena_release(void *context, void *memory, size_t size)
{
	struct arena *arena = context;

	arena->blocks--;
	arena->bytes -= size;
	explicit_bzero(memory, size);
	free(memory);
}

static struct ringside_ring *open_in(struct arena *arena, struct ringside_cluster cluster)
{
	const struct ringside_options options = {
		.size = sizeof(options),
		.allocator = {arena_allocate, arena_release, arena},
	};

	return ringside_open_cluster(&cluster, &options, NULL);
}

static enum ringside_status update(struct ringside_ring *ring, size_t node_count)
{
	const struct ringside_cluster cluster = first_nodes(node_count, 3);

	return ringside_update(ring, &cluster, NULL);
}

static void a_lookup_neither_locks_nor_allocates_even_across_a_swap(void **state)
{
	struct arena arena = {.allowed = SIZE_MAX};
	struct ringside_ring *ring = open_in(&arena, first_nodes(3, 3));
	struct ringside_reader *reader = ringside_reader_open(ring);
	const struct ringside_hasher hasher = {.function = HASH_XXH3};
	static const struct ringside_key keys[RINGSIDE_MAX_BATCH + 1];
	static const uint64_t hashes[RINGSIDE_MAX_BATCH + 1];

	for (uint64_t epoch = 2; epoch < 8; epoch++) {
		assert_int_equal(update(ring, epoch), RINGSIDE_OK);
		assert_true(watched_calls > 0);
		watched_calls = 0;
		const struct ringside_answer *answer =
			epoch % 3 == 0 ? ringside_lookup(reader, "k", 1)
			: epoch % 3 == 1
				? ringside_lookup_keys(reader, keys, COUNT_OF(keys))
				: ringside_lookup_hashes(reader, &hasher, hashes, COUNT_OF(hashes));

		assert_int_equal(answer->epoch, epoch);
		assert_int_equal(answer->count, epoch % 3 ? RINGSIDE_MAX_BATCH : 1);
		assert_false(ringside_owns(answer, 0, "z", "", RINGSIDE_WRITE));
		assert_true(ringside_valid_for_ms(answer));
		assert_int_equal(watched_calls, 0);
	}
	ringside_reader_close(reader);
	ringside_close(ring);
}

static void an_idle_reader_keeps_its_answer_and_holds_only_one_view(void **state)
{
	struct arena arena = {.allowed = SIZE_MAX};
	struct ringside_ring *ring = open_in(&arena, first_nodes(1, 3));
	struct ringside_reader *reader = ringside_reader_open(ring);
	const struct ringside_answer *answer = ringside_lookup(reader, "k", 1);

	for (int i = 0; i < 100; i++)
		assert_int_equal(update(ring, 8), RINGSIDE_OK);
	assert_string_equal(answered_ids(answer, 0), "a");
	assert_int_equal(arena.blocks, 4); // the ring, the reader, its view and the newest
	ringside_reader_close(reader);
	assert_int_equal(arena.blocks, 2);
	ringside_close(ring);
	assert_int_equal(arena.bytes, 0);
}

static void an_allocator_that_runs_out_loses_nothing(void **state)
{
	struct arena arena = {.allowed = 1};

	assert_null(open_in(&arena, first_nodes(1, 3)));
	assert_int_equal(arena.bytes, 0);
	arena.allowed = 3;
	struct ringside_ring *ring = open_in(&arena, first_nodes(1, 3));
	struct ringside_reader *reader = ringside_reader_open(ring);

	assert_null(ringside_reader_open(ring));
	assert_int_equal(update(ring, 2), RINGSIDE_FAILED);
	assert_string_equal(answered_ids(ringside_lookup(reader, "k", 1), 0), "a");
	arena.allowed = 1;
	assert_int_equal(update(ring, 2), RINGSIDE_OK);
	assert_int_equal(ringside_lookup(reader, "k", 1)->epoch, 2);
	ringside_reader_close(reader);
	ringside_close(ring);
	assert_int_equal(arena.bytes, 0);
}

enum {
	THREADS = 6,
	SWAPS = 600,
	KEYS = 32,
	VARIANTS = 6, // epoch e has 3 + e % VARIANTS nodes
};

struct race {
	struct ringside_ring *ring;
	struct ringside_key keys[KEYS];
	char primaries[VARIANTS][KEYS];
	_Atomic uint64_t newest_seen, wrong;
};

static char primary_of(const struct ringside_answer *answer, size_t index)
{
	struct ringside_owner owners[RINGSIDE_MAX_OWNERS];

	return (char)(ringside_owners(answer, index, owners) == 3 ? *owners[0].id : 0);
}

static void *read_until_the_last_epoch(void *context)
{
	struct race *race = context;

	for (uint64_t epoch = 0; epoch < SWAPS;) {
		struct ringside_reader *reader = ringside_reader_open(race->ring);

		for (int turn = 0; turn < 20; turn++) {
			const struct ringside_answer *answer =
				ringside_lookup_keys(reader, race->keys, KEYS);

			race->wrong += answer->epoch < epoch;
			race->newest_seen = epoch = answer->epoch;
			if (turn % 4 == 0)
				sched_yield(); // with the answer in hand
			for (size_t i = 0; i < KEYS; i++)
				race->wrong += primary_of(answer, i) !=
				               race->primaries[epoch % VARIANTS][i];
		}
		ringside_reader_close(reader);
	}
	return NULL;
}

static void many_threads_answer_from_the_epoch_they_name_through_swaps(void **state)
{
	struct arena arena = {.allowed = SIZE_MAX};
	struct race race = {0};
	pthread_t threads[THREADS];

	for (size_t i = 0; i < KEYS; i++)
		race.keys[i] = (struct ringside_key){"a key, and every one of its prefixes", i};
	for (size_t variant = 0; variant < VARIANTS; variant++) {
		struct ringside_ring *ring = open_in(&arena, first_nodes(3 + variant, 3));
		struct ringside_reader *reader = ringside_reader_open(ring);

		for (size_t i = 0; i < KEYS; i++)
			race.primaries[variant][i] =
				primary_of(ringside_lookup_keys(reader, race.keys, KEYS), i);
		ringside_reader_close(reader);
		ringside_close(ring);
	}
	race.ring = open_in(&arena, first_nodes(4, 3));
	for (int i = 0; i < THREADS; i++)
		assert_int_equal(
			pthread_create(&threads[i], NULL, read_until_the_last_epoch, &race), 0);
	for (uint64_t epoch = 2; epoch <= SWAPS; epoch++) {
		assert_int_equal(update(race.ring, 3 + epoch % VARIANTS), RINGSIDE_OK);
		while (race.newest_seen < epoch)
			sched_yield();
	}
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	assert_int_equal(race.wrong, 0);
	ringside_close(race.ring);
	assert_int_equal(arena.bytes, 0);
}

static void the_thread_follows_a_relative_store_after_a_change_of_directory(void **state)
{
	struct snapshot current = {0};

	publish(*state, &current, 1, "a");
	assert_int_equal(chdir(*state), 0);
	struct ringside_ring *ring = ringside_open_store(".", NULL, NULL);
	struct ringside_reader *reader = ringside_reader_open(ring);

	assert_int_equal(chdir("/"), 0);
	for (int i = 0; i < 10; i++) {
		const uint64_t deadline_ns = clock_now_ns() + 20 * NS_PER_SECOND;

		publish(*state, &current, 1, i % 2 ? "a" : "b");
		while (ringside_lookup(reader, "k", 1)->epoch < current.record.epoch) {
			assert_true(clock_now_ns() < deadline_ns);
			sched_yield();
		}
		assert_string_equal(answered_ids(ringside_lookup(reader, "k", 1), 0),
		                    i % 2 ? "a" : "b");
	}
	assert_in_range(ringside_valid_for_ms(ringside_lookup(reader, "k", 1)), 1, 10000);
	ringside_reader_close(reader);
	ringside_close(ring);
	snapshot_free(&current);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_lookup_neither_locks_nor_allocates_even_across_a_swap),
		cmocka_unit_test(an_idle_reader_keeps_its_answer_and_holds_only_one_view),
		cmocka_unit_test(an_allocator_that_runs_out_loses_nothing),
		cmocka_unit_test(many_threads_answer_from_the_epoch_they_name_through_swaps),
		test_in_directory(the_thread_follows_a_relative_store_after_a_change_of_directory),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

// What every kind of store promises. It runs on a directory, or on the location that it is given.
#include <pthread.h>
#include <stdio.h>

#include "control/stores/stores.h"
#include "tests/unit/support.h"

enum {
	WHOLE = 64 << 10,
	CHUNK = 1 << 20,
	RACERS = 4,
};

static const char *given;

static struct store *opened(void **state)
{
	struct error error;
	struct store *store = store_open(given ? given : *state, &error);

	assert_ok(store);
	return store;
}

static struct bytes random_value(void)
{
	static const size_t sizes[] = {0, 1, 2, 3, 20, WHOLE, WHOLE + 1, CHUNK, 2 * CHUNK + 1};
	const size_t size = sizes[random_below(COUNT_OF(sizes))];
	struct bytes value = {malloc(size + 8), size};

	for (size_t at = 0; at < size; at += 8)
		memcpy(value.data + at, &(uint64_t){random_u64()}, 8);
	if (size == 20) // the start of what stands in etcd for a value in chunks
		memcpy(value.data, "ringside chunks 0 1 2", size);
	return value;
}

static void assert_holds(struct store *store, const char *name, const struct bytes *wanted)
{
	struct error error;
	struct bytes value;

	if (!wanted->data) {
		assert_false(store->methods->get(store, name, SIZE_MAX / 2, &value, &error));
		assert_int_equal(error.kind, ERROR_NOT_FOUND);
		return;
	}
	assert_ok(store->methods->get(store, name, wanted->size, &value, &error));
	assert_int_equal(value.size, wanted->size);
	assert_true(!memcmp(value.data, wanted->data, value.size) && !value.data[value.size]);
	free(value.data);
	if (wanted->size)
		assert_false(store->methods->get(store, name, wanted->size - 1, &value, &error));
}

static void count_name(void *count, const char *name)
{
	*(int *)count += *name == 'v';
}

static void any_series_of_writes_leaves_what_a_model_says(void **state)
{
	static const char *const names[] = {"v", "v-longer"};
	struct store *store = opened(state);
	struct bytes model[2] = {0};
	struct error error;

	for (int step = 0; step < 40; step++) {
		const unsigned which = random_below(2), action = random_below(5);
		const char *name = names[which];
		struct bytes value = random_value(), *held = &model[which];
		const bool is_same = held->data && held->size == value.size &&
		                     !memcmp(held->data, value.data, value.size);
		int listed = 0;

		if (!is_same) {
			assert_false(store->methods->swap(store, name, &value, &value, &error));
			assert_int_equal(error.kind, ERROR_CONFLICT);
		}
		if (held->data) {
			assert_false(store->methods->swap(store, name, NULL, &value, &error));
			assert_int_equal(error.kind, ERROR_CONFLICT);
		}
		if (action == 0) {
			store->methods->remove(store, name);
			free(value.data);
			value = (struct bytes){0};
		} else if (action == 1) {
			assert_ok(store->methods->put(store, name, &value, &error));
		} else {
			assert_ok(store->methods->swap(store, name, held->data ? held : NULL,
			                               &value, &error));
		}
		free(held->data);
		*held = value;
		assert_holds(store, name, held);
		assert_ok(store->methods->list(store, count_name, &listed, &error));
		assert_int_equal(listed, !!model[0].data + !!model[1].data);
	}
	for (int i = 0; i < 2; i++) {
		assert_holds(store, names[i], &model[i]);
		free(model[i].data);
	}
	store_close(store);
}

struct racer {
	pthread_t thread;
	struct store *store;
	struct bytes value;
	struct error error;
	bool has_won;
};

static void *race(void *context)
{
	struct racer *racer = context;

	racer->has_won = racer->store->methods->swap(racer->store, "raced", NULL, &racer->value,
	                                             &racer->error);
	return NULL;
}

static void of_large_values_swapped_in_at_once_one_wins_whole(void **state)
{
	struct racer racers[RACERS];
	int winners = 0;

	for (int i = 0; i < RACERS; i++) {
		racers[i] = (struct racer){.store = opened(state),
		                           .value = {malloc(2 * CHUNK), 2 * CHUNK}};
		memset(racers[i].value.data, i, 2 * CHUNK);
		assert_false(pthread_create(&racers[i].thread, NULL, race, &racers[i]));
	}
	for (int i = 0; i < RACERS; i++)
		pthread_join(racers[i].thread, NULL);
	for (int i = 0; i < RACERS; i++) {
		winners += racers[i].has_won;
		if (racers[i].has_won)
			assert_holds(racers[i].store, "raced", &racers[i].value);
		else
			assert_int_equal(racers[i].error.kind, ERROR_CONFLICT);
		free(racers[i].value.data);
		store_close(racers[i].store);
	}
	assert_int_equal(winners, 1);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		test_in_directory(any_series_of_writes_leaves_what_a_model_says),
		test_in_directory(of_large_values_swapped_in_at_once_one_wins_whole),
	};

	given = argc > 1 ? argv[1] : NULL;
	return cmocka_run_group_tests(tests, NULL, NULL);
}

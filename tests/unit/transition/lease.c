#include "tests/unit/support.h"

#include <unistd.h>

#include "control/transition/lease.h"

enum { TERM_MS = 40 };

static struct lease lease_in(void **directory)
{
	struct error error;
	struct store *store = store_open_directory(*directory, &error);

	assert_ok(store);
	return (struct lease){.store = store, .name = "lease", .term_ms = TERM_MS};
}

static void assert_taken(struct lease *lease)
{
	struct error error;

	assert_false(lease_hold(lease, &error));
	assert_int_equal(error.kind, ERROR_CONFLICT);
	assert_false(lease_is_held(lease));
}

static void a_lease_that_is_renewed_is_never_taken(void **state)
{
	struct lease holder = lease_in(state), rival = lease_in(state);
	struct error error;

	for (int i = 0; i < 6; i++) {
		assert_ok(lease_hold(&holder, &error));
		assert_int_equal(holder.token, 1);
		assert_taken(&rival);
		assert_int_equal(rival.rival_is_alive, i > 0);
		usleep(TERM_MS * 1000 / 2);
	}
	store_close(holder.store);
	store_close(rival.store);
}

static void a_silent_holder_loses_the_lease_after_its_term_and_cannot_raise_its_token(void **state)
{
	struct lease holder = lease_in(state), rival = lease_in(state);
	struct error error;

	assert_ok(lease_hold(&holder, &error));
	while (!lease_hold(&rival, &error))
		usleep(1000);
	assert_false(lease_is_held(&holder));
	assert_int_equal(rival.token, 2);
	assert_false(lease_raise(&holder, &error));
	assert_taken(&holder);
	lease_release(&rival);
	assert_false(lease_raise(&holder, &error));
	assert_ok(lease_hold(&holder, &error));
	assert_int_equal(holder.token, 3);
	store_close(holder.store);
	store_close(rival.store);
}

static void tokens_rise_even_when_the_store_forgets(void **state)
{
	struct lease first = lease_in(state), second = lease_in(state);
	char holder[LEASE_HOLDER_SIZE];
	struct error error;

	assert_ok(lease_hold(&first, &error) && lease_raise(&first, &error));
	first.store->methods->remove(first.store, "lease");
	assert_ok(lease_hold(&first, &error));
	assert_int_equal(first.token, 3);
	first.store->methods->remove(first.store, "lease");
	second.lowest_token = 1000;
	assert_ok(lease_hold(&second, &error));
	assert_int_equal(second.token, 1000);
	assert_ok(lease_read_holder(first.store, "lease", holder, &error));
	assert_contains(holder, "process");
	store_close(first.store);
	store_close(second.store);
}

static const struct store_methods *real_methods;

static bool swap_and_time_out(struct store *store, const char *name, const struct bytes *expected,
                              const struct bytes *value, struct error *error)
{
	return real_methods->swap(store, name, expected, value, error) &&
	       fail_as(error, ERROR_TIMED_OUT, "no reply");
}

static void a_write_whose_reply_was_lost_is_recognised(void **state)
{
	struct lease lease = lease_in(state);
	struct store_methods deaf = *(real_methods = lease.store->methods);
	struct error error;

	deaf.swap = swap_and_time_out;
	lease.store->methods = &deaf;
	assert_false(lease_hold(&lease, &error));
	assert_false(lease_is_held(&lease));
	lease.store->methods = real_methods;
	assert_ok(lease_hold(&lease, &error));
	assert_int_equal(lease.token, 1);
	store_close(lease.store);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		test_in_directory(a_lease_that_is_renewed_is_never_taken),
		test_in_directory(
			a_silent_holder_loses_the_lease_after_its_term_and_cannot_raise_its_token),
		test_in_directory(tokens_rise_even_when_the_store_forgets),
		test_in_directory(a_write_whose_reply_was_lost_is_recognised),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

// The library as a storage server and its clients use it.
#include "tests/unit/client/fixtures.h"

// A process with its own copy of the ring, which it refreshes only when it has reason to.
struct process {
	struct ringside_ring *ring;
	struct ringside_reader *reader;
	int reports;
};

static void count_report(void *context, const char *message)
{
	((struct process *)context)->reports++;
}

static void start(struct process *process, const char *store)
{
	const struct ringside_options options = {
		.size = sizeof(options),
		.manual_refresh = true,
		.report = count_report,
		.report_context = process,
	};

	*process = (struct process){.ring = ringside_open_store(store, &options, NULL)};
	assert_non_null(process->ring);
	process->reader = ringside_reader_open(process->ring);
}

static void stop(struct process *process)
{
	ringside_reader_close(process->reader);
	ringside_close(process->ring);
}

// The server of docs/library.md.
static bool accepts(struct process *server, const char *id, int key, uint64_t lineage,
                    uint64_t epoch)
{
	const struct ringside_answer *answer = ringside_lookup(server->reader, &key, sizeof(key));

	if (ringside_check_sender(answer, lineage, epoch) == RINGSIDE_SENDER_AHEAD) {
		ringside_refresh(server->ring, NULL);
		answer = ringside_lookup(server->reader, &key, sizeof(key));
	}
	return ringside_check_sender(answer, lineage, epoch) == RINGSIDE_SENDER_CURRENT &&
	       ringside_owns(answer, 0, id, "", RINGSIDE_WRITE) && ringside_valid_for_ms(answer);
}

// Returns the id of the server that took the write.
static char write_key(struct process *client, struct process *servers, int key, int *retries)
{
	for (;; ++*retries) {
		const struct ringside_answer *answer =
			ringside_lookup(client->reader, &key, sizeof(key));
		const char *id = answered_ids(answer, 0);

		if (accepts(&servers[*id - 'a'], id, key, answer->lineage, answer->epoch))
			return *id;
		assert_int_equal(*retries, 0);
		assert_int_equal(ringside_refresh(client->ring, NULL), RINGSIDE_OK);
	}
}

static void with_two_epochs_live_a_client_retries_to_the_right_owner(void **state)
{
	struct process servers[3], clients[40];
	struct snapshot current = {0};
	int moved = 0;

	publish(*state, &current, 1, "a b");
	for (size_t i = 0; i < COUNT_OF(servers); i++)
		start(&servers[i], *state);
	for (size_t i = 0; i < COUNT_OF(clients); i++)
		start(&clients[i], *state);
	publish(*state, &current, 1, "a b c");
	// The old owners have heard of epoch 2. The new one has not, nor have the clients.
	ringside_refresh(servers[0].ring, NULL);
	ringside_refresh(servers[1].ring, NULL);
	for (int key = 0; key < (int)COUNT_OF(clients); key++) {
		const uint8_t *row = scan_ranges(&current.ranges, XXH3_64bits(&key, sizeof(key)));
		const char owner = *owner_ids(&current, row);
		int retries = 0;

		assert_int_equal(write_key(&clients[key], servers, key, &retries), owner);
		assert_int_equal(retries, 1);
		assert_int_equal(accepts(&servers[0], "a", key, current.lineage, 2), owner == 'a');
		assert_false(accepts(&servers[0], "a", key, current.lineage + 1, 2));
		moved += owner == 'c';
		stop(&clients[key]);
	}
	assert_in_range(moved, 5, 25);
	for (size_t i = 0; i < COUNT_OF(servers); i++)
		stop(&servers[i]);
	snapshot_free(&current);
}

static void reads_and_writes_go_by_role_health_and_address(void **state)
{
	static const struct roster_entry entries[] = {{"a", "", "old:1", 0}, {"a", "", "new:1", 0}};
	static const struct {
		unsigned mark;
		bool reads, writes;
	} cases[] = {
		{ROLE_PRIMARY, true, true},
		{ROLE_REPLICA, true, true},
		{ROLE_STANDIN, true, true},
		{ROLE_INCOMING, false, true},
		{ROLE_OUTGOING, false, true},
		{ROLE_REPLICA | MARK_DOWN, false, false},
		{ROLE_INCOMING | MARK_DOWN, false, false},
		{ROLE_NONE, false, false},
	};
	uint8_t row[ROW_SIZE(2)] = {0};
	const struct ringside_answer answer = {
		.rows = row,
		.row_size = sizeof(row),
		.width = 2,
		.nodes = &(struct roster){.entries = entries},
	};

	row_set_mark(row, 0, ROLE_PRIMARY);
	row_set_node(row, 2, 1, 1);
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		row_set_mark(row, 1, cases[i].mark);
		assert_int_equal(ringside_owns(&answer, 0, "a", "new:1", RINGSIDE_READ),
		                 cases[i].reads);
		assert_int_equal(ringside_owns(&answer, 0, "a", "new:1", RINGSIDE_WRITE),
		                 cases[i].writes);
		assert_true(ringside_owns(&answer, 0, "a", "old:1", RINGSIDE_READ));
		assert_false(ringside_owns(&answer, 0, "a", NULL, RINGSIDE_READ));
		assert_false(ringside_owns(&answer, 0, "b", "old:1", RINGSIDE_WRITE));
	}
}

static void a_store_made_anew_is_refused_and_answers_stop_being_valid(void **state)
{
	struct snapshot first = {0}, second = {0};
	struct ringside_error error;
	struct process process;

	assert_null(ringside_open_store(*state, NULL, &error));
	assert_int_equal(error.status, RINGSIDE_NOT_FOUND);
	publish(*state, &first, 1, "a");
	start(&process, *state);
	assert_in_range(ringside_refresh_interval_ms(process.ring), 1, 2500);
	assert_int_equal(remove_directory(&(void *){strdup(*state)}), 0);
	publish(*state, &second, 1, "b");
	for (int i = 0; i < 2; i++)
		assert_int_equal(ringside_refresh(process.ring, &error), RINGSIDE_REFUSED);
	assert_contains(error.message, "lineage");
	assert_int_equal(process.reports, 1);
	assert_string_equal(answered_ids(ringside_lookup(process.reader, "k", 1), 0), "a");
	assert_int_equal(ringside_valid_for_ms(ringside_lookup(process.reader, "k", 1)), 0);
	assert_int_equal(ringside_update(process.ring, NULL, NULL), RINGSIDE_INVALID);
	stop(&process);
	snapshot_free(&first);
	snapshot_free(&second);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		test_in_directory(with_two_epochs_live_a_client_retries_to_the_right_owner),
		cmocka_unit_test(reads_and_writes_go_by_role_health_and_address),
		test_in_directory(a_store_made_anew_is_refused_and_answers_stop_being_valid),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

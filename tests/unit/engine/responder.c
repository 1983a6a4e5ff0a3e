#include "tests/unit/support.h"

#include <stdio.h>

#include "engine/responder.h"
#include "engine/shares.h"
#include "snapshot/config/text.h"
#include "snapshot/placement/diff.h"

struct server {
	struct responder responder;
	struct catalog catalog;
};

struct packet {
	uint8_t bytes[WIRE_MAX_DATAGRAM];
	size_t size;
};

static void add_ring(struct server *server, struct cluster cluster, uint16_t number,
                     const char *name)
{
	struct error error;

	cluster.number = number;
	assert_ok(cluster_set_name(&cluster, name, &error));
	struct snapshot snapshot = compiled(cluster, NULL);

	snapshot.lineage = 0x0123456789abcdef;
	snapshot.record.epoch = 7;
	struct view *view =
		view_build(aligned_alloc(CACHE_LINE, view_memory_size(&snapshot)), &snapshot);

	view->valid_until_ns = 9500 * NS_PER_MS;
	server->catalog.ring_numbers[server->catalog.count] = number;
	server->catalog.views[server->catalog.count++] = view;
	snapshot_free(&snapshot);
}

// Ring 0 is the manual's. Ring 1 is wide and has a hash tag, 2 is the reference, and 3 is empty.
static int start_server(void **state)
{
	struct server *server = *state =
		memset(aligned_alloc(CACHE_LINE, sizeof(*server)), 0, sizeof(*server));
	struct cluster manual = cluster_of(2, "a@east b@west c@west"),
		       wide = cluster_of_size(16, 20, 3);

	for (int i = 0; i < 3; i++) {
		free(manual.nodes[i].address);
		assert_true(asprintf(&manual.nodes[i].address, "10.0.0.%d:6379", i + 1) > 0);
	}
	memcpy(wide.hasher.tag, "{}", 2);
	add_ring(server, manual, 0, "kv");
	add_ring(server, wide, 1, "wide");
	add_ring(server, cluster_of_size(3, 120, 3), 2, "reference");
	add_ring(server, cluster_of(1, ""), 3, "empty");
	return 0;
}

static int stop_server(void **state)
{
	struct server *server = *state;

	for (uint32_t slot = 0; slot < server->catalog.count; slot++)
		free(server->catalog.views[slot]);
	free(server);
	return 0;
}

// Each datagram gets a block of exactly its size, so that a sanitizer sees any step outside it.
static void answer_at(struct server *server, struct packet *packets, size_t count, uint64_t now_ns)
{
	struct datagram datagrams[BURST];

	for (size_t i = 0; i < count; i++)
		datagrams[i] = (struct datagram){memcpy(malloc(packets[i].size + !packets[i].size),
		                                        packets[i].bytes, packets[i].size),
		                                 packets[i].size};
	size_t silenced =
		responder_answer(&server->responder, &server->catalog, datagrams, count, now_ns);

	for (size_t i = 0; i < count; i++) {
		assert_true(datagrams[i].size <= packets[i].size);
		memcpy(packets[i].bytes, datagrams[i].bytes, packets[i].size = datagrams[i].size);
		silenced -= !packets[i].size;
		free(datagrams[i].bytes);
	}
	assert_int_equal(silenced, 0);
}

static const struct wire_reply *answer(struct server *server, struct packet *packet)
{
	answer_at(server, packet, 1, 0);
	return wire_read_reply(packet->bytes, packet->size);
}

static struct wire_request *ask_for(struct packet *packet, uint16_t ring, const char *key,
                                    size_t room)
{
	*(struct wire_request *)packet->bytes = wire_request_header(WIRE_KEYS, ring);
	packet->size = wire_put_keys(packet->bytes, sizeof(packet->bytes), room,
	                             &(struct key){key, strlen(key)}, 1);
	return (struct wire_request *)packet->bytes;
}

static void the_manual_s_packets_are_answered_as_it_shows(void **state)
{
	FILE *manual = fopen(SOURCE_ROOT "/docs/protocol.md", "r");
	static struct packet sides[2];
	size_t examples = 0, size;
	struct error error;
	char line[256];

	assert_non_null(manual);
	while (fgets(line, sizeof(line), manual)) {
		struct packet *side = &sides[line[0] == '<'];

		for (char *word = strtok(line + 1, " \n"); word && strchr("<>", line[0]);
		     word = strtok(NULL, " \n")) {
			assert_ok(text_from_hex(word, strlen(word), &size, &error));
			memcpy(side->bytes + side->size, word, size);
			side->size += size;
		}
		if (line[0] == '`' && sides[1].size) {
			assert_non_null(answer(*state, &sides[0]));
			assert_int_equal(sides[0].size, sides[1].size);
			assert_memory_equal(sides[0].bytes, sides[1].bytes, sides[1].size);
			sides[0].size = sides[1].size = 0;
			examples++;
		}
	}
	fclose(manual);
	assert_int_equal(examples, 6);
}

static void each_mistake_has_its_status(void **state)
{
	static struct packet packet;

	ask_for(&packet, 0, "key", 8)->version = 2;
	assert_int_equal(answer(*state, &packet)->status, WIRE_BAD_VERSION);
	ask_for(&packet, 0, "key", 8)->operation = 5;
	assert_int_equal(answer(*state, &packet)->status, WIRE_BAD_OPERATION);
	ask_for(&packet, 0, "key", 8)->flags = 0x10;
	assert_int_equal(answer(*state, &packet)->status, WIRE_BAD_OPERATION);
	ask_for(&packet, 9, "key", 8);
	assert_int_equal(answer(*state, &packet)->status, WIRE_UNKNOWN_RING);
	ask_for(&packet, 0, "key", 8)->operation = WIRE_HASHES;
	assert_int_equal(answer(*state, &packet)->status, WIRE_HASH_MISMATCH);
	ask_for(&packet, 0, "a longer key", 8)->count = 2;
	assert_int_equal(answer(*state, &packet)->status, WIRE_MALFORMED);
	ask_for(&packet, 0, "k", 0);
	assert_int_equal(answer(*state, &packet)->status, WIRE_NO_ROOM);
	for (int size = WIRE_MAX_KEY_BYTES; size <= WIRE_MAX_KEY_BYTES + 1; size++) {
		store_u16(ask_for(&packet, 0, "", 2000) + 1, size);
		assert_int_equal(answer(*state, &packet)->status,
		                 size > WIRE_MAX_KEY_BYTES ? WIRE_KEY_TOO_LONG : WIRE_OK);
	}
}

static void a_reply_tells_the_client_s_epoch_and_the_time_left(void **state)
{
	const struct server *server = *state;
	const uint64_t old_before = server->responder.rings[0].old_epoch_requests;
	const uint64_t epochs[] = {0, 6, 7, 8},
		       flags[] = {0, WIRE_CLIENT_OLDER, 0, WIRE_CLIENT_NEWER};
	const uint64_t now_ms[] = {0, 9499, 9500, 20000}, left_ms[] = {9500, 1, 0, 0};
	static struct packet packet;

	for (size_t i = 0; i < COUNT_OF(epochs); i++) {
		ask_for(&packet, 0, "key", 8)->epoch = epochs[i];
		answer_at(*state, &packet, 1, now_ms[i] * NS_PER_MS);
		assert_int_equal(wire_read_reply(packet.bytes, packet.size)->flags, flags[i]);
		assert_int_equal(wire_read_reply(packet.bytes, packet.size)->valid_for_ms,
		                 left_ms[i]);
	}
	assert_int_equal(server->responder.rings[0].old_epoch_requests, old_before + 1);
}

static void an_empty_ring_answers_no_owner(void **state)
{
	static struct packet packet;

	ask_for(&packet, 3, "key", 8);
	const struct wire_reply *reply = answer(*state, &packet);

	assert_int_equal(reply->count, 1);
	assert_true(row_flags((const uint8_t *)(reply + 1)) & ROW_NO_OWNER);
}

static void a_reply_answers_the_keys_that_fit(void **state)
{
	static struct packet packet;

	ask_for(&packet, 2, "", 5 * ROW_SIZE(3) + 7)->count = 20; // the padding reads as empty keys
	assert_int_equal(answer(*state, &packet)->count, 5);
	ask_for(&packet, 3, "", 8000)->count = 2000;
	assert_int_equal(answer(*state, &packet)->count, WIRE_MAX_ROWS);
}

static void keys_of_one_size_may_be_followed_by_another_or_cut_short(void **state)
{
	static const char letters[] = "abcdefghijklmnopqrstuvwxyz";
	static struct packet request, packet;
	struct key keys[9];
	const size_t count = COUNT_OF(keys);
	const struct view *view = ((struct server *)*state)->catalog.views[2];

	for (size_t odd = 0; odd <= count; odd++) {
		for (size_t i = 0; i < count; i++)
			keys[i] = (struct key){letters + i, i == odd ? 11 : 12};
		*(struct wire_request *)request.bytes = wire_request_header(WIRE_KEYS, 2);
		request.size = wire_put_keys(request.bytes, sizeof(request.bytes), 0, keys, count);
		packet = request;
		assert_int_equal(answer(*state, &packet)->count, count);
		for (size_t i = 0; i < count; i++)
			assert_memory_equal(
				packet.bytes + WIRE_HEADER_SIZE + i * view->row_size,
				table_find(&view->table,
			                   hasher_hash(&view->hasher, keys[i].bytes, keys[i].size)),
				view->row_size);
		for (size_t cut = 1; cut < 30; cut++) {
			packet = request;
			packet.size -= cut;
			assert_int_equal(answer(*state, &packet)->status, WIRE_MALFORMED);
		}
	}
}

// Mostly well formed, with padding that no reply may echo.
static void make_random_request(struct packet *packet)
{
	static const char letters[1200] = "some{tagged}key";
	struct wire_request *request = (struct wire_request *)packet->bytes;
	struct key keys[WIRE_MAX_ROWS];
	const size_t count = random_below(4) ? 1 : random_below(1 << random_below(11));

	for (size_t i = 0; i < count; i++)
		keys[i] = (struct key){letters + random_below(8),
		                       random_below(1 + (1 << random_below(count > 9 ? 3 : 11)))};
	*request = wire_request_header(random_below(2) ? WIRE_KEYS : random_below(6),
	                               random_below(2) ? 2 : random_below(5));
	request->flags = !random_below(5);
	request->hash_function = request->operation == WIRE_HASHES;
	request->epoch = random_below(9);
	request->first_node = random_below(130);
	packet->size = wire_put_keys(packet->bytes, sizeof(packet->bytes) - 400, 0, keys, count);
	const size_t padding = random_below(400);

	memset(packet->bytes + packet->size, 0xee, padding);
	packet->size += padding;
	if (!random_below(8))
		packet->bytes[random_below(WIRE_HEADER_SIZE + 2)] ^= 1 << random_below(8);
	if (!random_below(8))
		packet->size = random_below(packet->size);
}

static void a_burst_is_answered_as_its_requests_are_alone_and_no_reply_is_answered(void **state)
{
	static struct packet burst[BURST], alone[BURST];
	size_t lookups = 0;

	for (int round = 0; round < 400; round++) {
		const size_t count = 1 + random_below(BURST);

		for (size_t i = 0; i < count; i++) {
			make_random_request(&burst[i]);
			alone[i] = burst[i];
		}
		answer_at(*state, burst, count, 0);
		for (size_t i = 0; i < count; i++) {
			const struct wire_reply *reply = answer(*state, &alone[i]);

			assert_int_equal(burst[i].size, alone[i].size);
			assert_memory_equal(burst[i].bytes, alone[i].bytes, alone[i].size);
			assert_true(!alone[i].size || reply);
			assert_null(memmem(alone[i].bytes, alone[i].size, "\xee\xee", 2));
			lookups += reply ? reply->count : 0;
		}
		answer_at(*state, burst, count, 0);
		for (size_t i = 0; i < count; i++)
			assert_int_equal(burst[i].size, 0);
	}
	assert_true(lookups > 10000);
}

static void a_burst_of_the_largest_requests_is_answered_whole(void **state)
{
	const struct view *view = ((struct server *)*state)->catalog.views[2];
	static struct packet packets[BURST];
	static uint64_t hashes[BURST][WIRE_MAX_ROWS];

	for (size_t i = 0; i < BURST; i++) {
		for (size_t j = 0; j < WIRE_MAX_ROWS; j++)
			hashes[i][j] = random_u64();
		*(struct wire_request *)packets[i].bytes = wire_request_header(WIRE_HASHES, 2);
		((struct wire_request *)packets[i].bytes)->hash_function = HASH_XXH3;
		packets[i].size = wire_put_hashes(packets[i].bytes, WIRE_MAX_DATAGRAM, ROW_SIZE(3),
		                                  hashes[i], WIRE_MAX_ROWS);
	}
	answer_at(*state, packets, BURST, 0);
	for (size_t i = 0; i < BURST; i++) {
		assert_int_equal(wire_read_reply(packets[i].bytes, packets[i].size)->count,
		                 WIRE_MAX_ROWS);
		for (size_t j = 0; j < WIRE_MAX_ROWS; j++)
			assert_memory_equal(packets[i].bytes + WIRE_HEADER_SIZE + j * ROW_SIZE(3),
			                    table_find(&view->table, hashes[i][j]), ROW_SIZE(3));
	}
}

static void while_a_ring_changes_its_hash_keys_get_both_rows_and_hashes_none(void **state)
{
	struct view *const *views = ((struct server *)*state)->catalog.views;
	struct view *view = views[0], whole = *view;
	static struct packet packet;

	view->has_second = true;
	view->second = view->table;
	view->second_hasher = (struct hasher){.function = HASH_XXH3, .seed = 1};
	view->width = 4;
	view->row_size = ROW_SIZE(4);
	for (char key[2] = "A"; *key < 'z'; ++*key) {
		const uint8_t *old = table_find(&view->table, XXH3_64bits(key, 1));
		const uint8_t *new = table_find(&view->table, XXH3_64bits_withSeed(key, 1, 1));
		unsigned expected = 0, listed = 0;

		ask_for(&packet, 0, key, ROW_SIZE(4));
		const uint8_t *row = (const uint8_t *)(answer(*state, &packet) + 1);

		for (unsigned i = 0; i < 2; i++) {
			expected |= 1 << row_node(old, 2, i) | 1 << row_node(new, 2, i);
			assert_int_equal(row_node(row, 4, i), row_node(old, 2, i));
		}
		for (unsigned i = 0; i < row_owner_count(row, 4); i++)
			listed += 1 << row_node(row, 4, i);
		assert_int_equal(listed, expected);
	}
	struct wire_request *request = ask_for(&packet, 0, "key", 100);

	request->operation = WIRE_HASHES;
	request->hash_function = HASH_XXH3;
	assert_int_equal(answer(*state, &packet)->status, WIRE_HASH_MISMATCH);
	*view = whole;
}

static void only_the_rows_of_hot_keys_are_flagged(void **state)
{
	static struct hot_set sets[MAX_RINGS];
	static struct packet packet;
	uint64_t hashes[200] = {[199] = 0, [198] = UINT64_MAX};

	for (size_t i = 0; i < 198; i++)
		hashes[i] = random_u64() << 32; // as narrow hashes are
	hot_set_replace(&sets[2], hashes, 16);
	((struct server *)*state)->responder.hot_sets = sets;
	*(struct wire_request *)packet.bytes = wire_request_header(WIRE_HASHES, 2);
	((struct wire_request *)packet.bytes)->hash_function = HASH_XXH3;
	packet.size = wire_put_hashes(packet.bytes, WIRE_MAX_DATAGRAM, ROW_SIZE(3), hashes,
	                              COUNT_OF(hashes));
	const uint8_t *rows = (const uint8_t *)(answer(*state, &packet) + 1);

	for (size_t i = 0; i < COUNT_OF(hashes); i++)
		assert_int_equal(row_flags(rows + i * ROW_SIZE(3)), i < 16 ? ROW_HOT : 0);
}

static void a_table_s_shares_are_those_of_its_ranges(void **state)
{
	struct view *const *views = ((struct server *)*state)->catalog.views;
	struct snapshot snapshot = compiled(cluster_of_size(3, 120, 3), NULL);
	double found[120] = {0}, expected[120] = {0};

	assert_int_equal(table_shares(&views[2]->table, found).under_replicated_ranges, 0);
	for (struct stretch s = stretch_start(&snapshot.ranges, &snapshot.ranges);
	     stretch_next(&s);)
		expected[row_node(s.rows[0], 3, 0)] += stretch_share(&s);
	for (size_t i = 0; i < COUNT_OF(found); i++)
		assert_true(found[i] > 0.999999 * expected[i] && found[i] < 1.000001 * expected[i]);
	assert_true(table_shares(&views[3]->table, found).under_replicated == 1);
	snapshot_free(&snapshot);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_manual_s_packets_are_answered_as_it_shows),
		cmocka_unit_test(each_mistake_has_its_status),
		cmocka_unit_test(a_reply_tells_the_client_s_epoch_and_the_time_left),
		cmocka_unit_test(an_empty_ring_answers_no_owner),
		cmocka_unit_test(a_reply_answers_the_keys_that_fit),
		cmocka_unit_test(keys_of_one_size_may_be_followed_by_another_or_cut_short),
		cmocka_unit_test(
			a_burst_is_answered_as_its_requests_are_alone_and_no_reply_is_answered),
		cmocka_unit_test(a_burst_of_the_largest_requests_is_answered_whole),
		cmocka_unit_test(while_a_ring_changes_its_hash_keys_get_both_rows_and_hashes_none),
		cmocka_unit_test(only_the_rows_of_hot_keys_are_flagged),
		cmocka_unit_test(a_table_s_shares_are_those_of_its_ranges),
	};

	return cmocka_run_group_tests(tests, start_server, stop_server);
}

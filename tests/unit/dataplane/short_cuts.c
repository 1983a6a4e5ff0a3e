// Each quick way through the packet path, held to the general one.
#include "tests/unit/dataplane/ring_port.h"

#include "dataplane/forward/forward.h"
#include "dataplane/wide.h"

static void the_short_cut_takes_only_what_the_parser_would(void **state)
{
	size_t taken = 0;

	for (int round = 0; round < 200000; round++) {
		struct rte_mbuf *mbuf = request(round, random_below(40));
		struct frame frame;

		rte_pktmbuf_mtod(mbuf, uint8_t *)[random_below(PAYLOAD_AT + 4)] ^=
			1 << random_below(8);
		if (random_below(2))
			seal(mbuf);
		if (!random_below(10))
			mbuf->data_len = random_below(mbuf->data_len + 9);
		enum verdict verdict = parse_network(&station, mbuf, &frame);

		if (verdict == VERDICT_IP)
			verdict = parse_lookup(&queue.parser, mbuf, frame);
		const size_t size =
			parse_common(&queue.parser, mbuf, (uint8_t *)IP(mbuf), station.udp_port);

		assert_true(!size || (verdict == VERDICT_UDP && size == frame.transport_size));
		taken += size > 0;
		rte_pktmbuf_free(mbuf);
	}
	assert_true(taken > 20000);
}

static void the_short_cut_for_services_takes_only_what_the_matcher_would(void **state)
{
	struct service services[2] = {{.protocol = IPPROTO_UDP, .port = WIRE_PORT},
	                              {.protocol = IPPROTO_TCP, .port = WIRE_PORT}};
	const struct routes_spec spec = {services, 2,
	                                 .flows = &(struct flows){.secret = random_u64()}};
	struct view view = {.ring_number = 9};
	struct route_index *index;
	size_t taken = 0;

	services[0].address = services[1].address = station.addresses.items[0];
	view.routes =
		routes_build(aligned_alloc(CACHE_LINE, routes_memory_size(&spec)), &view, &spec);
	assert_true(route_index_build(&index, &(struct catalog){.count = 1, .views = {&view}}));
	for (int round = 0; round < 200000; round++) {
		struct rte_mbuf *mbuf = request(random_u64(), random_below(20));
		struct forwards quick = {0}, full = {0};
		struct frame frame;

		IP(mbuf)->next_proto_id = services[round % 2].protocol;
		if (!random_below(4))
			IP(mbuf)->total_length = htons(random_below(50));
		seal(mbuf);
		rte_pktmbuf_mtod(mbuf, uint8_t *)[random_below(PAYLOAD_AT + 8)] ^=
			1 << random_below(8);
		if (random_below(2))
			seal(mbuf);
		forward_take_common_run(&station, index, &mbuf, &mbuf + 1, &quick);
		if (quick.count) {
			assert_int_equal(parse_network(&station, mbuf, &frame), VERDICT_IP);
			assert_int_equal(forward_take(&station, index, mbuf, frame, &full),
			                 VERDICT_TAKEN);
			assert_memory_equal(quick.items, full.items,
			                    offsetof(struct forward, event) + 1);
			taken++;
		}
		rte_pktmbuf_free(mbuf);
	}
	assert_true(taken > 20000);
	free(index);
	free(view.routes);
}

// Answers a copy of the burst, and gives the replies end to end.
static size_t answer_copy(struct rte_mbuf *const *burst, size_t count, bool is_wide,
                          uint8_t *replies)
{
	const bool was_wide = queue.is_wide;
	uint8_t *at = replies;
	void *sent;

	for (size_t i = 0; i < count; i++) {
		struct rte_mbuf *copy = rte_pktmbuf_copy(burst[i], pool, 0, UINT32_MAX);

		memset(rte_pktmbuf_mtod_offset(copy, uint8_t *, copy->data_len),
		       is_wide ? 0x55 : 0xaa, 200);
		rte_ring_enqueue(inbound, copy);
	}
	queue.is_wide = is_wide;
	poll_once();
	queue.is_wide = was_wide;
	while (!rte_ring_dequeue(outbound, &sent)) {
		at = mempcpy(at, rte_pktmbuf_mtod((struct rte_mbuf *)sent, void *),
		             ((struct rte_mbuf *)sent)->pkt_len);
		rte_pktmbuf_free(sent);
	}
	return at - replies;
}

static struct rte_mbuf *varied_request(uint16_t ring_number, bool is_damaged)
{
	struct rte_mbuf *mbuf = request(random_u64(), random_below(is_damaged ? 42 : 38));
	struct wire_request *header = (struct wire_request *)(UDP(mbuf) + 1);
	uint8_t *bytes = rte_pktmbuf_mtod(mbuf, uint8_t *);

	memcpy(bytes + RTE_ETHER_ADDR_LEN, &(uint64_t){random_u64() << 1}, RTE_ETHER_ADDR_LEN);
	IP(mbuf)->type_of_service = random_u64();
	IP(mbuf)->packet_id = random_u64();
	UDP(mbuf)->src_port = is_damaged ? random_below(4) : random_u64() | 1;
	header->ring_number = ring_number;
	header->epoch = random_below(4);
	for (uint8_t *at = (uint8_t *)(header + 1) + 2; at < bytes + mbuf->data_len; at++)
		*at = random_u64(); // the key, and any padding
	seal(mbuf);
	if (is_damaged)
		bytes[random_below(mbuf->data_len)] ^= 1 << random_below(8);
	if (is_damaged && random_below(3))
		seal(mbuf);
	if (!random_below(8))
		UDP(mbuf)->dgram_cksum = 0;
	if (is_damaged && !random_below(8))
		rte_pktmbuf_trim(mbuf, random_below(mbuf->data_len));
	if (is_damaged && !random_below(8))
		memset(rte_pktmbuf_append(mbuf, 2), 0, 2);
	return mbuf;
}

// Its rows are those of two tables, and still short enough for eight at a time.
static void add_ring_that_changes_its_hash(void)
{
	add_ring(1);
	struct view *view = catalog.views[catalog.count - 1];

	view->has_second = true;
	view->second = view->table;
	view->second_hasher = (struct hasher){.seed = 1, .function = HASH_XXH3};
	view->width = 2;
	view->row_size = ROW_SIZE(2);
}

static void eight_at_a_time_gives_the_bytes_and_counts_of_one_at_a_time(void **state)
{
	static uint8_t replies[2][BURST * 256];
	struct rte_mbuf *burst[BURST];

	if (!queue.is_wide) {
		print_message("This processor has no AVX-512, so there is one path only.\n");
		return;
	}
	add_ring_that_changes_its_hash();
	for (int round = 0; round < 20000; round++) {
		const size_t count = 8 + random_below(round % 16 ? 12 : BURST - 7),
			     damaged = random_below(2 * count);
		const uint16_t ring_number = random_below(catalog.count);
		const struct ring_counters *counters = &queue.responder.rings[ring_number];
		uint64_t sizes[2], counted[2];

		for (size_t i = 0; i < count; i++)
			burst[i] = varied_request(ring_number, i == damaged);
		for (int is_wide = 0; is_wide < 2; is_wide++) {
			counted[is_wide] = counters->lookups + (counters->old_epoch_requests << 32);
			sizes[is_wide] = answer_copy(burst, count, is_wide, replies[is_wide]);
			counted[is_wide] -=
				counters->lookups + (counters->old_epoch_requests << 32);
		}
		assert_int_equal(sizes[0], sizes[1]);
		assert_memory_equal(replies[0], replies[1], sizes[0]);
		assert_int_equal(counted[0], counted[1]);
		rte_pktmbuf_free_bulk(burst, count);
	}
	// And it does take such bursts.
	for (size_t i = 0; i < BURST; i++)
		queue.mbufs[i] = varied_request(0, false);
	assert_int_equal(wide_answer(&queue, BURST, &catalog, 0), BURST);
	counter_add(&queue.received, BURST);
	rte_pktmbuf_free_bulk(burst, rte_ring_dequeue_burst(outbound, (void **)burst, BURST, NULL));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(the_short_cut_takes_only_what_the_parser_would),
		TEST(the_short_cut_for_services_takes_only_what_the_matcher_would),
		TEST(eight_at_a_time_gives_the_bytes_and_counts_of_one_at_a_time),
	};

	return cmocka_run_group_tests(tests, start_port, NULL);
}

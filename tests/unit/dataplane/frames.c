// The packet path on a real DPDK ring port, for what a kernel link cannot provoke: a device that
// takes only part of a burst, chained buffers, and offloads. DPDK's own checksums are the judge.
#include "tests/unit/support.h"

#include <rte_eth_ring.h>
#include <rte_ethdev.h>

#include "dataplane/eal.h"
#include "dataplane/forward/forward.h"
#include "dataplane/wide.h"

enum {
	POOL_SIZE = 255,
	IP_AT = RTE_ETHER_HDR_LEN,
	UDP_AT = IP_AT + sizeof(struct rte_ipv4_hdr),
	PAYLOAD_AT = UDP_AT + sizeof(struct rte_udp_hdr),
};

static struct rte_ring *inbound, *outbound;
static struct rte_mempool *pool;
static struct station station = {.mac = {{2, 0, 0, 0, 0, 1}}, .udp_port = RTE_BE16(WIRE_PORT)};
static struct queue queue;
static struct catalog catalog;

static void add_ring(unsigned replicas)
{
	struct snapshot snapshot = compiled(cluster_of_size(replicas, 6, 3), NULL);

	snapshot.lineage = random_u64();
	snapshot.record.epoch = 2;
	snapshot.cluster.number = catalog.ring_numbers[catalog.count] = catalog.count;
	catalog.views[catalog.count++] =
		view_build(aligned_alloc(CACHE_LINE, view_memory_size(&snapshot)), &snapshot);
	snapshot_free(&snapshot);
}

static int start_port(void **state)
{
	struct eal_request request = {
		.arguments = (char *[]){"--no-huge"}, .argument_count = 1, .memory_mb = 32};
	struct error error;

	sched_getaffinity(0, sizeof(request.cpus), &request.cpus);
	assert_ok(eal_start(&request, &error));
	inbound = rte_ring_create("in", BURST, SOCKET_ID_ANY, RING_F_EXACT_SZ);
	outbound = rte_ring_create("out", BURST, SOCKET_ID_ANY, RING_F_EXACT_SZ);
	pool = rte_pktmbuf_pool_create("pool", POOL_SIZE, 0, 0, RTE_MBUF_DEFAULT_BUF_SIZE,
	                               SOCKET_ID_ANY);
	const uint16_t port = rte_eth_from_rings("ring", &inbound, 1, &outbound, 1, 0);

	assert_false(rte_eth_dev_configure(port, 1, 1, &(struct rte_eth_conf){0}) ||
	             rte_eth_rx_queue_setup(port, 0, BURST, 0, NULL, pool) ||
	             rte_eth_tx_queue_setup(port, 0, BURST, 0, NULL) || rte_eth_dev_start(port));
	assert_ok(prefix_list_parse(&station.addresses, "10.0.0.1/24", &error));
	assert_ok(prefix_list_add_private(&station.allowed, &error));
	queue_init_device(&queue, &station, port, 0, pool, true);
	for (unsigned i = 0; i < 4; i++)
		add_ring((i + 2) % 4 + 1); // three replicas first
	return 0;
}

static uint64_t sum_of(const counter_t *counters, size_t count)
{
	uint64_t sum = 0;

	while (count)
		sum += counters[--count];
	return sum;
}

static int check_the_books(void **state)
{
	station.checksum_offload = false;
	return !(rte_mempool_full(pool) &&
	         queue.received == queue.sent + sum_of(queue.drops, DROP_COUNT) +
	                                   sum_of(queue.responder.silences, SILENCE_COUNT));
}

#define IP(mbuf) rte_pktmbuf_mtod_offset(mbuf, struct rte_ipv4_hdr *, IP_AT)
#define UDP(mbuf) rte_pktmbuf_mtod_offset(mbuf, struct rte_udp_hdr *, UDP_AT)

static void seal(struct rte_mbuf *mbuf)
{
	IP(mbuf)->hdr_checksum = UDP(mbuf)->dgram_cksum = 0;
	IP(mbuf)->hdr_checksum = rte_ipv4_cksum(IP(mbuf));
	if (ntohs(IP(mbuf)->total_length) <= mbuf->data_len - IP_AT)
		UDP(mbuf)->dgram_cksum = rte_ipv4_udptcp_cksum(IP(mbuf), UDP(mbuf));
}

static struct rte_mbuf *request(uint32_t id, size_t key_size)
{
	struct rte_mbuf *mbuf = rte_pktmbuf_alloc(pool);
	uint8_t *bytes = rte_pktmbuf_mtod(mbuf, uint8_t *), key[WIRE_MAX_KEY_BYTES];
	struct wire_request *header = (struct wire_request *)(bytes + PAYLOAD_AT);

	memset(key, 0xfe, key_size);
	*header = wire_request_header(WIRE_KEYS, 0);
	header->id = id;
	const size_t size = wire_put_keys((uint8_t *)header, 1400, ROW_SIZE(3),
	                                  &(struct key){key, key_size}, 1);

	*(struct rte_ether_hdr *)bytes = (struct rte_ether_hdr){
		station.mac, {{2, 0, 0, 0, 0, 2}}, RTE_BE16(RTE_ETHER_TYPE_IPV4)};
	*IP(mbuf) = (struct rte_ipv4_hdr){
		.version_ihl = RTE_IPV4_VHL_DEF,
		.total_length = htons(PAYLOAD_AT - IP_AT + size),
		.time_to_live = 9,
		.next_proto_id = IPPROTO_UDP,
		.src_addr = RTE_BE32(RTE_IPV4(10, 0, 0, 2)),
		.dst_addr = RTE_BE32(RTE_IPV4(10, 0, 0, 1)),
	};
	*UDP(mbuf) = (struct rte_udp_hdr){RTE_BE16(4), station.udp_port,
	                                  htons(PAYLOAD_AT - UDP_AT + size), 0};
	rte_pktmbuf_append(mbuf, PAYLOAD_AT + size);
	seal(mbuf);
	return mbuf;
}

static void poll_once(void)
{
	const size_t count = queue.receive(&queue);

	counter_add(&queue.received, count);
	queue.answer(&queue, count, &catalog, 0);
}

// The reply, or NULL. One request is answered without waiting for a burst to fill.
static struct rte_mbuf *exchange(struct rte_mbuf *mbuf)
{
	void *reply = NULL;

	rte_ring_enqueue(inbound, mbuf);
	poll_once();
	rte_ring_dequeue(outbound, &reply);
	return reply;
}

static void assert_answered(struct rte_mbuf *mbuf)
{
	struct rte_mbuf *reply = exchange(mbuf);

	assert_non_null(reply);
	const uint16_t ip_checksum = IP(reply)->hdr_checksum,
		       udp_checksum = UDP(reply)->dgram_cksum;

	seal(reply);
	assert_int_equal(ip_checksum, IP(reply)->hdr_checksum);
	assert_int_equal(udp_checksum, UDP(reply)->dgram_cksum);
	assert_int_not_equal(udp_checksum, 0);
	assert_int_equal(reply->pkt_len, PAYLOAD_AT + WIRE_HEADER_SIZE + ROW_SIZE(3));
	rte_pktmbuf_free(reply);
}

static void assert_dropped(struct rte_mbuf *mbuf, enum verdict reason)
{
	const uint64_t before = queue.drops[reason];

	assert_null(exchange(mbuf));
	assert_int_equal(queue.drops[reason], before + 1);
}

static void sums_of_every_length_equal_dpdk_s(void **state)
{
	uint64_t words[64];

	for (size_t size = 0; size < sizeof(words) - 8; size++) {
		for (size_t i = 0; i < COUNT_OF(words); i++)
			words[i] = size % 3 ? random_u64() : UINT64_MAX;
		assert_int_equal(checksum_fold(checksum_add_bytes(0, words + 1, size)),
		                 rte_raw_cksum(words + 1, size));
	}
}

static void a_reply_s_checksums_hold_and_are_never_zero(void **state)
{
	for (uint32_t id = 0; id <= UINT16_MAX; id++)
		assert_answered(request(id, id % 200));
}

static void what_the_device_does_not_take_is_freed_and_counted(void **state)
{
	const size_t takes[] = {0, 1, BURST - 1};

	for (size_t round = 0; round < 10 * POOL_SIZE / BURST * COUNT_OF(takes); round++) {
		const size_t taken = takes[round % COUNT_OF(takes)];
		const uint64_t failed_before = queue.drops[DROP_SEND_FAILED];
		void *mbuf;

		for (size_t i = 0; i < BURST; i++) {
			rte_ring_enqueue(inbound, request(i, 16));
			if (i >= taken)
				rte_ring_enqueue(outbound, rte_pktmbuf_alloc(pool));
		}
		poll_once();
		assert_int_equal(queue.drops[DROP_SEND_FAILED] - failed_before, BURST - taken);
		while (!rte_ring_dequeue(outbound, &mbuf))
			rte_pktmbuf_free(mbuf);
	}
}

static void a_mixed_burst_answers_each_request_once(void **state)
{
	uint64_t expected = 0, answered = 0;
	void *mbuf;

	for (uint32_t id = 0; id < BURST; id++) {
		struct rte_mbuf *frame = request(id, 16);
		const uint64_t fate = random_below(4);

		((struct wire_request *)(UDP(frame) + 1))->magic += fate == 0;
		UDP(frame)->dst_port += fate == 1;
		seal(frame);
		expected |= (uint64_t)(fate > 1) << id;
		rte_ring_enqueue(inbound, frame);
	}
	poll_once();
	while (!rte_ring_dequeue(outbound, &mbuf)) {
		answered += UINT64_C(1)
		            << ((struct wire_reply *)(UDP((struct rte_mbuf *)mbuf) + 1))->id;
		rte_pktmbuf_free(mbuf);
	}
	assert_int_equal(answered, expected);
}

static void a_chain_is_dropped_with_both_its_segments(void **state)
{
	struct rte_mbuf *head = request(1, 16);

	rte_pktmbuf_chain(head, request(2, 16));
	assert_dropped(head, DROP_CHAINED);
}

static void a_tag_that_the_device_stripped_is_in_the_reply(void **state)
{
	struct rte_mbuf *mbuf = request(1, 16);

	mbuf->ol_flags = RTE_MBUF_F_RX_VLAN | RTE_MBUF_F_RX_VLAN_STRIPPED;
	mbuf->vlan_tci = 5 << 13 | 100;
	mbuf = exchange(mbuf);
	assert_memory_equal(rte_pktmbuf_mtod_offset(mbuf, uint8_t *, 12),
	                    "\x81\x00\xa0\x64\x08\x00", 6);
	rte_pktmbuf_free(mbuf);
}

static struct rte_mbuf *with_checksum(uint16_t field, uint64_t flags)
{
	struct rte_mbuf *mbuf = request(1, 16);

	UDP(mbuf)->dgram_cksum = field;
	mbuf->ol_flags = flags;
	return mbuf;
}

static void the_device_s_word_on_a_checksum_is_taken(void **state)
{
	assert_answered(with_checksum(1, RTE_MBUF_F_RX_L4_CKSUM_GOOD));
	assert_answered(with_checksum(1, RTE_MBUF_F_RX_L4_CKSUM_NONE));
	assert_answered(with_checksum(0, RTE_MBUF_F_RX_L4_CKSUM_BAD));
	assert_dropped(with_checksum(1, RTE_MBUF_F_RX_L4_CKSUM_BAD), DROP_BAD_CHECKSUM);
	assert_dropped(with_checksum(1, RTE_MBUF_F_RX_L4_CKSUM_UNKNOWN), DROP_BAD_CHECKSUM);
}

static void with_offload_the_device_gets_what_it_needs(void **state)
{
	station.checksum_offload = true;
	struct rte_mbuf *reply = exchange(request(1, 16));

	assert_int_equal(reply->ol_flags, RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_UDP_CKSUM);
	assert_int_equal(reply->l2_len, IP_AT);
	assert_int_equal(reply->l3_len, UDP_AT - IP_AT);
	assert_int_equal(UDP(reply)->dgram_cksum, rte_ipv4_phdr_cksum(IP(reply), reply->ol_flags));
	rte_pktmbuf_free(reply);
}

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
	struct rte_mbuf *mbuf = request(random_u64(), random_below(is_damaged ? 42 : 39));
	struct wire_request *header = (struct wire_request *)(UDP(mbuf) + 1);
	uint8_t *bytes = rte_pktmbuf_mtod(mbuf, uint8_t *);

	memcpy(bytes + RTE_ETHER_ADDR_LEN, &(uint64_t){random_u64() << 1}, RTE_ETHER_ADDR_LEN);
	IP(mbuf)->type_of_service = random_u64();
	IP(mbuf)->packet_id = random_u64();
	UDP(mbuf)->src_port = is_damaged ? random_below(4) : random_u64() | 1;
	header->ring_number = ring_number;
	header->epoch = random_below(4);
	seal(mbuf);
	if (is_damaged)
		bytes[random_below(mbuf->data_len)] ^= 1 << random_below(8);
	if (is_damaged && random_below(3))
		seal(mbuf);
	if (!random_below(8))
		UDP(mbuf)->dgram_cksum = 0;
	if (is_damaged && !random_below(8))
		rte_pktmbuf_trim(mbuf, 1);
	return mbuf;
}

static void eight_at_a_time_gives_the_bytes_and_counts_of_one_at_a_time(void **state)
{
	static uint8_t replies[2][BURST * 256];
	struct rte_mbuf *burst[BURST];

	if (!wide_is_supported()) {
		print_message("This processor has no AVX-512, so there is one path only.\n");
		return;
	}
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

#define TEST(name) cmocka_unit_test_teardown(name, check_the_books)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(sums_of_every_length_equal_dpdk_s),
		TEST(a_reply_s_checksums_hold_and_are_never_zero),
		TEST(what_the_device_does_not_take_is_freed_and_counted),
		TEST(a_mixed_burst_answers_each_request_once),
		TEST(a_chain_is_dropped_with_both_its_segments),
		TEST(a_tag_that_the_device_stripped_is_in_the_reply),
		TEST(the_device_s_word_on_a_checksum_is_taken),
		TEST(with_offload_the_device_gets_what_it_needs),
		TEST(the_short_cut_takes_only_what_the_parser_would),
		TEST(the_short_cut_for_services_takes_only_what_the_matcher_would),
		TEST(eight_at_a_time_gives_the_bytes_and_counts_of_one_at_a_time),
	};

	return cmocka_run_group_tests(tests, start_port, NULL);
}

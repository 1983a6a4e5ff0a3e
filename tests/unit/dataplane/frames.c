// The packet path on a real DPDK ring port, for what a kernel link cannot provoke: a device that
// takes only part of a burst, chained buffers, and offloads. DPDK's own checksums are the judge.
#include "tests/unit/support.h"

#include <rte_eth_ring.h>
#include <rte_ethdev.h>

#include "dataplane/eal.h"
#include "dataplane/queue.h"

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
static struct catalog catalog = {.count = 1};

static int start_port(void **state)
{
	struct eal_request request = {
		.arguments = (char *[]){"--no-huge"}, .argument_count = 1, .memory_mb = 32};
	struct snapshot snapshot = compiled(cluster_of_size(3, 6, 3), NULL);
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
	snapshot.record.epoch = 1;
	catalog.views[0] =
		view_build(aligned_alloc(CACHE_LINE, view_memory_size(&snapshot)), &snapshot);
	snapshot_free(&snapshot);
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
	};

	return cmocka_run_group_tests(tests, start_port, NULL);
}

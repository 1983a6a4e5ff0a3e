// The packet path on a real DPDK ring port, for what a kernel link cannot provoke: a device that
// takes only part of a burst, chained buffers, and offloads. DPDK's own checksums are the judge.
#include "tests/unit/dataplane/ring_port.h"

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
	};

	return cmocka_run_group_tests(tests, start_port, NULL);
}

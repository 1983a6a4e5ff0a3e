// A queue on a real DPDK ring port, with rings to look up in and requests to give it.
#pragma once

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

#define TEST(name) cmocka_unit_test_teardown(name, check_the_books)

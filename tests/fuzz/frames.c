// Frames, through a queue on a DPDK ring port. An input is a byte of options and one frame.
//
// It goes through twice, in bursts of nine: with and without AVX-512, and with different bytes past
// its end. Both times the same frames have to come out.
#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>
#include <rte_eth_ring.h>
#include <rte_ethdev.h>

#include "dataplane/compose.h"
#include "dataplane/eal.h"
#include "dataplane/forward/forward.h"
#include "engine/lanes.h"
#include "tests/fuzz/fuzz.h"

enum {
	COPIES = 9,
	LONGEST = 1600,
	MTU = 300,
	SERVICE_COUNT = 5,
};

enum option {
	SEAL = 1, // mend the checksums
	ON_VLAN = 2,
	TAG_STRIPPED = 4,
	FROM_KERNEL = 8,
	STRICT = 16,
};

// Of the two families of backends, a ring's nodes have one.
#define RING(net, node) \
	"{name: a, changes: immediate, on_failure: skip, vnodes: 4, replicas: 2, services: [" \
	"{address: \"" net "9\", protocol: tcp, port: 1}," \
	"{address: \"" net "9\", protocol: tcp, port: 2, delivery: ipip, hash: source, " \
	"tunnel_source: \"" net "0/28\"}," \
	"{address: \"" net "9\", protocol: udp, port: 3, delivery: gue}," \
	"{address: \"" net "9\", protocol: udp, port: 4, delivery: vxlan, vni: 1, hash: payload}," \
	"{address: \"" net "9\", protocol: udp, port: 5, hash: payload, offset: 2, length: 4}]," \
	"nodes: [{id: a, address: \"" node "5\"}, {id: b, address: \"" node "6\"}]}"

static struct rte_ring *outbound;
static struct rte_mempool *pool;
static struct station station = {
	.mac = {{2, 0, 0, 0, 0, 1}}, .udp_port = RTE_BE16(WIRE_PORT), .mtu = MTU};
static struct queue queue;
static struct catalog catalog;
static struct flows flows;

static void add_ring(const char *text)
{
	struct snapshot snapshot = snapshot_of(text);
	struct view *view = catalog_add(&catalog, &snapshot);
	const struct routes_spec spec = {
		snapshot.cluster.services, SERVICE_COUNT, 2, 1, (bool[2]){0}, &flows};

	view->routes =
		routes_build(aligned_alloc(CACHE_LINE, routes_memory_size(&spec)), view, &spec);
	for (unsigned node = 0; node < 2; node++)
		view->routes->targets[node] |=
			(union target){.mac = {2, 0, 0, 0, 1, node}, .is_resolved = true}.word;
	snapshot_free(&snapshot);
}

static void seed_packet(bool is_ipv6, uint8_t host, uint8_t protocol, const void *transport,
                        size_t size)
{
	uint8_t input[LONGEST] = {SEAL}, from[16] = {10, 0, 0, 2}, to[16] = {10, 0, 0, host};
	const struct frame frame = {
		compose_ether(&station, input + 1, &station.mac,
	                      is_ipv6 ? RTE_ETHER_TYPE_IPV6 : RTE_ETHER_TYPE_IPV4),
		size, is_ipv6};

	if (is_ipv6) {
		memcpy(from, (uint8_t[16]){0xfd, [15] = 2}, 16);
		memcpy(to, (uint8_t[16]){0xfd, [15] = host}, 16);
	}
	input[12] = 2; // the sender's MAC address
	compose_ip(frame, &(struct ip_fields){from, to, protocol, .hop_limit = ON_LINK_HOP_LIMIT});
	seed(input, (uint8_t *)mempcpy(frame_transport(frame), transport, size) - input);
}

static void seed_family(bool is_ipv6)
{
	const uint8_t icmp = is_ipv6 ? IPPROTO_ICMPV6 : IPPROTO_ICMP;
	uint8_t bytes[MTU] = {0, 4, WIRE_PORT >> 8, WIRE_PORT & 255}, *request = bytes + 8;

	*(struct wire_request *)request = wire_request_header(WIRE_KEYS, 0);
	bytes[5] = 8 + wire_put_keys(request, 200, 8, &(struct key){"a key of 16 bytes", 16}, 1);
	seed_packet(is_ipv6, 1, IPPROTO_UDP, bytes, bytes[5]);
	for (unsigned port = 1; port <= SERVICE_COUNT; port++)
		for (size_t size = 40; size < MTU; size += 240)
			seed_packet(is_ipv6, 9, port <= 2 ? IPPROTO_TCP : IPPROTO_UDP,
			            (uint8_t[MTU]){0, 4, 0, port, size >> 8, size, [12] = 0x50},
			            size);
	seed_packet(is_ipv6, 1, icmp, (uint8_t[16]){is_ipv6 ? ICMP6_ECHO_REQUEST : ICMP_ECHO}, 16);
	for (uint8_t type = ND_NEIGHBOR_SOLICIT; is_ipv6 && type <= ND_NEIGHBOR_ADVERT; type++)
		seed_packet(true, 1, icmp, (uint8_t[32]){type, [8] = 0xfd, [23] = 1, 2, 1, 2}, 32);
	// An error that quotes what a backend sent.
	const struct frame quoted = {memset(bytes, 0, sizeof(bytes)) + 8, 20, is_ipv6};
	const uint8_t *service = catalog.views[is_ipv6]->routes->items->service.address.address;

	bytes[0] = is_ipv6 ? ICMP6_PACKET_TOO_BIG : ICMP_DEST_UNREACH;
	bytes[1] = is_ipv6 ? 0 : ICMP_FRAG_NEEDED;
	compose_ip(quoted, &(struct ip_fields){service, service, IPPROTO_TCP, .hop_limit = 9});
	frame_transport(quoted)[1] = 2;
	seed_packet(is_ipv6, 9, icmp, bytes, 8 + frame_size(quoted));
}

void fuzz_start(void)
{
	static const uint8_t arp[] = {0, 255, 255, 255, 255, 255, 255, 2, 0, 0,  0, 0, 2, 8, 6,
	                              0, 1,   8,   0,   6,   4,   0,   1, 2, 0,  0, 0, 0, 2, 10,
	                              0, 0,   2,   0,   0,   0,   0,   0, 0, 10, 0, 0, 1};
	struct eal_request request = {
		.arguments = (char *[]){"--no-huge"}, .argument_count = 1, .memory_mb = 32};
	struct error error;

	sched_getaffinity(0, sizeof(request.cpus), &request.cpus);
	require_ok(eal_start(&request, &error) && flows_open(&flows, NULL, 16, &error) &&
	           prefix_list_parse(&station.addresses, "10.0.0.1/24,fd00::1/64", &error) &&
	           prefix_list_add_private(&station.allowed, &error));
	outbound = rte_ring_create("out", BURST, SOCKET_ID_ANY, RING_F_EXACT_SZ);
	pool = rte_pktmbuf_pool_create("pool", 63, 0, 0, RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY);
	const uint16_t port = rte_eth_from_rings("ring", &outbound, 1, &outbound, 1, 0);

	require(!rte_eth_dev_configure(port, 1, 1, &(struct rte_eth_conf){0}) &&
	        !rte_eth_rx_queue_setup(port, 0, BURST, 0, NULL, pool) &&
	        !rte_eth_tx_queue_setup(port, 0, BURST, 0, NULL) && !rte_eth_dev_start(port));
	queue_init_device(&queue, &station, port, 0, pool, true);
	add_ring(RING("10.0.0.", "10.0.0."));
	add_ring(RING("fd00::", "fd00::"));
	require(route_index_build(&catalog.routes, &catalog));
	seed(arp, sizeof(arp));
	seed_family(false);
	seed_family(true);
}

// If the parser finds a packet, gives it the checksums that it should have.
static void seal(struct rte_mbuf *mbuf)
{
	uint8_t *ip = rte_pktmbuf_mtod_offset(mbuf, uint8_t *, RTE_ETHER_HDR_LEN);
	struct frame frame;

	ip += ip[-2] == 0x81 ? 4 : 0;
	if (*ip == RTE_IPV4_VHL_DEF) {
		store_u16(ip + 10, 0);
		store_u16(ip + 10, ~rte_raw_cksum(ip, sizeof(struct rte_ipv4_hdr)));
	}
	if (parse_network(&station, mbuf, &frame) != VERDICT_IP || frame.transport_size < 8)
		return;
	const bool is_icmp = frame_is_icmp(frame);
	uint8_t *field = frame_transport(frame) + (is_icmp ? 2 : 6);

	store_u16(field, 0);
	store_u16(field,
	          is_icmp ? (uint16_t)~frame_icmp_sum(frame)
	                  : checksum_of_udp(frame_sum(frame, IPPROTO_UDP, frame.transport_size)));
}

static uint64_t total(const counter_t *counters, size_t count)
{
	uint64_t sum = 0;

	while (count)
		sum += counters[--count];
	return sum;
}

static uint64_t unanswered(void)
{
	return total(queue.drops, DROP_COUNT) + total(queue.responder.silences, SILENCE_COUNT);
}

// Returns a digest of what is sent.
static uint64_t pass(unsigned options, const uint8_t *bytes, size_t size, bool is_wide)
{
	const uint64_t dropped = unanswered(), forwarded = queue.forwarded;
	uint64_t digest = 0, sent = 0;
	struct neighbour heard;
	void *item;

	memset(flows.slots, 0, flows_slot_count(&flows) * sizeof(*flows.slots));
	require(!rte_pktmbuf_alloc_bulk(pool, queue.mbufs, COPIES));
	for (struct rte_mbuf **mbuf = queue.mbufs; mbuf < queue.mbufs + COPIES; mbuf++) {
		memset((*mbuf)->buf_addr, is_wide ? 0x55 : 0xaa, (*mbuf)->buf_len);
		memcpy(rte_pktmbuf_append(*mbuf, size), bytes, size);
		(*mbuf)->ol_flags = options & TAG_STRIPPED ? RTE_MBUF_F_RX_VLAN_STRIPPED : 0;
		(*mbuf)->vlan_tci = 100;
		if (options & SEAL && size >= 42)
			seal(*mbuf);
	}
	queue.is_wide = is_wide && lanes_are_supported();
	queue.answer(&queue, COPIES, &catalog, NS_PER_SECOND);
	for (; !rte_ring_dequeue(outbound, &item); sent++) {
		struct rte_mbuf *mbuf = item;

		require(mbuf->pkt_len == mbuf->data_len &&
		        mbuf->data_off + mbuf->data_len <= mbuf->buf_len);
		// Beside a tag and padding, no reply is longer than its request.
		require(queue.forwarded != forwarded || mbuf->data_len <= max_u64(size + 4, 90));
		digest += XXH3_64bits(rte_pktmbuf_mtod(mbuf, void *), mbuf->data_len);
		rte_pktmbuf_free(mbuf);
	}
	while (mailbox_take(&queue.heard, &heard))
		digest += XXH3_64bits(&heard.mac, 6) ^ XXH3_64bits(heard.address.address, 16);
	// Each is sent, perhaps in halves, or has a reason not to be.
	require(sent + unanswered() - dropped == COPIES ||
	        (sent == 2 * COPIES && queue.forwarded - forwarded == COPIES));
	require(rte_mempool_full(pool));
	return digest;
}

void fuzz_one(const uint8_t *data, size_t size)
{
	if (!size || size > LONGEST)
		return;
	station.vlan = data[0] & ON_VLAN ? 100 : 0;
	station.from_kernel = data[0] & FROM_KERNEL;
	station.strict_checksums = data[0] & STRICT;
	parser_init(&queue.parser, &station);
	const uint64_t digest = pass(data[0], data + 1, size - 1, false);

	require(pass(data[0], data + 1, size - 1, true) == digest);
}

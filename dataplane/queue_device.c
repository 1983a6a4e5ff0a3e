// The fast path: receive, parse, hash and search, reply, count. Each step is a loop of its own over
// the burst, kept apart so that its state fits in registers.
#include <rte_ethdev.h>

#include "dataplane/forward/forward.h"
#include "dataplane/neighbour.h"
#include "dataplane/turn.h"
#include "dataplane/wide.h"
#include "engine/lanes.h"

#define STEP static __attribute__((noinline))

// The lookups of a burst.
struct lookups {
	struct datagram datagrams[BURST];
	struct rte_mbuf *mbufs[BURST];
	size_t count;
	uint64_t ipv6_bits;
};

STEP __attribute__((cold)) void ask_for(struct queue *queue, const struct neighbour *neighbour)
{
	struct rte_mbuf *mbuf = rte_pktmbuf_alloc(queue->pool);

	if (!mbuf)
		return;
	if (resolve_ask(queue->station, &neighbour->address, mbuf))
		queue_send(queue, &mbuf, 1);
	else
		rte_pktmbuf_free(mbuf);
}

static size_t receive(struct queue *queue)
{
	struct neighbour wanted;

	while (mailbox_take(&queue->to_ask, &wanted))
		ask_for(queue, &wanted);
	return rte_eth_rx_burst(queue->port_id, queue->queue_id, queue->mbufs, BURST);
}

void queue_drop(struct queue *queue, struct rte_mbuf *mbuf, enum verdict reason)
{
	counter_add(&queue->drops[reason], 1);
	rte_pktmbuf_free(mbuf);
}

void queue_send(struct queue *queue, struct rte_mbuf **frames, size_t count)
{
	const size_t sent = rte_eth_tx_burst(queue->port_id, queue->queue_id, frames, count);

	counter_add(&queue->sent, sent);
	if (UNLIKELY(sent < count)) {
		counter_add(&queue->drops[DROP_SEND_FAILED], count - sent);
		rte_pktmbuf_free_bulk(frames + sent, count - sent);
	}
}

ALWAYS_INLINE void add_lookup(struct lookups *lookups, size_t index, struct rte_mbuf *mbuf,
                              struct frame frame)
{
	lookups->mbufs[index] = mbuf;
	lookups->datagrams[index].bytes = frame_transport(frame) + sizeof(struct rte_udp_hdr);
	lookups->datagrams[index].size = frame.transport_size - sizeof(struct rte_udp_hdr);
}

// Adds the frame to the lookups or the forwards, or answers it, or drops it.
STEP void parse_one(struct queue *queue, const struct route_index *routes, struct rte_mbuf *mbuf,
                    struct lookups *lookups, struct forwards *forwards)
{
	struct frame frame = {0};
	struct neighbour neighbour;
	enum verdict verdict = parse_network(queue->station, mbuf, &frame);

	if (routes && resolve_hear(mbuf, frame, verdict, &neighbour))
		mailbox_put(&queue->heard, &neighbour);
	if (routes && verdict == VERDICT_IP)
		verdict = forward_take(queue->station, routes, mbuf, frame, forwards);
	if (verdict == VERDICT_IP)
		verdict = parse_lookup(&queue->parser, mbuf, frame);
	if (verdict == VERDICT_ARP || verdict == VERDICT_ICMP)
		verdict = neighbour_answer(queue->station, mbuf, frame, verdict);
	if (verdict == VERDICT_UDP) {
		lookups->ipv6_bits |= (uint64_t)frame.is_ipv6 << lookups->count;
		add_lookup(lookups, lookups->count++, mbuf, frame);
	} else if (verdict == VERDICT_REPLY) {
		queue_send(queue, &mbuf, 1);
	} else if (verdict < DROP_COUNT) {
		queue_drop(queue, mbuf, verdict);
	}
}

// Takes frames for as long as the short cut does, and returns the first that it does not.
STEP struct rte_mbuf **parse_common_run(struct parser *parser, struct rte_mbuf **next,
                                        struct rte_mbuf *const *end, struct lookups *lookups)
{
	const rte_be16_t udp_port = parser->station->udp_port;
	size_t count = lookups->count;

	for (; next < end; next++) {
		uint8_t *ip = rte_pktmbuf_mtod_offset(*next, uint8_t *, RTE_ETHER_HDR_LEN);
		const size_t size = parse_common(parser, *next, ip, udp_port);

		if (UNLIKELY(!size))
			break;
		add_lookup(lookups, count++, *next, (struct frame){ip, size, false});
	}
	lookups->count = count;
	return next;
}

ALWAYS_INLINE void turn_one(const struct station *station, const struct lookups *lookups,
                            size_t index, bool is_ipv6, bool offload)
{
	const struct datagram reply = lookups->datagrams[index];
	const size_t headers = sizeof(struct rte_udp_hdr) + (is_ipv6 ? sizeof(struct rte_ipv6_hdr)
	                                                             : sizeof(struct rte_ipv4_hdr));

	if (reply.size < WIRE_HEADER_SIZE || reply.size > UINT16_MAX)
		__builtin_unreachable();
	turn_udp(station, lookups->mbufs[index],
	         (struct frame){reply.bytes - headers, reply.size + sizeof(struct rte_udp_hdr),
	                        is_ipv6},
	         offload);
}

// Frees the requests that get no reply, which the responder has counted.
STEP __attribute__((cold)) void drop_silenced(struct lookups *lookups)
{
	const struct lookups all = *lookups;

	lookups->count = lookups->ipv6_bits = 0;
	for (size_t i = 0; i < all.count; i++) {
		if (!all.datagrams[i].size) {
			rte_pktmbuf_free(all.mbufs[i]);
			continue;
		}
		lookups->ipv6_bits |= (all.ipv6_bits >> i & 1) << lookups->count;
		lookups->datagrams[lookups->count] = all.datagrams[i];
		lookups->mbufs[lookups->count++] = all.mbufs[i];
	}
}

STEP void turn_burst(const struct station *station, const struct lookups *lookups)
{
	const size_t count = lookups->count;

	if (LIKELY(!lookups->ipv6_bits && !station->checksum_offload)) {
		for (size_t i = 0; i < count; i++)
			turn_one(station, lookups, i, false, false);
		return;
	}
	for (size_t i = 0; i < count; i++) {
		if (lookups->ipv6_bits >> i & 1)
			turn_one(station, lookups, i, true, station->checksum_offload);
		else
			turn_one(station, lookups, i, false, station->checksum_offload);
	}
}

static void answer(struct queue *queue, size_t received, const struct catalog *catalog,
                   uint64_t now_ns)
{
	struct rte_mbuf **next = queue->mbufs, **end = next + received;
	struct lookups lookups;
	struct forwards forwards;

	// A NIC leaves frames in memory, or at best in the last cache. Start all their loads at
	// once.
	for (size_t i = 0; queue->prefetch && i < received; i++) {
		rte_prefetch0(rte_pktmbuf_mtod(next[i], char *));
		rte_prefetch0(rte_pktmbuf_mtod_offset(next[i], char *, CACHE_LINE));
	}
	if (queue->is_wide)
		next += wide_answer(queue, received, catalog, now_ns);
	lookups.count = lookups.ipv6_bits = forwards.count = 0;
	while (next < end) {
		struct rte_mbuf **start = next;

		if (!queue->station->vlan)
			next = parse_common_run(&queue->parser, next, end, &lookups);
		if (catalog->routes)
			next = forward_take_common_run(queue->station, catalog->routes, next, end,
			                               &forwards);
		if (next == start)
			parse_one(queue, catalog->routes, *next++, &lookups, &forwards);
	}
	if (forwards.count)
		forward_burst(queue, &forwards, now_ns);
	if (!lookups.count)
		return;
	if (responder_answer(&queue->responder, catalog, lookups.datagrams, lookups.count, now_ns))
		drop_silenced(&lookups);
	turn_burst(queue->station, &lookups);
	queue_send(queue, lookups.mbufs, lookups.count);
}

void queue_init_device(struct queue *queue, const struct station *station, uint16_t port_id,
                       uint16_t queue_id, struct rte_mempool *pool, bool prefetch)
{
	queue->receive = receive;
	queue->answer = answer;
	queue->station = station;
	queue->fd = -1;
	queue->port_id = port_id;
	queue->queue_id = queue_id;
	queue->pool = pool;
	queue->prefetch = prefetch;
	queue->is_wide = lanes_are_supported();
	parser_init(&queue->parser, station);
}

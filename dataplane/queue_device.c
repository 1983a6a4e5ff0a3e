// The fast path: receive, parse, hash and search, reply, count. Each step is a loop of its own over
// the burst, kept apart so that its state fits in registers.
#include <rte_ethdev.h>

#include "dataplane/neighbour.h"
#include "dataplane/queue.h"
#include "dataplane/turn.h"

#define STEP static __attribute__((noinline))

// The lookups of a burst.
struct lookups {
	struct datagram datagrams[BURST];
	struct rte_mbuf *mbufs[BURST];
	size_t count;
	uint64_t ipv6_bits;
};

static size_t receive(struct queue *queue)
{
	return rte_eth_rx_burst(queue->port_id, queue->queue_id, queue->mbufs, BURST);
}

static void send_frames(struct queue *queue, struct rte_mbuf **frames, size_t count)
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

// Adds the frame to the lookups, or answers it, or drops it.
STEP void parse_one(struct queue *queue, struct rte_mbuf *mbuf, struct lookups *lookups)
{
	struct frame frame = {0};
	enum verdict verdict = parse_frame(&queue->parser, mbuf, &frame);

	if (verdict == VERDICT_UDP) {
		lookups->ipv6_bits |= (uint64_t)frame.is_ipv6 << lookups->count;
		add_lookup(lookups, lookups->count++, mbuf, frame);
		return;
	}
	if (verdict > DROP_COUNT)
		verdict = neighbour_answer(queue->station, mbuf, frame, verdict);
	if (verdict == VERDICT_REPLY) {
		send_frames(queue, &mbuf, 1);
	} else {
		counter_add(&queue->drops[verdict], 1);
		rte_pktmbuf_free(mbuf);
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

	// A NIC leaves frames in memory, or at best in the last cache. Start all their loads at
	// once.
	for (size_t i = 0; queue->prefetch && i < received; i++) {
		rte_prefetch0(rte_pktmbuf_mtod(next[i], char *));
		rte_prefetch0(rte_pktmbuf_mtod_offset(next[i], char *, CACHE_LINE));
	}
	lookups.count = lookups.ipv6_bits = 0;
	while (next < end) {
		if (!queue->station->vlan)
			next = parse_common_run(&queue->parser, next, end, &lookups);
		if (next < end)
			parse_one(queue, *next++, &lookups);
	}
	if (responder_answer(&queue->responder, catalog, lookups.datagrams, lookups.count, now_ns))
		drop_silenced(&lookups);
	turn_burst(queue->station, &lookups);
	send_frames(queue, lookups.mbufs, lookups.count);
}

void queue_init_device(struct queue *queue, const struct station *station, uint16_t port_id,
                       uint16_t queue_id, bool prefetch)
{
	queue->receive = receive;
	queue->answer = answer;
	queue->station = station;
	queue->fd = -1;
	queue->port_id = port_id;
	queue->queue_id = queue_id;
	queue->prefetch = prefetch;
	parser_init(&queue->parser, station);
}

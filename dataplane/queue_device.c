// The fast path: receive, parse, hash and search, reply, count. Each step is a loop of its own over
// the burst, kept apart so that its state fits in registers.
#include <rte_ethdev.h>

#include "dataplane/neighbour.h"
#include "dataplane/queue.h"
#include "dataplane/turn.h"

#define STEP static __attribute__((noinline))

// The lookups of a burst. Their mbufs are gathered at the front of the queue's.
struct lookups {
	struct datagram datagrams[BURST];
	bool is_ipv6[BURST];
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

STEP __attribute__((cold)) void dispose_of(struct queue *queue, struct rte_mbuf *mbuf,
                                           struct frame frame, enum verdict verdict)
{
	if (verdict > DROP_COUNT)
		verdict = neighbour_answer(queue->station, mbuf, frame, verdict);
	if (verdict == VERDICT_REPLY) {
		send_frames(queue, &mbuf, 1);
	} else {
		counter_add(&queue->drops[verdict], 1);
		rte_pktmbuf_free(mbuf);
	}
}

// Returns how many lookups there now are.
ALWAYS_INLINE size_t sort_frame(struct queue *queue, struct lookups *lookups, size_t count,
                                struct rte_mbuf *mbuf, struct frame frame, enum verdict verdict)
{
	if (UNLIKELY(verdict != VERDICT_UDP)) {
		dispose_of(queue, mbuf, frame, verdict);
		return count;
	}
	queue->mbufs[count] = mbuf;
	lookups->datagrams[count].bytes = frame_transport(frame) + sizeof(struct rte_udp_hdr);
	lookups->datagrams[count].size = frame.transport_size - sizeof(struct rte_udp_hdr);
	lookups->is_ipv6[count] = frame.is_ipv6;
	return count + 1;
}

STEP size_t parse_any(struct queue *queue, struct lookups *lookups, size_t count,
                      struct rte_mbuf *mbuf)
{
	struct frame frame = {0};
	const enum verdict verdict = parse_frame(&queue->parser, mbuf, &frame);

	return sort_frame(queue, lookups, count, mbuf, frame, verdict);
}

STEP size_t parse_burst(struct queue *queue, size_t received, struct lookups *lookups)
{
	const bool has_vlan = queue->station->vlan;
	size_t count = 0;

	for (size_t i = 0; i < received; i++) {
		struct rte_mbuf *mbuf = queue->mbufs[i];

		if (UNLIKELY(has_vlan) || !parse_is_plain_ipv4(mbuf)) {
			count = parse_any(queue, lookups, count, mbuf);
			continue;
		}
		struct frame frame = {
			.network = rte_pktmbuf_mtod_offset(mbuf, uint8_t *, RTE_ETHER_HDR_LEN)};
		const enum verdict verdict = parse_ipv4(&queue->parser, &frame,
		                                        mbuf->data_len - RTE_ETHER_HDR_LEN, mbuf);

		count = sort_frame(queue, lookups, count, mbuf, frame, verdict);
	}
	return count;
}

// Returns how many replies there are, at the front of the queue's mbufs.
STEP size_t turn_burst(struct queue *queue, const struct lookups *lookups, size_t count)
{
	const struct station *station = queue->station;
	size_t replies = 0;

	for (size_t i = 0; i < count; i++) {
		struct rte_mbuf *mbuf = queue->mbufs[i];
		uint8_t *udp = lookups->datagrams[i].bytes - sizeof(struct rte_udp_hdr);
		const uint32_t size = lookups->datagrams[i].size + sizeof(struct rte_udp_hdr);

		if (UNLIKELY(!lookups->datagrams[i].size)) {
			rte_pktmbuf_free_bulk(&queue->mbufs[i], 1); // the responder has counted it
			continue;
		}
		if (UNLIKELY(lookups->is_ipv6[i]))
			turn_udp(station, mbuf,
			         (struct frame){udp - sizeof(struct rte_ipv6_hdr), size, true});
		else
			turn_udp(station, mbuf,
			         (struct frame){udp - sizeof(struct rte_ipv4_hdr), size, false});
		queue->mbufs[replies++] = mbuf;
	}
	return replies;
}

static void answer(struct queue *queue, size_t received, const struct catalog *catalog,
                   uint64_t now_ns)
{
	struct lookups lookups;

	// A NIC leaves frames in memory, or at best in the last cache. Start all their loads at
	// once.
	for (size_t i = 0; queue->prefetch && i < received; i++) {
		rte_prefetch0(rte_pktmbuf_mtod(queue->mbufs[i], char *));
		rte_prefetch0(rte_pktmbuf_mtod_offset(queue->mbufs[i], char *, CACHE_LINE));
	}
	const size_t count = parse_burst(queue, received, &lookups);

	responder_answer(&queue->responder, catalog, lookups.datagrams, count, now_ns);
	send_frames(queue, queue->mbufs, turn_burst(queue, &lookups, count));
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

// The fast path: receive, parse, hash and search, reply, count.
#include <rte_ethdev.h>

#include "dataplane/neighbour.h"
#include "dataplane/queue.h"

static size_t receive(struct queue *queue)
{
	return rte_eth_rx_burst(queue->port_id, queue->queue_id, queue->mbufs, BURST);
}

static void send_replies(struct queue *queue, struct rte_mbuf **replies, size_t count)
{
	const size_t sent = rte_eth_tx_burst(queue->port_id, queue->queue_id, replies, count);

	counter_add(&queue->sent, sent);
	if (UNLIKELY(sent < count)) {
		counter_add(&queue->drops[DROP_SEND_FAILED], count - sent);
		rte_pktmbuf_free_bulk(replies + sent, count - sent);
	}
}

static void answer(struct queue *queue, size_t count, const struct catalog *catalog,
                   uint64_t now_ns)
{
	const struct station *station = queue->station;
	struct rte_mbuf *requests[BURST], *replies[BURST];
	struct datagram datagrams[BURST];
	struct frame frames[BURST];
	size_t request_count = 0, reply_count = 0;

	// A NIC leaves frames in memory, or at best in the last cache. Start all their loads at
	// once.
	for (size_t i = 0; i < count; i++) {
		rte_prefetch0(rte_pktmbuf_mtod(queue->mbufs[i], char *));
		rte_prefetch0(rte_pktmbuf_mtod_offset(queue->mbufs[i], char *, CACHE_LINE));
	}
	for (size_t i = 0; i < count; i++) {
		struct rte_mbuf *mbuf = queue->mbufs[i];
		struct frame frame = {0};
		enum verdict verdict = frame_parse(station, mbuf, &frame);

		if (LIKELY(verdict == VERDICT_UDP)) {
			datagrams[request_count] = (struct datagram){
				frame.transport + sizeof(struct rte_udp_hdr),
				frame.transport_size - sizeof(struct rte_udp_hdr),
			};
			frames[request_count] = frame;
			requests[request_count++] = mbuf;
			continue;
		}
		if (verdict > DROP_COUNT)
			verdict = neighbour_answer(station, mbuf, frame, verdict);
		if (verdict == VERDICT_REPLY) {
			replies[reply_count++] = mbuf;
		} else {
			counter_add(&queue->drops[verdict], 1);
			rte_pktmbuf_free(mbuf);
		}
	}
	responder_answer(&queue->responder, catalog, datagrams, request_count, now_ns);
	for (size_t i = 0; i < request_count; i++) {
		if (LIKELY(datagrams[i].size)) {
			frame_reply(station, requests[i], frames[i], datagrams[i].size);
			replies[reply_count++] = requests[i];
		} else {
			rte_pktmbuf_free(requests[i]);
		}
	}
	send_replies(queue, replies, reply_count);
}

void queue_init_device(struct queue *queue, const struct station *station, uint16_t port_id,
                       uint16_t queue_id)
{
	queue->receive = receive;
	queue->answer = answer;
	queue->station = station;
	queue->fd = -1;
	queue->port_id = port_id;
	queue->queue_id = queue_id;
}

// A flow is a source port. Requests carry full checksums, as any client's would.
#include "bench/load/link_dpdk.h"

#include "dataplane/compose.h"
#include "dataplane/neighbour.h"
#include "dataplane/parse.h"

ALWAYS_INLINE void write_request(struct dpdk_link *link, struct rte_mbuf *mbuf,
                                 const struct wire_request *header, uint64_t header_sum,
                                 uint32_t id, const struct request *request)
{
	uint8_t *start = rte_pktmbuf_mtod(mbuf, uint8_t *);
	struct rte_udp_hdr *udp = (struct rte_udp_hdr *)(start + link->udp_offset);
	struct wire_request *payload = (struct wire_request *)(udp + 1);
	const uint16_t size = sizeof(*udp) + sizeof(*header) + request->body_size;
	const rte_be16_t length = htons(size), port = htons(FIRST_PORT + link->next_flow);

	memcpy(start, link->headers, sizeof(link->headers));
	*payload = *header;
	payload->id = id;
	payload->count = request->key_count;
	rte_memcpy(payload + 1, request->body, request->body_size);
	if (link->route.server.is_ipv6) {
		((struct rte_ipv6_hdr *)(start + link->network_offset))->payload_len = length;
	} else {
		struct rte_ipv4_hdr *ip = (struct rte_ipv4_hdr *)(start + link->network_offset);
		const rte_be16_t total = htons(sizeof(*ip) + size);

		ip->total_length = total;
		ip->hdr_checksum = ~checksum_fold(link->ipv4_sum + total);
	}
	udp->src_port = port;
	udp->dgram_len = length;
	udp->dgram_cksum = checksum_of_udp(checksum_add(
		header_sum + id + request->key_count + port + 2 * length, request->body_sum));
	mbuf->pkt_len = mbuf->data_len = link->udp_offset + size;
}

// The shortest frame there is: the start of a request's header, as far as its id. A flow beyond the
// last port takes the next source address.
ALWAYS_INLINE void write_bare(struct dpdk_link *link, struct rte_mbuf *mbuf, uint32_t id)
{
	uint8_t *start = rte_pktmbuf_mtod(mbuf, uint8_t *);
	const struct frame frame = {
		start + RTE_ETHER_HDR_LEN,
		SHORTEST_FRAME - RTE_ETHER_HDR_LEN - sizeof(struct rte_ipv4_hdr), false};
	const rte_be32_t source =
		htonl(ntohl(load_u32(link->route.station.addresses.items->address)) +
	              link->next_flow / MAX_FLOWS);

	memcpy(start, link->headers, SHORTEST_FRAME);
	compose_ip(frame, &(struct ip_fields){(const uint8_t *)&source, link->route.server.address,
	                                      IPPROTO_UDP, .hop_limit = REPLY_TTL});
	*(struct rte_udp_hdr *)frame_transport(frame) =
		(struct rte_udp_hdr){htons(FIRST_PORT + link->next_flow % MAX_FLOWS),
	                             link->route.server_port, htons(frame.transport_size), 0};
	memcpy(frame_transport(frame) + sizeof(struct rte_udp_hdr) +
	               offsetof(struct wire_request, id),
	       &id, sizeof(id));
	mbuf->pkt_len = mbuf->data_len = SHORTEST_FRAME;
}

void dpdk_link_send_one(struct dpdk_link *link, struct rte_mbuf *mbuf)
{
	if (!rte_eth_tx_burst(link->device.port_id, 0, &mbuf, 1))
		rte_pktmbuf_free(mbuf);
}

// Whoever took the last packet from a buffer may still have its lines. Claiming them a burst ahead
// keeps the generator from being slower than its server.
static void refill_blanks(struct dpdk_link *link, size_t body_size)
{
	const size_t size = link->is_bare ? SHORTEST_FRAME
	                                  : link->udp_offset + sizeof(struct rte_udp_hdr) +
	                                            WIRE_HEADER_SIZE + body_size;

	if (rte_pktmbuf_alloc_bulk(link->device.pools[0], link->blanks + link->blank_count,
	                           BURST - link->blank_count))
		return;
	for (; link->blank_count < BURST; link->blank_count++)
		for (size_t at = 0; at < size; at += CACHE_LINE)
			__builtin_prefetch(rte_pktmbuf_mtod_offset(link->blanks[link->blank_count],
			                                           char *, at),
			                   1);
}

static size_t send_burst(struct link *base, const struct wire_request *header,
                         const struct request *requests, size_t count)
{
	struct dpdk_link *link = (struct dpdk_link *)base;
	struct wire_request blank = *header;

	blank.id = blank.count = 0;
	const uint64_t header_sum =
		checksum_fold(checksum_add_bytes(link->udp_sum, &blank, sizeof(blank)));

	count = min_u64(count, link->blank_count);
	for (size_t i = 0; i < count; i++) {
		if (link->is_bare)
			write_bare(link, link->blanks[i], header->id + i);
		else
			write_request(link, link->blanks[i], &blank, header_sum, header->id + i,
			              &requests[i]);
		link->next_flow = link->next_flow + 1 == link->link.flows ? 0 : link->next_flow + 1;
	}
	const size_t sent = rte_eth_tx_burst(link->device.port_id, 0, link->blanks, count);

	link->blank_count -= sent;
	memmove(link->blanks, link->blanks + sent, link->blank_count * sizeof(void *));
	refill_blanks(link, requests->body_size);
	return sent;
}

size_t dpdk_link_take_burst(struct dpdk_link *link)
{
	rte_pktmbuf_free_bulk(link->received, link->received_count);
	return link->received_count =
	               rte_eth_rx_burst(link->device.port_id, 0, link->received, BURST);
}

// A server on a kernel socket has to find us in turn.
static void answer_neighbour(struct dpdk_link *link, struct rte_mbuf **mbuf)
{
	struct frame frame = {0};
	enum verdict verdict = parse_network(&link->route.station, *mbuf, &frame);

	if (verdict == VERDICT_IP && frame_is_icmp(frame))
		verdict = VERDICT_ICMP;
	if ((verdict == VERDICT_ARP || verdict == VERDICT_ICMP) &&
	    neighbour_answer(&link->route.station, *mbuf, frame, verdict) == VERDICT_REPLY) {
		dpdk_link_send_one(link, *mbuf);
		*mbuf = NULL;
	}
}

static size_t receive_burst(struct link *base, struct datagram *datagrams)
{
	struct dpdk_link *link = (struct dpdk_link *)base;
	const size_t type_at = link->network_offset - 2,
		     payload_at = link->udp_offset + sizeof(struct rte_udp_hdr);
	const size_t protocol_at = link->network_offset + (link->route.server.is_ipv6 ? 6 : 9);
	const size_t received = dpdk_link_take_burst(link);
	size_t count = 0;

	for (size_t i = 0; i < received; i++) {
		rte_prefetch0(rte_pktmbuf_mtod(link->received[i], char *));
		rte_prefetch0(rte_pktmbuf_mtod_offset(link->received[i], char *, CACHE_LINE));
	}
	for (size_t i = 0; i < received; i++) {
		uint8_t *start = rte_pktmbuf_mtod(link->received[i], uint8_t *);
		const struct rte_udp_hdr *udp =
			(const struct rte_udp_hdr *)(start + link->udp_offset);
		const size_t end = link->udp_offset + ntohs(udp->dgram_len);

		if (LIKELY(load_u16(start + type_at) == load_u16(link->headers + type_at) &&
		           start[protocol_at] == IPPROTO_UDP &&
		           (link->is_bare ? udp->dst_port : udp->src_port) ==
		                   link->route.server_port &&
		           end >= payload_at && end <= link->received[i]->data_len))
			datagrams[count++] =
				(struct datagram){start + payload_at, end - payload_at};
		else
			answer_neighbour(link, &link->received[i]);
	}
	return count;
}

void dpdk_link_prepare(struct dpdk_link *link)
{
	const struct route *route = &link->route;
	const uint16_t type = route->server.is_ipv6 ? RTE_ETHER_TYPE_IPV6 : RTE_ETHER_TYPE_IPV4;
	const struct frame frame = {
		compose_ether(&route->station, link->headers, &route->next_hop.mac, type), 0,
		route->server.is_ipv6};

	compose_ip(frame,
	           &(struct ip_fields){route->station.addresses.items->address,
	                               route->server.address, IPPROTO_UDP, .hop_limit = REPLY_TTL});
	if (!frame.is_ipv6)
		((struct rte_ipv4_hdr *)frame.network)->total_length =
			((struct rte_ipv4_hdr *)frame.network)->hdr_checksum = 0;
	((struct rte_udp_hdr *)frame_transport(frame))->dst_port = route->server_port;
	link->network_offset = frame.network - link->headers;
	link->udp_offset = frame_transport(frame) - link->headers;
	link->ipv4_sum =
		checksum_fold(checksum_add_bytes(0, frame.network, sizeof(struct rte_ipv4_hdr)));
	link->udp_sum = checksum_add(frame_sum(frame, IPPROTO_UDP, 0), route->server_port);
	link->link.send = send_burst;
	link->link.receive = receive_burst;
	refill_blanks(link, 0);
}

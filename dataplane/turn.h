// Turns a frame round, in place, into the reply to its sender. In line, like parse.h.
#pragma once

#include "dataplane/compose.h"

// Addresses the frame to the neighbour that sent it, which needs no table, and ends it at `end`.
ALWAYS_INLINE void turn_ether(const struct station *station, struct rte_mbuf *mbuf,
                              const uint8_t *end)
{
	struct rte_ether_hdr *ether = rte_pktmbuf_mtod(mbuf, struct rte_ether_hdr *);
	const uint32_t size = end - (uint8_t *)ether;

	mbuf->pkt_len = size;
	mbuf->data_len = size;
	memcpy(ether, &(uint64_t){load_u64(&ether->src_addr)},
	       8); // the next line mends two too many
	ether->src_addr = station->mac;
}

// Makes the IP header that of a reply of frame.transport_size bytes, from the address that was
// asked. The traffic class stays, less its congestion bits.
ALWAYS_INLINE void turn_ip(struct frame frame, uint8_t protocol)
{
	uint8_t asker[16], asked[16];

	memcpy(asker, frame_source(frame), frame_address_size(frame));
	memcpy(asked, frame_destination(frame), frame_address_size(frame));
	compose_ip(frame,
	           &(struct ip_fields){
			   .source = asked,
			   .destination = asker,
			   .protocol = protocol,
			   .traffic_class = frame_traffic_class(frame) & ~RTE_IPV4_HDR_ECN_MASK,
			   .hop_limit = REPLY_TTL,
		   });
}

// Takes a VERDICT_UDP frame whose payload, and transport_size, are now the reply's.
ALWAYS_INLINE void turn_udp(const struct station *station, struct rte_mbuf *mbuf,
                            struct frame frame, bool offload)
{
	struct rte_udp_hdr *udp = (struct rte_udp_hdr *)frame_transport(frame);
	const uint32_t ports = load_u32(udp);
	const uint64_t length = rte_cpu_to_be_32(frame.transport_size) >> 16;

	memcpy(udp, &(uint64_t){(ports << 16 | ports >> 16) | length << 32}, sizeof(*udp));
	if (offload) {
		udp->dgram_cksum = checksum_fold(frame_sum(frame, IPPROTO_UDP, 0));
		mbuf->ol_flags = RTE_MBUF_F_TX_UDP_CKSUM |
		                 (frame.is_ipv6 ? RTE_MBUF_F_TX_IPV6 : RTE_MBUF_F_TX_IPV4);
		mbuf->l2_len = frame.network - rte_pktmbuf_mtod(mbuf, uint8_t *);
		mbuf->l3_len = (uint8_t *)udp - frame.network;
	} else {
		udp->dgram_cksum =
			checksum_of_udp(frame_sum(frame, IPPROTO_UDP, frame.transport_size));
	}
	turn_ip(frame, IPPROTO_UDP);
	turn_ether(station, mbuf, (uint8_t *)udp + frame.transport_size);
}

// Turns a frame round, in place, into the reply to its sender. In line, like parse.h.
#pragma once

#include "dataplane/frame.h"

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
	if (frame.is_ipv6) {
		struct rte_ipv6_hdr *ip = (struct rte_ipv6_hdr *)frame.network;
		uint8_t source[16];

		ip->vtc_flow &= ~RTE_BE32(RTE_IPV6_HDR_ECN_MASK);
		ip->payload_len = rte_cpu_to_be_16(frame.transport_size);
		ip->hop_limits = REPLY_TTL;
		memcpy(source, frame_source(frame), 16);
		memcpy(frame_source(frame), frame_destination(frame), 16);
		memcpy(frame_destination(frame), source, 16);
		return;
	}
	// Built as whole words, so that the checksum comes from registers.
	const uint32_t first = (load_u16(frame.network) & ~RTE_BE16(RTE_IPV4_HDR_ECN_MASK)) |
	                       rte_cpu_to_be_32(sizeof(struct rte_ipv4_hdr) + frame.transport_size);
	const uint32_t second = RTE_BE32(RTE_IPV4_HDR_DF_FLAG), third = REPLY_TTL | protocol << 8;
	const uint32_t from = load_u32(frame_destination(frame)),
		       to = load_u32(frame_source(frame));
	const uint64_t sum = (uint64_t)first + second + third + from + to;

	memcpy(frame.network, &first, 4);
	memcpy(frame.network + 4, &(uint64_t){second | (uint64_t)third << 32}, 8);
	store_u16(frame.network + 10, 0xfffe - checksum_remainder(sum - 1));
	memcpy(frame.network + 12, &(uint64_t){from | (uint64_t)to << 32}, 8);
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

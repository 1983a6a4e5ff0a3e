// From a frame to the datagram inside it, and back to a frame that answers it, in place. All of it
// is in line, as it runs for every packet.
#pragma once

#include <rte_ether.h>
#include <rte_ip.h>
#include <rte_mbuf.h>
#include <rte_udp.h>

#include "dataplane/address.h"
#include "dataplane/checksum.h"
#include "dataplane/drops.h"

// Who a port is, whom it answers, and how far its device can be trusted.
struct station {
	struct rte_ether_addr mac;
	rte_be16_t udp_port;
	uint16_t vlan;         // 0 answers each frame on the VLAN that it came from
	bool checksum_offload; // the device finishes the checksums of what is sent
	// Frames from a local kernel carry only the pseudo-header's sum, and nothing says so.
	bool accept_unfinished_checksums;
	struct prefix_list addresses, allowed;
};

struct frame {
	uint8_t *network;   // the IP or ARP header
	uint8_t *transport; // the UDP or ICMP header
	uint16_t transport_size;
	bool is_ipv6;
};

enum {
	MAX_VLAN_TAGS = 2,
	REPLY_TTL = 64,
};

ALWAYS_INLINE uint8_t *frame_source(const struct frame *frame, bool is_ipv6)
{
	return frame->network + (is_ipv6 ? offsetof(struct rte_ipv6_hdr, src_addr)
	                                 : offsetof(struct rte_ipv4_hdr, src_addr));
}

ALWAYS_INLINE uint8_t *frame_destination(const struct frame *frame, bool is_ipv6)
{
	return frame_source(frame, is_ipv6) + (is_ipv6 ? 16 : 4);
}

ALWAYS_INLINE uint64_t frame_pseudo_sum(const struct frame *frame, bool is_ipv6, uint8_t protocol)
{
	return checksum_add_bytes((uint64_t)rte_cpu_to_be_16(frame->transport_size) +
	                                  (protocol << 8),
	                          frame_source(frame, is_ipv6), is_ipv6 ? 32 : 8);
}

static inline uint16_t frame_icmp_sum(const struct frame *frame)
{
	const uint64_t pseudo = frame->is_ipv6 ? frame_pseudo_sum(frame, true, IPPROTO_ICMPV6) : 0;

	return checksum_fold(checksum_add_bytes(pseudo, frame->transport, frame->transport_size));
}

// Whether the packet is for this station, from a host that may be answered.
ALWAYS_INLINE enum verdict frame_check_addresses(const struct station *station,
                                                 const struct frame *frame, bool is_ipv6)
{
	const uint8_t *source = frame_source(frame, is_ipv6);
	const bool is_loopback =
		is_ipv6 ? !(load_u64(source) | load_u64(source + 8) << 8) : source[0] == 127;

	if (UNLIKELY(!prefix_list_find(&station->addresses, frame_destination(frame, is_ipv6),
	                               is_ipv6)))
		return DROP_OTHER_ADDRESS;
	if (UNLIKELY(is_loopback || !address_is_unicast(source, is_ipv6, &station->addresses) ||
	             prefix_list_find(&station->addresses, source, is_ipv6)))
		return DROP_BAD_SOURCE;
	return LIKELY(prefix_list_covers(&station->allowed, source, is_ipv6)) ? VERDICT_UDP
	                                                                      : DROP_NOT_ALLOWED;
}

ALWAYS_INLINE bool frame_udp_checksum_holds(const struct station *station,
                                            const struct frame *frame, uint64_t offload_flags,
                                            bool is_ipv6)
{
	const uint16_t field = ((const struct rte_udp_hdr *)frame->transport)->dgram_cksum;
	const uint64_t found = offload_flags & RTE_MBUF_F_RX_L4_CKSUM_MASK;

	if (UNLIKELY(!field))
		return !is_ipv6;
	if (found != RTE_MBUF_F_RX_L4_CKSUM_UNKNOWN)
		return found != RTE_MBUF_F_RX_L4_CKSUM_BAD;
	const uint64_t pseudo = frame_pseudo_sum(frame, is_ipv6, IPPROTO_UDP);

	return LIKELY(checksum_fold(checksum_add_bytes(pseudo, frame->transport,
	                                               frame->transport_size)) == 0xffff) ||
	       (station->accept_unfinished_checksums && field == checksum_fold(pseudo));
}

ALWAYS_INLINE enum verdict frame_parse_udp(const struct station *station, struct frame *frame,
                                           uint64_t offload_flags, bool is_ipv6)
{
	const struct rte_udp_hdr *udp = (const struct rte_udp_hdr *)frame->transport;
	const enum verdict verdict = frame_check_addresses(station, frame, is_ipv6);

	if (UNLIKELY(verdict != VERDICT_UDP))
		return verdict;
	if (UNLIKELY(frame->transport_size < sizeof(*udp)))
		return DROP_TRUNCATED;
	if (UNLIKELY(udp->dst_port != station->udp_port))
		return DROP_OTHER_PORT;
	if (UNLIKELY(rte_be_to_cpu_16(udp->dgram_len) != frame->transport_size))
		return DROP_BAD_HEADER;
	if (UNLIKELY(!udp->src_port))
		return DROP_BAD_SOURCE;
	return LIKELY(frame_udp_checksum_holds(station, frame, offload_flags, is_ipv6))
	               ? VERDICT_UDP
	               : DROP_BAD_CHECKSUM;
}

ALWAYS_INLINE enum verdict frame_parse_ipv4(const struct station *station, struct frame *frame,
                                            size_t size, uint64_t offload_flags)
{
	const struct rte_ipv4_hdr *ip = (const struct rte_ipv4_hdr *)frame->network;

	// The length comes from the header, as the frame may be padded.
	if (UNLIKELY(size < sizeof(*ip) || size < rte_be_to_cpu_16(ip->total_length)))
		return DROP_TRUNCATED;
	if (UNLIKELY(ip->version_ihl != RTE_IPV4_VHL_DEF))
		return ip->version_ihl > RTE_IPV4_VHL_DEF && ip->version_ihl < 0x50
		               ? DROP_IP_OPTIONS
		               : DROP_BAD_HEADER;
	if (UNLIKELY(rte_be_to_cpu_16(ip->total_length) < sizeof(*ip)))
		return DROP_BAD_HEADER;
	if (UNLIKELY(checksum_fold(checksum_add_bytes(0, ip, sizeof(*ip))) != 0xffff))
		return DROP_BAD_CHECKSUM;
	if (UNLIKELY(ip->fragment_offset &
	             RTE_BE16(RTE_IPV4_HDR_MF_FLAG | RTE_IPV4_HDR_OFFSET_MASK)))
		return DROP_FRAGMENT;
	frame->is_ipv6 = false;
	frame->transport = frame->network + sizeof(*ip);
	frame->transport_size = rte_be_to_cpu_16(ip->total_length) - sizeof(*ip);
	if (LIKELY(ip->next_proto_id == IPPROTO_UDP))
		return frame_parse_udp(station, frame, offload_flags, false);
	return ip->next_proto_id == IPPROTO_ICMP ? VERDICT_ICMP : DROP_OTHER_PROTOCOL;
}

ALWAYS_INLINE enum verdict frame_parse_ipv6(const struct station *station, struct frame *frame,
                                            size_t size, uint64_t offload_flags)
{
	const struct rte_ipv6_hdr *ip = (const struct rte_ipv6_hdr *)frame->network;

	if (UNLIKELY(size < sizeof(*ip) || size - sizeof(*ip) < rte_be_to_cpu_16(ip->payload_len)))
		return DROP_TRUNCATED;
	if (UNLIKELY(frame->network[0] >> 4 != 6))
		return DROP_BAD_HEADER;
	frame->is_ipv6 = true;
	frame->transport = frame->network + sizeof(*ip);
	frame->transport_size = rte_be_to_cpu_16(ip->payload_len);
	if (LIKELY(ip->proto == IPPROTO_UDP))
		return frame_parse_udp(station, frame, offload_flags, true);
	if (ip->proto == IPPROTO_ICMPV6)
		return VERDICT_ICMP;
	if (ip->proto == IPPROTO_HOPOPTS || ip->proto == IPPROTO_ROUTING ||
	    ip->proto == IPPROTO_DSTOPTS)
		return DROP_IP_OPTIONS;
	return ip->proto == IPPROTO_FRAGMENT ? DROP_FRAGMENT : DROP_OTHER_PROTOCOL;
}

// Gives a drop, or says what the frame holds. For VERDICT_UDP every check has been made.
ALWAYS_INLINE enum verdict frame_parse(const struct station *station, struct rte_mbuf *mbuf,
                                       struct frame *frame)
{
	if (UNLIKELY(mbuf->nb_segs != 1))
		return DROP_CHAINED;
	// A tag that the device took out goes back in, and so into the reply.
	if (UNLIKELY(mbuf->ol_flags & RTE_MBUF_F_RX_VLAN_STRIPPED) && rte_vlan_insert(&mbuf))
		return DROP_TRUNCATED;
	struct rte_ether_hdr *ether = rte_pktmbuf_mtod(mbuf, struct rte_ether_hdr *);
	const uint8_t *end = (uint8_t *)ether + mbuf->data_len;
	uint8_t *at = (uint8_t *)(ether + 1);
	unsigned vlan = 0;

	if (UNLIKELY(at > end))
		return DROP_TRUNCATED;
	rte_be16_t type = ether->ether_type;

	for (int tags = 0;
	     UNLIKELY(type != RTE_BE16(RTE_ETHER_TYPE_IPV4)) && tags < MAX_VLAN_TAGS &&
	     (type == RTE_BE16(RTE_ETHER_TYPE_VLAN) || type == RTE_BE16(RTE_ETHER_TYPE_QINQ));
	     tags++, at += sizeof(struct rte_vlan_hdr)) {
		if (at + sizeof(struct rte_vlan_hdr) > end)
			return DROP_TRUNCATED;
		vlan = tags ? vlan : rte_be_to_cpu_16(load_u16(at)) & 0xfff;
		type = load_u16(at + 2);
	}
	if (UNLIKELY(station->vlan) && vlan != station->vlan)
		return DROP_OTHER_VLAN;
	if (UNLIKELY(!rte_is_unicast_ether_addr(&ether->src_addr)))
		return DROP_BAD_SOURCE;
	frame->network = at;
	if (LIKELY(type == RTE_BE16(RTE_ETHER_TYPE_IPV4)))
		return frame_parse_ipv4(station, frame, end - at, mbuf->ol_flags);
	if (type == RTE_BE16(RTE_ETHER_TYPE_IPV6))
		return frame_parse_ipv6(station, frame, end - at, mbuf->ol_flags);
	return type == RTE_BE16(RTE_ETHER_TYPE_ARP) ? VERDICT_ARP : DROP_OTHER_PROTOCOL;
}

// Addresses the frame to the neighbour that sent it, which needs no table, and ends it at `end`.
ALWAYS_INLINE void frame_turn_ether(const struct station *station, struct rte_mbuf *mbuf,
                                    const uint8_t *end)
{
	struct rte_ether_hdr *ether = rte_pktmbuf_mtod(mbuf, struct rte_ether_hdr *);

	ether->dst_addr = ether->src_addr;
	ether->src_addr = station->mac;
	mbuf->pkt_len = mbuf->data_len = end - (uint8_t *)ether;
	mbuf->ol_flags = 0;
}

// Makes the IP header that of a reply of frame->transport_size bytes, from the address that was
// asked. The traffic class stays, less its congestion bits.
ALWAYS_INLINE void frame_turn_ip(const struct frame *frame, bool is_ipv6)
{
	if (is_ipv6) {
		struct rte_ipv6_hdr *ip = (struct rte_ipv6_hdr *)frame->network;
		uint8_t source[16];

		ip->vtc_flow &= ~RTE_BE32(RTE_IPV6_HDR_ECN_MASK);
		ip->payload_len = rte_cpu_to_be_16(frame->transport_size);
		ip->hop_limits = REPLY_TTL;
		memcpy(source, frame_source(frame, true), 16);
		memcpy(frame_source(frame, true), frame_destination(frame, true), 16);
		memcpy(frame_destination(frame, true), source, 16);
		return;
	}
	// Built as three words, so that its checksum comes from registers.
	const struct rte_ipv4_hdr *ip = (const struct rte_ipv4_hdr *)frame->network;
	const uint64_t first =
		RTE_IPV4_VHL_DEF | (uint64_t)(ip->type_of_service & ~RTE_IPV4_HDR_ECN_MASK) << 8 |
		(uint64_t)rte_cpu_to_be_16(sizeof(*ip) + frame->transport_size) << 16 |
		(uint64_t)RTE_BE16(RTE_IPV4_HDR_DF_FLAG) << 48;
	const uint64_t addresses = (uint64_t)ip->src_addr << 32 | ip->dst_addr;
	uint32_t middle = REPLY_TTL | ip->next_proto_id << 8;

	middle |= (uint32_t)(uint16_t)~checksum_fold(checksum_add(first + middle, addresses)) << 16;
	memcpy(frame->network, &first, 8);
	memcpy(frame->network + 8, &middle, 4);
	memcpy(frame->network + 12, &addresses, 8);
}

ALWAYS_INLINE void frame_turn_udp(const struct station *station, struct rte_mbuf *mbuf,
                                  const struct frame *frame, bool is_ipv6)
{
	struct rte_udp_hdr *udp = (struct rte_udp_hdr *)frame->transport;
	const uint64_t pseudo = frame_pseudo_sum(frame, is_ipv6, IPPROTO_UDP); // the same both ways
	uint64_t header = udp->dst_port | (uint64_t)udp->src_port << 16 |
	                  (uint64_t)rte_cpu_to_be_16(frame->transport_size) << 32;
	uint64_t checksum;

	frame_turn_ether(station, mbuf, frame->transport + frame->transport_size);
	frame_turn_ip(frame, is_ipv6);
	if (station->checksum_offload) {
		mbuf->ol_flags = RTE_MBUF_F_TX_UDP_CKSUM |
		                 (is_ipv6 ? RTE_MBUF_F_TX_IPV6 : RTE_MBUF_F_TX_IPV4);
		mbuf->l2_len = frame->network - rte_pktmbuf_mtod(mbuf, uint8_t *);
		mbuf->l3_len = frame->transport - frame->network;
		checksum = checksum_fold(pseudo);
	} else {
		checksum =
			checksum_of_udp(checksum_add_bytes(checksum_add(pseudo, header), udp + 1,
		                                           frame->transport_size - sizeof(*udp)));
	}
	header |= checksum << 48;
	memcpy(udp, &header, sizeof(*udp));
}

// Turns a VERDICT_UDP frame, whose payload is now a reply of `size` bytes, back to its sender.
ALWAYS_INLINE void frame_reply(const struct station *station, struct rte_mbuf *mbuf,
                               struct frame frame, size_t size)
{
	frame.transport_size = sizeof(struct rte_udp_hdr) + size;
	if (frame.is_ipv6)
		frame_turn_udp(station, mbuf, &frame, true);
	else
		frame_turn_udp(station, mbuf, &frame, false);
}

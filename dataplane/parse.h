// From a frame to the datagram inside it. It runs for every packet, so it is in line.
#pragma once

#include "dataplane/frame.h"

enum {
	MAX_VLAN_TAGS = 2,
	ADMITTED_BITS = 10,
};

// One for each thread that parses. Start it with parser_init().
struct parser {
	const struct station *station;
	// IPv4 pairs of source and destination that have passed station_admits(), by their hash.
	uint64_t admitted[1 << ADMITTED_BITS];
};

void parser_init(struct parser *parser, const struct station *station);

// VERDICT_UDP if the packet is for this station, from a host that may be answered; else a drop.
enum verdict station_admits(const struct station *station, struct frame frame);

// Gives a drop, or says what the frame holds. For VERDICT_UDP every check has been made.
enum verdict parse_frame(struct parser *parser, struct rte_mbuf *mbuf, struct frame *frame);

ALWAYS_INLINE enum verdict parse_addresses(struct parser *parser, struct frame frame)
{
	if (frame.is_ipv6)
		return station_admits(parser->station, frame);
	const uint64_t pair = load_u64(frame_source(frame));
	uint64_t *known = &parser->admitted[pair * 0x9e3779b97f4a7c15 >> (64 - ADMITTED_BITS)];

	if (LIKELY(*known == pair))
		return VERDICT_UDP;
	const enum verdict verdict = station_admits(parser->station, frame);

	if (verdict == VERDICT_UDP)
		*known = pair;
	return verdict;
}

ALWAYS_INLINE bool parse_udp_checksum(const struct station *station, struct frame frame,
                                      uint64_t offload_flags)
{
	const uint16_t field = ((const struct rte_udp_hdr *)frame_transport(frame))->dgram_cksum;
	const uint64_t found = offload_flags & RTE_MBUF_F_RX_L4_CKSUM_MASK;

	if (UNLIKELY(!field))
		return !frame.is_ipv6;
	if (UNLIKELY(found != RTE_MBUF_F_RX_L4_CKSUM_UNKNOWN))
		return found != RTE_MBUF_F_RX_L4_CKSUM_BAD;
	return LIKELY(checksum_holds(frame_sum(frame, IPPROTO_UDP, frame.transport_size))) ||
	       (station->accept_unfinished_checksums &&
	        field == checksum_fold(frame_sum(frame, IPPROTO_UDP, 0)));
}

ALWAYS_INLINE enum verdict parse_udp(struct parser *parser, struct frame frame,
                                     const struct rte_mbuf *mbuf)
{
	const struct rte_udp_hdr *udp = (const struct rte_udp_hdr *)frame_transport(frame);
	const enum verdict verdict = parse_addresses(parser, frame);

	if (UNLIKELY(verdict != VERDICT_UDP))
		return verdict;
	if (UNLIKELY(frame.transport_size < sizeof(*udp)))
		return DROP_TRUNCATED;
	if (UNLIKELY(udp->dst_port != parser->station->udp_port))
		return DROP_OTHER_PORT;
	if (UNLIKELY(rte_be_to_cpu_16(udp->dgram_len) != frame.transport_size))
		return DROP_BAD_HEADER;
	if (UNLIKELY(!udp->src_port))
		return DROP_BAD_SOURCE;
	return LIKELY(parse_udp_checksum(parser->station, frame, mbuf->ol_flags))
	               ? VERDICT_UDP
	               : DROP_BAD_CHECKSUM;
}

// `size` is what the buffer holds from the IP header on.
ALWAYS_INLINE enum verdict parse_ipv4(struct parser *parser, struct frame *frame, size_t size,
                                      const struct rte_mbuf *mbuf)
{
	const struct rte_ipv4_hdr *ip = (const struct rte_ipv4_hdr *)frame->network;
	// The length comes from the header, as the frame may be padded.
	const size_t length = rte_be_to_cpu_16(ip->total_length);

	if (UNLIKELY(size < length || length < sizeof(*ip)))
		return size < max_u64(length, sizeof(*ip)) ? DROP_TRUNCATED : DROP_BAD_HEADER;
	if (UNLIKELY(ip->version_ihl != RTE_IPV4_VHL_DEF))
		return ip->version_ihl > RTE_IPV4_VHL_DEF && ip->version_ihl < 0x50
		               ? DROP_IP_OPTIONS
		               : DROP_BAD_HEADER;
	if (UNLIKELY(!checksum_holds(
		    checksum_add(checksum_add(load_u32(ip), load_u64(frame->network + 4)),
	                         load_u64(frame->network + 12)))))
		return DROP_BAD_CHECKSUM;
	if (UNLIKELY(ip->fragment_offset &
	             RTE_BE16(RTE_IPV4_HDR_MF_FLAG | RTE_IPV4_HDR_OFFSET_MASK)))
		return DROP_FRAGMENT;
	*frame = (struct frame){frame->network, length - sizeof(*ip), false};
	if (LIKELY(ip->next_proto_id == IPPROTO_UDP))
		return parse_udp(parser, *frame, mbuf);
	return ip->next_proto_id == IPPROTO_ICMP ? VERDICT_ICMP : DROP_OTHER_PROTOCOL;
}

// Whether parse_frame() would go straight to parse_ipv4(), on a station that has no VLAN.
ALWAYS_INLINE bool parse_is_plain_ipv4(const struct rte_mbuf *mbuf)
{
	const struct rte_ether_hdr *ether = rte_pktmbuf_mtod(mbuf, const struct rte_ether_hdr *);

	return LIKELY(ether->ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV4)) &&
	       LIKELY(mbuf->nb_segs == 1) &&
	       LIKELY(!(mbuf->ol_flags & RTE_MBUF_F_RX_VLAN_STRIPPED)) &&
	       LIKELY(mbuf->data_len >= sizeof(*ether)) &&
	       LIKELY(rte_is_unicast_ether_addr(&ether->src_addr));
}

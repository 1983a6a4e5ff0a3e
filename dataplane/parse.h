// From a frame to the datagram inside it.
#pragma once

#include "dataplane/frame.h"
#include "engine/wire.h"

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

ALWAYS_INLINE uint64_t *parser_slot(struct parser *parser, uint64_t pair)
{
	return &parser->admitted[pair * 0x9e3779b97f4a7c15 >> (64 - ADMITTED_BITS)];
}

ALWAYS_INLINE bool ipv4_checksum_holds(const uint8_t *header)
{
	return checksum_holds(checksum_add_words(load_u32(header), header + 4, 2));
}

// A short cut for the commonest frame: a sound request over untagged IPv4, between addresses that
// have been admitted before, to a station without a VLAN. It tests several fields at a time, and
// gives the size of the UDP datagram. For anything else it gives 0, and parse_frame() must decide.
ALWAYS_INLINE size_t parse_common(struct parser *parser, const struct rte_mbuf *mbuf, uint8_t *ip,
                                  rte_be16_t udp_port)
{
	const size_t size =
		(size_t)(uint16_t)rte_be_to_cpu_32(load_u32(ip)) - sizeof(struct rte_ipv4_hdr);
	const struct frame frame = {ip, size, false};
	const uint8_t *udp = frame_transport(frame);
	const uint64_t pair = load_u64(frame_source(frame));

	if (UNLIKELY((load_u32(ip - 2) & RTE_BE32(0xffffff00)) !=
	             RTE_BE32(RTE_ETHER_TYPE_IPV4 << 16 | RTE_IPV4_VHL_DEF << 8)) ||
	    UNLIKELY((load_u32(ip + 6) & RTE_BE32(0x3fff00ff)) !=
	             RTE_BE32(IPPROTO_UDP)) || // and no fragment
	    UNLIKELY((ssize_t)size < (ssize_t)sizeof(struct rte_udp_hdr) + WIRE_HEADER_SIZE) ||
	    UNLIKELY(RTE_ETHER_HDR_LEN + sizeof(struct rte_ipv4_hdr) + size > mbuf->data_len) ||
	    UNLIKELY(load_u32(udp + 2) != (udp_port | rte_cpu_to_be_32(size))) ||
	    UNLIKELY(!load_u16(udp)) || UNLIKELY(ip[-8] & RTE_ETHER_GROUP_ADDR) ||
	    UNLIKELY(mbuf->nb_segs != 1) || UNLIKELY(*parser_slot(parser, pair) != pair) ||
	    UNLIKELY(!ipv4_checksum_holds(ip)))
		return 0;
	const uint32_t flags =
		mbuf->ol_flags & (RTE_MBUF_F_RX_VLAN_STRIPPED | RTE_MBUF_F_RX_L4_CKSUM_MASK);

	if (UNLIKELY(flags))
		return flags == RTE_MBUF_F_RX_L4_CKSUM_GOOD ? size : 0;
	return LIKELY(checksum_holds(frame_sum(frame, IPPROTO_UDP, size))) ? size : 0;
}

// From a frame to the datagram inside it.
#pragma once

#include "dataplane/frame.h"
#include "engine/wire.h"

enum {
	MAX_VLAN_TAGS = 2,
	ADMITTED_BITS = 10,
	ADMITTED_IPV6_BITS = 8,
	IPV4_FRAGMENT_BITS = RTE_IPV4_HDR_MF_FLAG | RTE_IPV4_HDR_OFFSET_MASK,
};

// One for each thread that parses. Start it with parser_init().
struct parser {
	const struct station *station;
	// Pairs of source and destination that have passed station_admits(), by their hash.
	uint64_t admitted[1 << ADMITTED_BITS];
	uint8_t admitted_ipv6[1 << ADMITTED_IPV6_BITS][32];
};

void parser_init(struct parser *parser, const struct station *station);

// VERDICT_UDP if the packet is for this station, from a host that may be answered; else a drop.
enum verdict station_admits(const struct station *station, struct frame frame);

// Gives VERDICT_IP for a sound packet without options, VERDICT_ARP, or a drop.
enum verdict parse_network(const struct station *station, struct rte_mbuf *mbuf,
                           struct frame *frame);

// Takes a VERDICT_IP frame. Gives VERDICT_UDP once every check has been made, VERDICT_ICMP, or a
// drop.
enum verdict parse_lookup(struct parser *parser, const struct rte_mbuf *mbuf, struct frame frame);

ALWAYS_INLINE size_t slot_of(uint64_t word, unsigned bits)
{
	return word * 0x9e3779b97f4a7c15 >> (64 - bits);
}

ALWAYS_INLINE uint64_t *parser_slot(struct parser *parser, uint64_t pair)
{
	return &parser->admitted[slot_of(pair, ADMITTED_BITS)];
}

ALWAYS_INLINE bool ipv4_checksum_holds(const uint8_t *header)
{
	return checksum_holds(checksum_add_words(load_u32(header), header + 4, 2));
}

// The short cuts below test several fields at a time. Each gives the size of the transport, or 0 if
// the functions above must decide. `ip` is where an untagged frame has its IP header.

// For a frame that parse_network() would find to be sound IPv4, unless the device took out a tag.
ALWAYS_INLINE size_t parse_plain_ipv4(const struct rte_mbuf *mbuf, const uint8_t *ip,
                                      size_t least_size)
{
	const size_t length = (uint16_t)rte_be_to_cpu_32(load_u32(ip));

	if (UNLIKELY((load_u32(ip - 2) & RTE_BE32(0xffffff00)) !=
	             RTE_BE32(RTE_ETHER_TYPE_IPV4 << 16 | RTE_IPV4_VHL_DEF << 8)) ||
	    UNLIKELY(((const struct rte_ipv4_hdr *)ip)->fragment_offset &
	             RTE_BE16(IPV4_FRAGMENT_BITS)) ||
	    UNLIKELY(length < sizeof(struct rte_ipv4_hdr) + least_size) ||
	    UNLIKELY(RTE_ETHER_HDR_LEN + length > mbuf->data_len) ||
	    UNLIKELY(ip[-8] & RTE_ETHER_GROUP_ADDR) || UNLIKELY(mbuf->nb_segs != 1) ||
	    UNLIKELY(!ipv4_checksum_holds(ip)))
		return 0;
	return length - sizeof(struct rte_ipv4_hdr);
}

// For the commonest lookup: untagged IPv4, between addresses that have been admitted before.
ALWAYS_INLINE size_t parse_common(struct parser *parser, const struct rte_mbuf *mbuf, uint8_t *ip,
                                  rte_be16_t udp_port)
{
	const size_t size =
		parse_plain_ipv4(mbuf, ip, sizeof(struct rte_udp_hdr) + WIRE_HEADER_SIZE);
	const struct frame frame = {ip, size, false};
	const uint8_t *udp = frame_transport(frame);
	const uint64_t pair = load_u64(frame_source(frame));

	if (UNLIKELY(!size) || UNLIKELY(frame_protocol(frame) != IPPROTO_UDP) ||
	    UNLIKELY(load_u32(udp + 2) != (udp_port | rte_cpu_to_be_32(size))) ||
	    UNLIKELY(!load_u16(udp)) || UNLIKELY(*parser_slot(parser, pair) != pair))
		return 0;
	const uint32_t flags =
		mbuf->ol_flags & (RTE_MBUF_F_RX_VLAN_STRIPPED | RTE_MBUF_F_RX_L4_CKSUM_MASK);

	if (UNLIKELY(flags))
		return flags == RTE_MBUF_F_RX_L4_CKSUM_GOOD ? size : 0;
	return LIKELY(checksum_holds(frame_sum(frame, IPPROTO_UDP, size))) ? size : 0;
}

#include "dataplane/parse.h"

void parser_init(struct parser *parser, const struct station *station)
{
	// Empty slots hold the pair 0, and so must not include the one that it hashes to.
	*parser = (struct parser){.station = station, .admitted = {1}};
}

ALWAYS_INLINE enum verdict admits(const struct station *station, struct frame frame)
{
	const uint8_t *source = frame_source(frame);
	const bool is_loopback =
		frame.is_ipv6 ? !(load_u64(source) | load_u64(source + 8) << 8) : source[0] == 127;

	if (UNLIKELY(!prefix_list_find(&station->addresses, frame_destination(frame),
	                               frame.is_ipv6)))
		return DROP_OTHER_ADDRESS;
	if (UNLIKELY(is_loopback ||
	             !address_is_unicast(source, frame.is_ipv6, &station->addresses) ||
	             prefix_list_find(&station->addresses, source, frame.is_ipv6)))
		return DROP_BAD_SOURCE;
	return LIKELY(prefix_list_covers(&station->allowed, source, frame.is_ipv6))
	               ? VERDICT_UDP
	               : DROP_NOT_ALLOWED;
}

enum verdict station_admits(const struct station *station, struct frame frame)
{
	return frame.is_ipv6 ? admits(station, (struct frame){frame.network, 0, true})
	                     : admits(station, (struct frame){frame.network, 0, false});
}

ALWAYS_INLINE enum verdict parse_addresses(struct parser *parser, struct frame frame)
{
	if (frame.is_ipv6)
		return station_admits(parser->station, frame);
	const uint64_t pair = load_u64(frame_source(frame));
	uint64_t *known = parser_slot(parser, pair);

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
	if (UNLIKELY(!ipv4_checksum_holds(frame->network)))
		return DROP_BAD_CHECKSUM;
	if (UNLIKELY(ip->fragment_offset &
	             RTE_BE16(RTE_IPV4_HDR_MF_FLAG | RTE_IPV4_HDR_OFFSET_MASK)))
		return DROP_FRAGMENT;
	*frame = (struct frame){frame->network, length - sizeof(*ip), false};
	if (LIKELY(ip->next_proto_id == IPPROTO_UDP))
		return parse_udp(parser, *frame, mbuf);
	return ip->next_proto_id == IPPROTO_ICMP ? VERDICT_ICMP : DROP_OTHER_PROTOCOL;
}

static enum verdict parse_ipv6(struct parser *parser, struct frame *frame, size_t size,
                               const struct rte_mbuf *mbuf)
{
	const struct rte_ipv6_hdr *ip = (const struct rte_ipv6_hdr *)frame->network;

	if (UNLIKELY(size < sizeof(*ip) || size - sizeof(*ip) < rte_be_to_cpu_16(ip->payload_len)))
		return DROP_TRUNCATED;
	if (UNLIKELY(frame->network[0] >> 4 != 6))
		return DROP_BAD_HEADER;
	*frame = (struct frame){frame->network, rte_be_to_cpu_16(ip->payload_len), true};
	if (LIKELY(ip->proto == IPPROTO_UDP))
		return parse_udp(parser, *frame, mbuf);
	if (ip->proto == IPPROTO_ICMPV6)
		return VERDICT_ICMP;
	if (ip->proto == IPPROTO_HOPOPTS || ip->proto == IPPROTO_ROUTING ||
	    ip->proto == IPPROTO_DSTOPTS)
		return DROP_IP_OPTIONS;
	return ip->proto == IPPROTO_FRAGMENT ? DROP_FRAGMENT : DROP_OTHER_PROTOCOL;
}

static bool is_vlan(rte_be16_t type)
{
	return type == RTE_BE16(RTE_ETHER_TYPE_VLAN) || type == RTE_BE16(RTE_ETHER_TYPE_QINQ);
}

enum verdict parse_frame(struct parser *parser, struct rte_mbuf *mbuf, struct frame *frame)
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

	for (int tags = 0; tags < MAX_VLAN_TAGS && is_vlan(type); tags++) {
		if (at + sizeof(struct rte_vlan_hdr) > end)
			return DROP_TRUNCATED;
		vlan = tags ? vlan : rte_be_to_cpu_16(load_u16(at)) & 0xfff;
		type = load_u16(at + 2);
		at += sizeof(struct rte_vlan_hdr);
	}
	if (parser->station->vlan && vlan != parser->station->vlan)
		return DROP_OTHER_VLAN;
	if (UNLIKELY(!rte_is_unicast_ether_addr(&ether->src_addr)))
		return DROP_BAD_SOURCE;
	*frame = (struct frame){.network = at};
	if (type == RTE_BE16(RTE_ETHER_TYPE_IPV4))
		return parse_ipv4(parser, frame, end - at, mbuf);
	if (type == RTE_BE16(RTE_ETHER_TYPE_IPV6))
		return parse_ipv6(parser, frame, end - at, mbuf);
	return type == RTE_BE16(RTE_ETHER_TYPE_ARP) ? VERDICT_ARP : DROP_OTHER_PROTOCOL;
}

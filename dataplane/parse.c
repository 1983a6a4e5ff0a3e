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

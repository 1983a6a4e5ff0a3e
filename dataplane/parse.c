#include "dataplane/parse.h"

void parser_init(struct parser *parser, const struct station *station)
{
	// Empty slots hold the pair 0, and so must not include the one that it hashes to.
	*parser = (struct parser){.station = station, .admitted = {1}, .admitted_ipv6 = {{1}}};
}

static enum verdict parse_ipv4(struct frame *frame, size_t size)
{
	const struct rte_ipv4_hdr *ip = (const struct rte_ipv4_hdr *)frame->network;
	// The length comes from the header, as the frame may be padded.
	const size_t length = rte_be_to_cpu_16(ip->total_length);

	if (size < max_u64(length, sizeof(*ip)))
		return DROP_TRUNCATED;
	if (ip->version_ihl > RTE_IPV4_VHL_DEF && ip->version_ihl < 0x50)
		return DROP_IP_OPTIONS;
	if (ip->version_ihl != RTE_IPV4_VHL_DEF || length < sizeof(*ip))
		return DROP_BAD_HEADER;
	if (!ipv4_checksum_holds(frame->network))
		return DROP_BAD_CHECKSUM;
	if (ip->fragment_offset & RTE_BE16(IPV4_FRAGMENT_BITS))
		return DROP_FRAGMENT;
	frame->transport_size = length - sizeof(*ip);
	return VERDICT_IP;
}

static enum verdict parse_ipv6(struct frame *frame, size_t size)
{
	const struct rte_ipv6_hdr *ip = (const struct rte_ipv6_hdr *)frame->network;

	if (size < sizeof(*ip) + rte_be_to_cpu_16(ip->payload_len))
		return DROP_TRUNCATED;
	if (frame->network[0] >> 4 != 6)
		return DROP_BAD_HEADER;
	if (ip->proto == IPPROTO_HOPOPTS || ip->proto == IPPROTO_ROUTING ||
	    ip->proto == IPPROTO_DSTOPTS)
		return DROP_IP_OPTIONS;
	*frame = (struct frame){frame->network, rte_be_to_cpu_16(ip->payload_len), true};
	return ip->proto == IPPROTO_FRAGMENT ? DROP_FRAGMENT : VERDICT_IP;
}

static bool is_vlan(rte_be16_t type)
{
	return type == RTE_BE16(RTE_ETHER_TYPE_VLAN) || type == RTE_BE16(RTE_ETHER_TYPE_QINQ);
}

enum verdict parse_network(const struct station *station, struct rte_mbuf *mbuf,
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

	for (int tags = 0; tags < MAX_VLAN_TAGS && is_vlan(type); tags++) {
		if (at + sizeof(struct rte_vlan_hdr) > end)
			return DROP_TRUNCATED;
		vlan = tags ? vlan : rte_be_to_cpu_16(load_u16(at)) & 0xfff;
		type = load_u16(at + 2);
		at += sizeof(struct rte_vlan_hdr);
	}
	if (station->vlan && vlan != station->vlan)
		return DROP_OTHER_VLAN;
	if (UNLIKELY(!rte_is_unicast_ether_addr(&ether->src_addr)))
		return DROP_BAD_SOURCE;
	*frame = (struct frame){.network = at};
	if (type == RTE_BE16(RTE_ETHER_TYPE_IPV4))
		return parse_ipv4(frame, end - at);
	if (type == RTE_BE16(RTE_ETHER_TYPE_IPV6))
		return parse_ipv6(frame, end - at);
	return type == RTE_BE16(RTE_ETHER_TYPE_ARP) ? VERDICT_ARP : DROP_OTHER_PROTOCOL;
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

ALWAYS_INLINE enum verdict admit_once(const struct station *station, struct frame frame, void *slot,
                                      size_t pair_size)
{
	if (LIKELY(!memcmp(slot, frame_source(frame), pair_size)))
		return VERDICT_UDP;
	const enum verdict verdict = station_admits(station, frame);

	if (verdict == VERDICT_UDP)
		memcpy(slot, frame_source(frame), pair_size);
	return verdict;
}

static enum verdict parse_addresses(struct parser *parser, struct frame frame)
{
	const uint8_t *source = frame_source(frame);

	if (!frame.is_ipv6)
		return admit_once(parser->station, frame, parser_slot(parser, load_u64(source)), 8);
	const size_t slot = slot_of(load_u64(source) ^ load_u64(source + 8), ADMITTED_IPV6_BITS);

	return admit_once(parser->station, frame, parser->admitted_ipv6[slot], 32);
}

static bool udp_checksum_holds(const struct station *station, struct frame frame,
                               uint64_t offload_flags)
{
	const uint16_t field = ((const struct rte_udp_hdr *)frame_transport(frame))->dgram_cksum;
	const uint64_t found = offload_flags & RTE_MBUF_F_RX_L4_CKSUM_MASK;

	if (UNLIKELY(!field))
		return !frame.is_ipv6;
	if (found != RTE_MBUF_F_RX_L4_CKSUM_UNKNOWN)
		return found != RTE_MBUF_F_RX_L4_CKSUM_BAD;
	return LIKELY(checksum_holds(frame_sum(frame, IPPROTO_UDP, frame.transport_size))) ||
	       frame_checksum_is_unfinished(station, frame, IPPROTO_UDP, field);
}

enum verdict parse_lookup(struct parser *parser, const struct rte_mbuf *mbuf, struct frame frame)
{
	const struct rte_udp_hdr *udp = (const struct rte_udp_hdr *)frame_transport(frame);

	if (UNLIKELY(frame_protocol(frame) != IPPROTO_UDP))
		return frame_is_icmp(frame) ? VERDICT_ICMP : DROP_OTHER_PROTOCOL;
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
	return LIKELY(udp_checksum_holds(parser->station, frame, mbuf->ol_flags))
	               ? VERDICT_UDP
	               : DROP_BAD_CHECKSUM;
}

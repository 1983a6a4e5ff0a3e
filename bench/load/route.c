#include "bench/load/route.h"

#include <netinet/icmp6.h>
#include <rte_arp.h>

static uint8_t *write_ether(const struct route *route, uint8_t *to, uint16_t type)
{
	to = mempcpy(to, &route->next_mac, RTE_ETHER_ADDR_LEN);
	to = mempcpy(to, &route->station.mac, RTE_ETHER_ADDR_LEN);
	if (route->station.vlan)
		to = mempcpy(
			to,
			(rte_be16_t[]){RTE_BE16(RTE_ETHER_TYPE_VLAN), htons(route->station.vlan)},
			4);
	return mempcpy(to, &(rte_be16_t){htons(type)}, 2);
}

struct frame route_start_frame(const struct route *route, uint8_t *to, const uint8_t *destination,
                               uint8_t protocol)
{
	const bool is_ipv6 = route->server.is_ipv6;
	struct frame frame = {
		.network =
			write_ether(route, to, is_ipv6 ? RTE_ETHER_TYPE_IPV6 : RTE_ETHER_TYPE_IPV4),
		.is_ipv6 = is_ipv6,
	};

	if (is_ipv6)
		*(struct rte_ipv6_hdr *)frame.network = (struct rte_ipv6_hdr){
			.vtc_flow = RTE_BE32(6 << 28), .proto = protocol, .hop_limits = 255};
	else
		*(struct rte_ipv4_hdr *)frame.network =
			(struct rte_ipv4_hdr){.version_ihl = RTE_IPV4_VHL_DEF,
		                              .time_to_live = REPLY_TTL,
		                              .next_proto_id = protocol};
	memcpy(frame_source(frame), route->station.addresses.items->address, is_ipv6 ? 16 : 4);
	memcpy(frame_destination(frame), destination, is_ipv6 ? 16 : 4);
	return frame;
}

static uint8_t *write_arp(const struct route *route, uint8_t *to)
{
	struct rte_arp_hdr *arp = (struct rte_arp_hdr *)write_ether(route, to, RTE_ETHER_TYPE_ARP);

	*arp = (struct rte_arp_hdr){RTE_BE16(RTE_ARP_HRD_ETHER),
	                            RTE_BE16(RTE_ETHER_TYPE_IPV4),
	                            RTE_ETHER_ADDR_LEN,
	                            4,
	                            RTE_BE16(RTE_ARP_OP_REQUEST),
	                            {.arp_sha = route->station.mac,
	                             .arp_sip = load_u32(route->station.addresses.items->address),
	                             .arp_tip = load_u32(route->next_hop.address)}};
	memset(to, 0xff, RTE_ETHER_ADDR_LEN);
	return (uint8_t *)(arp + 1);
}

static uint8_t *write_solicitation(const struct route *route, uint8_t *to)
{
	const uint8_t *target = route->next_hop.address;
	const uint8_t group[16] = {0xff, 2, [11] = 1, 0xff, target[13], target[14], target[15]};
	struct frame frame = route_start_frame(route, to, group, IPPROTO_ICMPV6);
	uint8_t *end = mempcpy(frame_transport(frame), (uint8_t[8]){ND_NEIGHBOR_SOLICIT}, 8);

	end = mempcpy(mempcpy(end, target, 16), (uint8_t[]){ND_OPT_SOURCE_LINKADDR, 1}, 2);
	end = mempcpy(end, &route->station.mac, RTE_ETHER_ADDR_LEN);
	frame.transport_size = end - frame_transport(frame);
	((struct rte_ipv6_hdr *)frame.network)->payload_len = htons(frame.transport_size);
	store_u16(frame_transport(frame) + 2, ~frame_icmp_sum(frame));
	memcpy(mempcpy(to, "\x33\x33", 2), group + 12, 4);
	return end;
}

void route_ask_next_hop(const struct route *route, struct rte_mbuf *mbuf)
{
	uint8_t *start = rte_pktmbuf_mtod(mbuf, uint8_t *);
	const uint8_t *end =
		route->server.is_ipv6 ? write_solicitation(route, start) : write_arp(route, start);

	mbuf->pkt_len = mbuf->data_len = end - start;
}

bool route_learn_next_hop(struct route *route, struct rte_mbuf *mbuf)
{
	struct frame frame;
	const enum verdict verdict = parse_frame(&route->parser, mbuf, &frame);
	const uint8_t *end = rte_pktmbuf_mtod(mbuf, uint8_t *) + mbuf->data_len, *answered = NULL;

	if (verdict == VERDICT_ARP && frame.network + sizeof(struct rte_arp_hdr) <= end)
		answered = frame.network + offsetof(struct rte_arp_hdr, arp_data.arp_sip);
	if (verdict == VERDICT_ICMP && frame.is_ipv6 &&
	    frame.transport_size >= sizeof(struct nd_neighbor_advert) &&
	    frame_transport(frame)[0] == ND_NEIGHBOR_ADVERT)
		answered =
			frame_transport(frame) + offsetof(struct nd_neighbor_advert, nd_na_target);
	if (!answered || !prefix_matches(&route->next_hop, answered, verdict == VERDICT_ICMP, true))
		return false;
	route->next_mac = rte_pktmbuf_mtod(mbuf, struct rte_ether_hdr *)->src_addr;
	return true;
}

#include "dataplane/resolve.h"

#include <netinet/icmp6.h>
#include <rte_arp.h>

#include "dataplane/compose.h"

static uint8_t *write_arp(const struct station *station, const struct prefix *source,
                          const struct prefix *address, uint8_t *to)
{
	struct rte_arp_hdr *arp = (struct rte_arp_hdr *)compose_ether(
		station, to, "\xff\xff\xff\xff\xff\xff", RTE_ETHER_TYPE_ARP);

	*arp = (struct rte_arp_hdr){
		.arp_hardware = RTE_BE16(RTE_ARP_HRD_ETHER),
		.arp_protocol = RTE_BE16(RTE_ETHER_TYPE_IPV4),
		.arp_hlen = RTE_ETHER_ADDR_LEN,
		.arp_plen = 4,
		.arp_opcode = RTE_BE16(RTE_ARP_OP_REQUEST),
		.arp_data.arp_sha = station->mac,
		.arp_data.arp_sip = load_u32(source->address),
		.arp_data.arp_tip = load_u32(address->address),
	};
	return (uint8_t *)(arp + 1);
}

static uint8_t *write_solicitation(const struct station *station, const struct prefix *source,
                                   const struct prefix *address, uint8_t *to)
{
	const uint8_t *target = address->address;
	const uint8_t group[16] = {0xff, 2, [11] = 1, 0xff, target[13], target[14], target[15]};
	const uint8_t group_mac[] = {0x33, 0x33, 0xff, target[13], target[14], target[15]};
	const struct frame frame = {compose_ether(station, to, group_mac, RTE_ETHER_TYPE_IPV6),
	                            sizeof(struct nd_neighbor_solicit) + 8, true};
	uint8_t *at = mempcpy(frame_transport(frame),
	                      (uint8_t[ICMP_HEADER_SIZE]){ND_NEIGHBOR_SOLICIT}, ICMP_HEADER_SIZE);

	at = mempcpy(mempcpy(at, target, 16), (uint8_t[]){ND_OPT_SOURCE_LINKADDR, 1}, 2);
	at = mempcpy(at, &station->mac, RTE_ETHER_ADDR_LEN);
	compose_ip(frame, &(struct ip_fields){source->address, group, IPPROTO_ICMPV6,
	                                      .hop_limit = ON_LINK_HOP_LIMIT});
	store_u16(frame_transport(frame) + 2, ~frame_icmp_sum(frame));
	return at;
}

bool resolve_ask(const struct station *station, const struct prefix *address, struct rte_mbuf *mbuf)
{
	const struct prefix *source = station_source(station, address);

	if (source)
		compose_end(mbuf,
		            (address->is_ipv6 ? write_solicitation : write_arp)(
				    station, source, address, rte_pktmbuf_mtod(mbuf, uint8_t *)));
	return source;
}

// Requests count too: that is how a router announces that it has taken an address over.
static bool hear_arp(const struct rte_mbuf *mbuf, const uint8_t *network, struct neighbour *heard)
{
	const struct rte_arp_hdr *arp = (const struct rte_arp_hdr *)network;

	if (!frame_is_arp_for_ipv4(mbuf, arp))
		return false;
	*heard = (struct neighbour){.mac = arp->arp_data.arp_sha};
	memcpy(heard->address.address, &arp->arp_data.arp_sip, 4);
	return true;
}

static bool hear_advert(const struct rte_mbuf *mbuf, struct frame frame, struct neighbour *heard)
{
	const uint8_t *icmp = frame_transport(frame),
		      *option = icmp + sizeof(struct nd_neighbor_advert);

	if (!frame.is_ipv6 || !frame_is_icmp(frame) ||
	    frame.transport_size < sizeof(struct nd_neighbor_advert) ||
	    icmp[0] != ND_NEIGHBOR_ADVERT || frame_icmp_sum(frame) != 0xffff ||
	    ((const struct rte_ipv6_hdr *)frame.network)->hop_limits != ON_LINK_HOP_LIMIT)
		return false;
	*heard = (struct neighbour){{.is_ipv6 = true},
	                            rte_pktmbuf_mtod(mbuf, struct rte_ether_hdr *)->src_addr};
	memcpy(heard->address.address, icmp + ICMP_HEADER_SIZE, 16);
	if (option + 8 <= icmp + frame.transport_size && option[0] == ND_OPT_TARGET_LINKADDR)
		memcpy(&heard->mac, option + 2, RTE_ETHER_ADDR_LEN);
	return true;
}

bool resolve_hear(const struct rte_mbuf *mbuf, struct frame frame, enum verdict verdict,
                  struct neighbour *heard)
{
	return (verdict == VERDICT_ARP
	                ? hear_arp(mbuf, frame.network, heard)
	                : verdict == VERDICT_IP && hear_advert(mbuf, frame, heard)) &&
	       rte_is_valid_assigned_ether_addr(&heard->mac);
}

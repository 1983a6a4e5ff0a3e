// --allow does not bind ARP or neighbour discovery: the router of an allowed host must find us too.
#include "dataplane/neighbour.h"

#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>

#include "dataplane/parse.h"
#include "dataplane/turn.h"

static enum verdict finish(const struct station *station, struct rte_mbuf *mbuf, uint8_t *end)
{
	turn_ether(station, mbuf, end);
	compose_end(mbuf, end);
	return VERDICT_REPLY;
}

static enum verdict answer_arp(const struct station *station, struct rte_mbuf *mbuf,
                               uint8_t *network)
{
	struct rte_arp_hdr *arp = (struct rte_arp_hdr *)network;

	if (!frame_is_arp_for_ipv4(mbuf, arp) || arp->arp_opcode != RTE_BE16(RTE_ARP_OP_REQUEST))
		return DROP_OTHER_PROTOCOL;
	const struct rte_arp_ipv4 asked = arp->arp_data;
	const rte_be32_t target = asked.arp_tip;

	if (!prefix_list_find(&station->addresses, &target, false))
		return DROP_OTHER_ADDRESS;
	arp->arp_opcode = RTE_BE16(RTE_ARP_OP_REPLY);
	arp->arp_data = (struct rte_arp_ipv4){station->mac, target, asked.arp_sha, asked.arp_sip};
	return finish(station, mbuf, (uint8_t *)(arp + 1));
}

static enum verdict finish_icmp(const struct station *station, struct rte_mbuf *mbuf,
                                struct frame frame, uint8_t type)
{
	frame_transport(frame)[0] = type;
	store_u16(frame_transport(frame) + 2, 0);
	store_u16(frame_transport(frame) + 2, ~frame_icmp_sum(frame));
	return finish(station, mbuf, frame_transport(frame) + frame.transport_size);
}

static enum verdict answer_solicitation(const struct station *station, struct rte_mbuf *mbuf,
                                        struct frame frame)
{
	static const uint8_t all_nodes[16] = {0xff, 2, [15] = 1}, unspecified[16];
	struct rte_ipv6_hdr *ip = (struct rte_ipv6_hdr *)frame.network;
	uint8_t *target = frame_transport(frame) + ICMP_HEADER_SIZE, *option = target + 16;
	uint8_t *source = frame_source(frame);

	if (frame.transport_size < sizeof(struct nd_neighbor_solicit) ||
	    ip->hop_limits != ON_LINK_HOP_LIMIT)
		return DROP_BAD_HEADER;
	if (!prefix_list_find(&station->addresses, target, true))
		return DROP_OTHER_ADDRESS;
	if (source[0] == 0xff)
		return DROP_BAD_SOURCE;
	// A host without an address asks whether it may take ours. All nodes are told that it may
	// not.
	const bool is_probe = !memcmp(source, unspecified, 16);
	const uint32_t flags = ND_NA_FLAG_OVERRIDE | (is_probe ? 0 : ND_NA_FLAG_SOLICITED);

	if (is_probe) {
		memcpy(source, all_nodes, 16);
		rte_pktmbuf_mtod(mbuf, struct rte_ether_hdr *)->src_addr =
			(struct rte_ether_addr){{0x33, 0x33, 0, 0, 0, 1}};
	}
	memcpy(frame_destination(frame), target, 16);
	memcpy(frame_transport(frame) + 4, &flags, sizeof(flags));
	option[0] = ND_OPT_TARGET_LINKADDR;
	option[1] = 1; // eight bytes long
	memcpy(option + 2, &station->mac, RTE_ETHER_ADDR_LEN);
	frame.transport_size = option + 8 - frame_transport(frame);
	turn_ip(frame, IPPROTO_ICMPV6);
	ip->hop_limits = ON_LINK_HOP_LIMIT;
	return finish_icmp(station, mbuf, frame, ND_NEIGHBOR_ADVERT);
}

enum verdict neighbour_answer(const struct station *station, struct rte_mbuf *mbuf,
                              struct frame frame, enum verdict verdict)
{
	if (verdict == VERDICT_ARP)
		return answer_arp(station, mbuf, frame.network);
	if (frame.transport_size < ICMP_HEADER_SIZE)
		return DROP_TRUNCATED;
	if (frame_icmp_sum(frame) != 0xffff)
		return DROP_BAD_CHECKSUM;
	const uint8_t type = frame_transport(frame)[0], code = frame_transport(frame)[1];

	if (frame.is_ipv6 && type == ND_NEIGHBOR_SOLICIT && !code)
		return answer_solicitation(station, mbuf, frame);
	if (type != (frame.is_ipv6 ? ICMP6_ECHO_REQUEST : ICMP_ECHO) || code)
		return DROP_OTHER_PROTOCOL;
	verdict = station_admits(station, frame);
	if (verdict < DROP_COUNT)
		return verdict;
	turn_ip(frame, frame.is_ipv6 ? IPPROTO_ICMPV6 : IPPROTO_ICMP);
	return finish_icmp(station, mbuf, frame, frame.is_ipv6 ? ICMP6_ECHO_REPLY : ICMP_ECHOREPLY);
}

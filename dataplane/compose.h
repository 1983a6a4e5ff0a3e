// Writes the headers of a frame that is not a reply.
#pragma once

#include "dataplane/frame.h"

enum { SHORTEST_FRAME = RTE_ETHER_MIN_LEN - RTE_ETHER_CRC_LEN };

static inline size_t compose_ether_size(const struct station *station)
{
	return RTE_ETHER_HDR_LEN + (station->vlan ? RTE_VLAN_HLEN : 0);
}

// From the station, on its VLAN. Returns where the header ends.
static inline uint8_t *compose_ether(const struct station *station, uint8_t *to, const void *mac,
                                     uint16_t type)
{
	to = mempcpy(mempcpy(to, mac, RTE_ETHER_ADDR_LEN), &station->mac, RTE_ETHER_ADDR_LEN);
	if (station->vlan)
		to = mempcpy(to,
		             (rte_be16_t[]){RTE_BE16(RTE_ETHER_TYPE_VLAN), htons(station->vlan)},
		             RTE_VLAN_HLEN);
	return mempcpy(to, &(rte_be16_t){htons(type)}, 2);
}

struct ip_fields {
	const uint8_t *source, *destination;
	uint8_t protocol, traffic_class, hop_limit;
	uint32_t flow_label;
};

// IPv4 may not be fragmented, and so needs no id.
ALWAYS_INLINE void compose_ip(struct frame frame, const struct ip_fields *fields)
{
	if (frame.is_ipv6) {
		struct rte_ipv6_hdr *ip = (struct rte_ipv6_hdr *)frame.network;

		ip->vtc_flow = htonl(6 << 28 | fields->traffic_class << RTE_IPV6_HDR_TC_SHIFT |
		                     (fields->flow_label & RTE_IPV6_HDR_FL_MASK));
		ip->payload_len = htons(frame.transport_size);
		ip->proto = fields->protocol;
		ip->hop_limits = fields->hop_limit;
		memcpy(mempcpy(frame_source(frame), fields->source, 16), fields->destination, 16);
		return;
	}
	// Built as whole words, so that the checksum comes from registers.
	const uint32_t first = (RTE_IPV4_VHL_DEF | fields->traffic_class << 8) |
	                       rte_cpu_to_be_32(frame_size(frame));
	const uint32_t second = RTE_BE32(RTE_IPV4_HDR_DF_FLAG),
		       third = fields->hop_limit | fields->protocol << 8;
	const uint32_t from = load_u32(fields->source), to = load_u32(fields->destination);
	const uint64_t sum = (uint64_t)first + second + third + from + to;

	memcpy(frame.network, &first, 4);
	memcpy(frame.network + 4, &(uint64_t){second | (uint64_t)third << 32}, 8);
	store_u16(frame.network + 10, 0xfffe - checksum_remainder(sum - 1));
	memcpy(frame.network + 12, &(uint64_t){from | (uint64_t)to << 32}, 8);
}

// Virtual links do not pad, and a device that does might pad with what the buffer held before.
static inline void compose_end(struct rte_mbuf *mbuf, uint8_t *end)
{
	const size_t size = end - rte_pktmbuf_mtod(mbuf, uint8_t *);

	if (size < SHORTEST_FRAME)
		memset(end, 0, SHORTEST_FRAME - size);
	mbuf->pkt_len = mbuf->data_len = max_u64(size, SHORTEST_FRAME);
}

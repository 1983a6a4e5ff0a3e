// Direct server return: the packet reaches its backend unchanged, bare or inside a tunnel.
#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>
#include <rte_vxlan.h>

#include "dataplane/compose.h"
#include "dataplane/forward/forward.h"

enum {
	GUE_HEADER_SIZE = 4,
	VXLAN_HAS_VNI = 0x08000000,
	FIRST_DYNAMIC_PORT = 0xc000, // RFC 7348 asks for source ports from here up
	// How long an ICMP error may be (RFC 1812, RFC 4443).
	LONGEST_ERROR = 576,
	LONGEST_ERROR_IPV6 = 1280,
};

struct delivery_plan {
	const struct station *station;
	const struct service *service;
	const struct prefix *backend;
	struct prefix source;
	union target target;
	uint64_t entropy;
	size_t overhead;
};

static size_t tunnel_header_size(enum delivery delivery)
{
	if (delivery == DELIVERY_IPIP)
		return 0;
	return sizeof(struct rte_udp_hdr) +
	       (delivery == DELIVERY_GUE ? GUE_HEADER_SIZE
	                                 : sizeof(struct rte_vxlan_hdr) + RTE_ETHER_HDR_LEN);
}

// Ends the frame where the packet does, and starts it at the Ethernet header put before `outer`.
static void finish_frame(const struct station *station, struct rte_mbuf *mbuf, const void *to_mac,
                         struct frame outer)
{
	uint8_t *start = outer.network - compose_ether_size(station);

	compose_ether(station, start, to_mac,
	              outer.is_ipv6 ? RTE_ETHER_TYPE_IPV6 : RTE_ETHER_TYPE_IPV4);
	mbuf->data_off = start - (uint8_t *)mbuf->buf_addr;
	compose_end(mbuf, frame_transport(outer) + outer.transport_size);
}

static void write_udp_tunnel(const struct delivery_plan *plan, struct frame outer,
                             struct frame inner)
{
	const struct service *service = plan->service;
	struct rte_udp_hdr *udp = (struct rte_udp_hdr *)frame_transport(outer);
	uint8_t *at = (uint8_t *)(udp + 1);

	*udp = (struct rte_udp_hdr){htons(FIRST_DYNAMIC_PORT | plan->entropy),
	                            htons(service->tunnel_port), htons(outer.transport_size), 0};
	if (service->delivery == DELIVERY_GUE) {
		memcpy(at,
		       (uint8_t[GUE_HEADER_SIZE]){0, inner.is_ipv6 ? IPPROTO_IPV6 : IPPROTO_IPIP},
		       GUE_HEADER_SIZE);
	} else {
		at = mempcpy(at, (rte_be32_t[]){RTE_BE32(VXLAN_HAS_VNI), htonl(service->vni << 8)},
		             sizeof(struct rte_vxlan_hdr));
		at = mempcpy(mempcpy(at, service->inner_mac, RTE_ETHER_ADDR_LEN),
		             &plan->station->mac, RTE_ETHER_ADDR_LEN);
		store_u16(at, htons(inner.is_ipv6 ? RTE_ETHER_TYPE_IPV6 : RTE_ETHER_TYPE_IPV4));
	}
	if (outer.is_ipv6) // IPv4 may go without
		udp->dgram_cksum =
			checksum_of_udp(frame_sum(outer, IPPROTO_UDP, outer.transport_size));
}

static void encapsulate(const struct delivery_plan *plan, struct rte_mbuf *mbuf, struct frame inner)
{
	const enum delivery delivery = plan->service->delivery;
	const struct frame outer = {inner.network - plan->overhead,
	                            tunnel_header_size(delivery) + frame_size(inner),
	                            plan->backend->is_ipv6};
	const uint8_t bare = inner.is_ipv6 ? IPPROTO_IPV6 : IPPROTO_IPIP;

	compose_ip(outer, &(struct ip_fields){
				  .source = plan->source.address,
				  .destination = plan->backend->address,
				  .protocol = delivery == DELIVERY_IPIP ? bare : IPPROTO_UDP,
				  .traffic_class = frame_traffic_class(inner),
				  .hop_limit = REPLY_TTL,
				  .flow_label = plan->entropy >> 12,
			  });
	if (delivery != DELIVERY_IPIP)
		write_udp_tunnel(plan, outer, inner);
	finish_frame(plan->station, mbuf, plan->target.mac, outer);
}

// Tells the sender what will fit, in front of as much of its packet as an error may hold.
static void answer_too_big(const struct delivery_plan *plan, struct rte_mbuf *mbuf,
                           struct frame packet)
{
	const struct rte_ether_addr sender =
		rte_pktmbuf_mtod(mbuf, struct rte_ether_hdr *)->src_addr;
	const size_t headers = frame_header_size(packet) + ICMP_HEADER_SIZE;
	const size_t quoted =
		min_u64(frame_size(packet),
	                (packet.is_ipv6 ? LONGEST_ERROR_IPV6 : LONGEST_ERROR) - headers);
	const struct frame error = {packet.network - headers, ICMP_HEADER_SIZE + quoted,
	                            packet.is_ipv6};
	const uint32_t kind = packet.is_ipv6 ? ICMP6_PACKET_TOO_BIG << 8
	                                     : ICMP_DEST_UNREACH << 8 | ICMP_FRAG_NEEDED;

	compose_ip(error, &(struct ip_fields){
				  .source = frame_destination(packet),
				  .destination = frame_source(packet),
				  .protocol = packet.is_ipv6 ? IPPROTO_ICMPV6 : IPPROTO_ICMP,
				  .hop_limit = REPLY_TTL,
			  });
	memcpy(frame_transport(error),
	       (rte_be32_t[]){htonl(kind << 16), htonl(plan->station->mtu - plan->overhead)},
	       ICMP_HEADER_SIZE);
	store_u16(frame_transport(error) + 2, ~frame_icmp_sum(error));
	finish_frame(plan->station, mbuf, &sender, error);
}

static void set_fragment(struct frame frame, uint16_t flags_and_offset)
{
	struct rte_ipv4_hdr *ip = (struct rte_ipv4_hdr *)frame.network;

	ip->total_length = htons(frame_size(frame));
	ip->fragment_offset = htons(flags_and_offset);
	ip->hdr_checksum = 0;
	ip->hdr_checksum = rte_ipv4_cksum(ip);
}

// An IPv4 packet that may be fragmented is halved, and the backend joins it again.
static enum verdict send_in_halves(const struct delivery_plan *plan, struct rte_mbuf *mbuf,
                                   struct frame packet, struct outgoing *outgoing)
{
	const struct frame first = {packet.network, round_up(packet.transport_size / 2, 8), false};
	struct rte_mbuf *other = frame_size(first) + plan->overhead <= plan->station->mtu
	                                 ? rte_pktmbuf_alloc(mbuf->pool)
	                                 : NULL;

	if (!other)
		return DROP_TOO_BIG;
	const struct frame second = {rte_pktmbuf_mtod(other, uint8_t *),
	                             packet.transport_size - first.transport_size, false};

	memcpy(second.network, packet.network, frame_header_size(packet));
	memcpy(frame_transport(second), frame_transport(first) + first.transport_size,
	       second.transport_size);
	set_fragment(first, RTE_IPV4_HDR_MF_FLAG);
	set_fragment(second, first.transport_size / 8);
	encapsulate(plan, outgoing->mbufs[outgoing->count++] = mbuf, first);
	encapsulate(plan, outgoing->mbufs[outgoing->count++] = other, second);
	return VERDICT_TAKEN;
}

// One address of the service's range for each flow, or else the port's own.
static bool choose_source(struct delivery_plan *plan)
{
	const struct prefix *range = &plan->service->tunnel_source;
	const size_t last = prefix_address_size(range) - 4;

	if (!range->length) {
		const struct prefix *own = station_source(plan->station, plan->backend);

		if (own)
			plan->source = *own;
		return own;
	}
	const uint32_t mask = load_u32(range->mask + last);

	plan->source = *range;
	memcpy(plan->source.address + last,
	       &(uint32_t){(load_u32(range->address + last) & mask) |
	                   (htonl(plan->entropy) & ~mask)},
	       4);
	return true;
}

enum verdict deliver(struct queue *queue, const struct forward *forward, uint16_t node_number,
                     union target target, struct outgoing *outgoing)
{
	const struct service *service = &forward->route->service;
	const struct frame packet = forward_frame(forward);
	struct rte_mbuf *mbuf = forward->mbuf;
	struct delivery_plan plan = {
		.station = queue->station,
		.service = service,
		.backend = &forward->route->routes->addresses[node_number],
		.target = target,
		.entropy = forward->key >> 16,
	};

	_Static_assert(RTE_PKTMBUF_HEADROOM >= 128, "the longest outer headers take 88 bytes");
	if (!target.is_resolved ||
	    (service->delivery == DELIVERY_MAC ? target.is_remote : !choose_source(&plan)))
		return DROP_NO_NEXT_HOP;
	plan.overhead = frame_header_size((struct frame){.is_ipv6 = plan.backend->is_ipv6}) +
	                tunnel_header_size(service->delivery);
	if (service->delivery == DELIVERY_MAC) {
		finish_frame(plan.station, mbuf, target.mac, packet);
	} else if (LIKELY(frame_size(packet) + plan.overhead <= plan.station->mtu)) {
		encapsulate(&plan, mbuf, packet);
	} else if (!packet.is_ipv6 && !(((struct rte_ipv4_hdr *)packet.network)->fragment_offset &
	                                RTE_BE16(RTE_IPV4_HDR_DF_FLAG))) {
		return send_in_halves(&plan, mbuf, packet, outgoing);
	} else if (forward->event == EVENT_ICMP ||
	           !address_is_unicast(frame_source(packet), packet.is_ipv6,
	                               &plan.station->addresses)) {
		return DROP_TOO_BIG; // no error answers these
	} else {
		answer_too_big(&plan, mbuf, packet);
		counter_add(&queue->too_big, 1);
	}
	outgoing->mbufs[outgoing->count++] = mbuf;
	return VERDICT_TAKEN;
}

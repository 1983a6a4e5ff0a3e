// What parsing a frame and replying to it share.
#pragma once

#include <rte_arp.h>
#include <rte_ether.h>
#include <rte_ip.h>
#include <rte_mbuf.h>
#include <rte_udp.h>

#include "dataplane/address.h"
#include "dataplane/checksum.h"
#include "dataplane/drops.h"

// Who a port is, whom it answers, and how far its device can be trusted.
struct station {
	struct rte_ether_addr mac;
	rte_be16_t udp_port;
	uint16_t vlan;         // 0 answers each frame on the VLAN that it came from
	bool checksum_offload; // the device finishes the checksums of what is sent
	// Frames from a local kernel may carry only the pseudo-header's sum, and nothing says so.
	bool from_kernel;
	bool strict_checksums;
	uint16_t mtu;
	uint16_t index; // among the daemon's ports
	struct prefix_list addresses, allowed;
};

// Two words, so that it travels in registers.
struct frame {
	uint8_t *network; // the IP or ARP header
	uint32_t transport_size;
	bool is_ipv6;
};

enum {
	REPLY_TTL = 64,
	ON_LINK_HOP_LIMIT = 255, // proves that no router forwarded it (RFC 4861)
	ICMP_HEADER_SIZE = 8,
};

// The address to send from: one in the destination's subnet, or else any of its family, or NULL.
static inline const struct prefix *station_source(const struct station *station,
                                                  const struct prefix *to)
{
	const struct prefix *any = NULL, *items = station->addresses.items;

	for (const struct prefix *own = items + station->addresses.count; own-- > items;) {
		if (prefix_matches(own, to->address, to->is_ipv6, false))
			return own;
		if (own->is_ipv6 == to->is_ipv6 &&
		    !(any && own->is_ipv6 && own->address[0] == 0xfe)) // link-local comes last
			any = own;
	}
	return any;
}

ALWAYS_INLINE size_t frame_address_size(struct frame frame)
{
	return frame.is_ipv6 ? 16 : 4;
}

ALWAYS_INLINE size_t frame_header_size(struct frame frame)
{
	return frame.is_ipv6 ? sizeof(struct rte_ipv6_hdr) : sizeof(struct rte_ipv4_hdr);
}

// Of the IP packet.
ALWAYS_INLINE size_t frame_size(struct frame frame)
{
	return frame_header_size(frame) + frame.transport_size;
}

// The TCP, UDP or ICMP header. It follows the two addresses, as packets with IP options are
// dropped.
ALWAYS_INLINE uint8_t *frame_transport(struct frame frame)
{
	return frame.network + frame_header_size(frame);
}

ALWAYS_INLINE uint8_t frame_protocol(struct frame frame)
{
	return frame.network[frame.is_ipv6 ? offsetof(struct rte_ipv6_hdr, proto)
	                                   : offsetof(struct rte_ipv4_hdr, next_proto_id)];
}

ALWAYS_INLINE bool frame_is_icmp(struct frame frame)
{
	return frame_protocol(frame) == (frame.is_ipv6 ? IPPROTO_ICMPV6 : IPPROTO_ICMP);
}

ALWAYS_INLINE uint8_t frame_traffic_class(struct frame frame)
{
	return frame.is_ipv6 ? rte_be_to_cpu_16(load_u16(frame.network)) >> 4 : frame.network[1];
}

ALWAYS_INLINE uint8_t *frame_destination(struct frame frame)
{
	return frame_transport(frame) - frame_address_size(frame);
}

ALWAYS_INLINE uint8_t *frame_source(struct frame frame)
{
	return frame_destination(frame) - frame_address_size(frame);
}

// The sum of the pseudo-header and the first `size` bytes of the transport.
ALWAYS_INLINE uint64_t frame_sum(struct frame frame, uint8_t protocol, size_t size)
{
	// A shift by a byte is, to this sum, a swap of bytes.
	return checksum_add_bytes((uint64_t)(frame.transport_size + protocol) << 8,
	                          frame_source(frame), 2 * frame_address_size(frame) + size);
}

static inline uint16_t frame_icmp_sum(struct frame frame)
{
	return checksum_fold(frame.is_ipv6 ? frame_sum(frame, IPPROTO_ICMPV6, frame.transport_size)
	                                   : checksum_add_bytes(0, frame_transport(frame),
	                                                        frame.transport_size));
}

// A guess, which takes one corrupt packet in 65,536 for unfinished.
ALWAYS_INLINE bool frame_checksum_is_unfinished(const struct station *station, struct frame frame,
                                                uint8_t protocol, uint16_t field)
{
	return station->from_kernel && !station->strict_checksums &&
	       field == checksum_fold(frame_sum(frame, protocol, 0));
}

static inline bool frame_is_arp_for_ipv4(const struct rte_mbuf *mbuf, const struct rte_arp_hdr *arp)
{
	return (const uint8_t *)(arp + 1) <=
	               rte_pktmbuf_mtod(mbuf, const uint8_t *) + mbuf->data_len &&
	       arp->arp_hardware == RTE_BE16(RTE_ARP_HRD_ETHER) &&
	       arp->arp_protocol == RTE_BE16(RTE_ETHER_TYPE_IPV4) &&
	       arp->arp_hlen == RTE_ETHER_ADDR_LEN && arp->arp_plen == 4;
}

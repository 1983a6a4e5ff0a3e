// What parsing a frame and replying to it share.
#pragma once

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
	// Frames from a local kernel carry only the pseudo-header's sum, and nothing says so.
	bool accept_unfinished_checksums;
	struct prefix_list addresses, allowed;
};

// Two words, so that it travels in registers.
struct frame {
	uint8_t *network; // the IP or ARP header
	uint32_t transport_size;
	bool is_ipv6;
};

enum {
	REPLY_TTL = 64
};

ALWAYS_INLINE size_t frame_address_size(struct frame frame)
{
	return frame.is_ipv6 ? 16 : 4;
}

// The UDP or ICMP header. It follows the two addresses, as packets with IP options are dropped.
ALWAYS_INLINE uint8_t *frame_transport(struct frame frame)
{
	return frame.network +
	       (frame.is_ipv6 ? sizeof(struct rte_ipv6_hdr) : sizeof(struct rte_ipv4_hdr));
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

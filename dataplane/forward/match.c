// Which service and which flow a packet belongs to.
#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>
#include <rte_tcp.h>

#include "dataplane/forward/forward.h"

enum { TCP_FLAGS_AT = offsetof(struct rte_tcp_hdr, tcp_flags) };

// A tuple is two addresses and two ports, which lie together in a packet without IP options.
ALWAYS_INLINE size_t tuple_size(struct frame frame)
{
	return 2 * frame_address_size(frame) + 4;
}

ALWAYS_INLINE const struct route *find_route(const struct route_index *index, const uint8_t *tuple,
                                             struct frame frame, uint8_t protocol)
{
	return index
	        ->slots[route_index_slot(index, tuple + frame_address_size(frame), frame.is_ipv6,
	                                 protocol, load_u16(tuple + tuple_size(frame) - 2))];
}

ALWAYS_INLINE enum flow_event event_of(struct frame frame, uint8_t protocol)
{
	const uint8_t flags = protocol == IPPROTO_TCP ? frame_transport(frame)[TCP_FLAGS_AT] : 0;

	if (LIKELY(!(flags & (RTE_TCP_SYN_FLAG | RTE_TCP_FIN_FLAG | RTE_TCP_RST_FLAG))))
		return EVENT_DATA;
	return flags & RTE_TCP_SYN_FLAG ? EVENT_SYN : EVENT_END;
}

// Within a service an IPv4 flow is six bytes, which need only be scrambled. The constants are
// MurmurHash3's. Flow files outlast an upgrade, so this and flow_hash() must stay as they are.
ALWAYS_INLINE uint64_t ipv4_flow_hash(const uint8_t *tuple, uint64_t seed)
{
	uint64_t hash = ((uint64_t)load_u32(tuple) << 16 | load_u16(tuple + 8)) ^ seed;

	hash = (hash ^ hash >> 33) * 0xff51afd7ed558ccd;
	hash = (hash ^ hash >> 33) * 0xc4ceb9fe1a85ec53;
	return hash ^ hash >> 33;
}

static uint64_t flow_hash(const struct route *route, struct key identity)
{
	if (route->service.address.is_ipv6 || route->service.hash == SERVICE_BY_PAYLOAD)
		return XXH3_64bits_withSeed(identity.bytes, identity.size, route->seed);
	return ipv4_flow_hash(identity.bytes, route->seed);
}

ALWAYS_INLINE size_t least_transport_size(uint8_t protocol)
{
	return protocol == IPPROTO_TCP ? sizeof(struct rte_tcp_hdr) : sizeof(struct rte_udp_hdr);
}

// A frame that was only flooded to us, or that we sent, must not be sent again.
ALWAYS_INLINE bool is_addressed_to(const struct station *station, const uint8_t *ether)
{
	return !((load_u64(ether) ^ load_u64(&station->mac)) << 16);
}

// Packets of one service tend to come together.
ALWAYS_INLINE struct rte_mbuf **take_run_of(const struct route *route, uint8_t protocol,
                                            const struct station *station, struct rte_mbuf **next,
                                            struct rte_mbuf *const *end, struct forwards *forwards)
{
	const uint64_t seed = route->seed;
	const uint32_t address = load_u32(route->service.address.address);
	const uint16_t port = htons(route->service.port), ring_number = route->ring_number;
	struct forward *forward = forwards->items + forwards->count;

	for (; next < end; next++) {
		uint8_t *ip = rte_pktmbuf_mtod_offset(*next, uint8_t *, RTE_ETHER_HDR_LEN);
		const struct frame frame = {
			ip, parse_plain_ipv4(*next, ip, least_transport_size(protocol)), false};

		// NONE has the bit of BAD too.
		if (UNLIKELY(!frame.transport_size) ||
		    UNLIKELY(frame_protocol(frame) != protocol) ||
		    UNLIKELY(load_u32(frame_destination(frame)) != address) ||
		    UNLIKELY(load_u16(frame_transport(frame) + 2) != port) ||
		    UNLIKELY((*next)->ol_flags &
		             (RTE_MBUF_F_RX_VLAN_STRIPPED | RTE_MBUF_F_RX_L4_CKSUM_BAD)) ||
		    UNLIKELY(!is_addressed_to(station, ip - RTE_ETHER_HDR_LEN)))
			break;
		*forward++ = (struct forward){
			*next,
			route,
			flow_key(ipv4_flow_hash(frame_source(frame), seed), ring_number),
			ip,
			frame.transport_size,
			event_of(frame, protocol)};
	}
	forwards->count = forward - forwards->items;
	return next;
}

struct rte_mbuf **forward_take_common_run(const struct station *station,
                                          const struct route_index *index, struct rte_mbuf **next,
                                          struct rte_mbuf *const *end, struct forwards *forwards)
{
	if (next == end || station->vlan || station->from_kernel || station->strict_checksums)
		return next;
	// Only a guess, until the frame has been checked.
	const struct frame first = {rte_pktmbuf_mtod_offset(*next, uint8_t *, RTE_ETHER_HDR_LEN), 0,
	                            false};
	const struct route *route =
		find_route(index, frame_source(first), first, frame_protocol(first));

	if (!route || route->service.hash == SERVICE_BY_PAYLOAD)
		return next;
	return route->service.protocol == IPPROTO_TCP
	               ? take_run_of(route, IPPROTO_TCP, station, next, end, forwards)
	               : take_run_of(route, IPPROTO_UDP, station, next, end, forwards);
}

// An ICMP error quotes a packet that a backend sent. Gives the tuple of the client's packets, and
// the protocol, or 0 if this is no such error.
static uint8_t unquote(struct frame frame, uint8_t tuple[MAX_FLOW_BYTES])
{
	const uint8_t type = *frame_transport(frame);
	const struct frame quoted = {frame_transport(frame) + ICMP_HEADER_SIZE, 0, frame.is_ipv6};
	const uint8_t *ports = frame_transport(quoted);
	const size_t size = frame_address_size(frame);
	const bool is_error = frame.is_ipv6
	                              ? type && !(type & ICMP6_INFOMSG_MASK)
	                              : type == ICMP_DEST_UNREACH || type == ICMP_TIME_EXCEEDED ||
	                                        type == ICMP_PARAMETERPROB;

	if (!is_error || ports + 4 > frame_transport(frame) + frame.transport_size ||
	    (!frame.is_ipv6 && (*quoted.network != RTE_IPV4_VHL_DEF ||
	                        ((const struct rte_ipv4_hdr *)quoted.network)->fragment_offset &
	                                RTE_BE16(RTE_IPV4_HDR_OFFSET_MASK))) ||
	    memcmp(frame_source(quoted), frame_destination(frame), size) != 0)
		return 0;
	tuple = mempcpy(mempcpy(tuple, frame_destination(quoted), size), frame_source(quoted),
	                size);
	memcpy(mempcpy(tuple, ports + 2, 2), ports, 2);
	return frame_protocol(quoted);
}

// Empty if the datagram is too short to hold it.
static struct key payload_key(const struct service *service, struct frame frame)
{
	const size_t start = sizeof(struct rte_udp_hdr) + service->payload_offset;
	const size_t size =
		min_u64(frame.transport_size,
	                ntohs(((const struct rte_udp_hdr *)frame_transport(frame))->dgram_len));

	if (start + service->payload_size > size)
		return (struct key){0};
	return (struct key){frame_transport(frame) + start,
	                    service->payload_size ? service->payload_size : size - start};
}

// The backend verifies checksums, but would drop one that a local kernel left unfinished.
static bool settle_checksum(const struct station *station, const struct rte_mbuf *mbuf,
                            struct frame frame)
{
	const uint8_t protocol = frame_protocol(frame);
	uint8_t *field = frame_transport(frame) +
	                 (protocol == IPPROTO_TCP ? offsetof(struct rte_tcp_hdr, cksum)
	                                          : offsetof(struct rte_udp_hdr, dgram_cksum));
	const uint64_t found = mbuf->ol_flags & RTE_MBUF_F_RX_L4_CKSUM_MASK;

	if (protocol == IPPROTO_UDP && !load_u16(field))
		return !frame.is_ipv6;
	if (found == RTE_MBUF_F_RX_L4_CKSUM_NONE ||
	    frame_checksum_is_unfinished(station, frame, protocol, load_u16(field))) {
		store_u16(field, 0);
		store_u16(field, checksum_of_udp(frame_sum(frame, protocol, frame.transport_size)));
		return true;
	}
	if (found == RTE_MBUF_F_RX_L4_CKSUM_UNKNOWN && station->strict_checksums)
		return checksum_holds(frame_sum(frame, protocol, frame.transport_size));
	return found != RTE_MBUF_F_RX_L4_CKSUM_BAD;
}

enum verdict forward_take(const struct station *station, const struct route_index *index,
                          struct rte_mbuf *mbuf, struct frame frame, struct forwards *forwards)
{
	const bool is_icmp = frame_is_icmp(frame);
	uint8_t reversed[MAX_FLOW_BYTES];
	const uint8_t protocol = is_icmp ? unquote(frame, reversed) : frame_protocol(frame);
	struct key identity = {is_icmp ? reversed : frame_source(frame), tuple_size(frame)};

	if (!protocol || frame.transport_size < (is_icmp ? 0 : least_transport_size(protocol)))
		return VERDICT_IP;
	const struct route *route = find_route(index, identity.bytes, frame, protocol);

	if (!route)
		return VERDICT_IP;
	if (!is_addressed_to(station, rte_pktmbuf_mtod(mbuf, uint8_t *)))
		return DROP_OTHER_ADDRESS;
	if (route->service.hash == SERVICE_BY_PAYLOAD) {
		// What an error quotes is a reply, which need not hold the key.
		identity = is_icmp ? (struct key){0} : payload_key(&route->service, frame);
		if (!identity.size)
			return DROP_NO_KEY;
	}
	if (!is_icmp && !settle_checksum(station, mbuf, frame))
		return DROP_BAD_CHECKSUM;
	forwards->items[forwards->count++] =
		(struct forward){mbuf,
	                         route,
	                         flow_key(flow_hash(route, identity), route->ring_number),
	                         frame.network,
	                         frame.transport_size,
	                         is_icmp ? EVENT_ICMP : event_of(frame, protocol)};
	return VERDICT_TAKEN;
}

// Frozen: appliances of every version must agree.
struct key forward_ring_key(const struct forward *forward, uint8_t buffer[MAX_FLOW_BYTES])
{
	const struct service *service = &forward->route->service;
	const struct frame frame = forward_frame(forward);

	if (service->hash == SERVICE_BY_PAYLOAD)
		return payload_key(service, frame);
	if (forward->event == EVENT_ICMP)
		unquote(frame, buffer);
	else
		memcpy(buffer, frame_source(frame), tuple_size(frame));
	buffer[tuple_size(frame)] = service->protocol;
	return (struct key){buffer, service->hash == SERVICE_BY_SOURCE ? frame_address_size(frame)
	                                                               : tuple_size(frame) + 1};
}

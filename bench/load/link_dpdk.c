// A flow is a source port. Requests carry full checksums, as any client's would.
#include <rte_pci.h>
#include <stdlib.h>
#include <unistd.h>

#include "bench/load/load.h"
#include "client/endpoint.h"
#include "dataplane/compose.h"
#include "dataplane/device.h"
#include "dataplane/eal.h"
#include "dataplane/neighbour.h"
#include "dataplane/parse.h"
#include "dataplane/resolve.h"

enum {
	FIRST_PORT = 10000,
	MAX_FLOWS = UINT16_MAX - FIRST_PORT,
	MAX_BARE_FLOWS = 1 << 26,
	DEFAULT_FLOWS = 1024,
	RING_SIZE = 1024,
	RESOLVE_ATTEMPTS = 100,
	MAX_HEADERS_SIZE = RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN + sizeof(struct rte_ipv6_hdr) + 8,
};

struct route {
	struct station station; // this end
	struct prefix server;
	rte_be16_t server_port;
	struct neighbour next_hop;
};

struct dpdk_link {
	struct link link;
	struct device device;
	bool has_eal, has_device;
	struct route route;
	uint32_t flow_count, next_flow;
	bool is_bare;

	// Every request starts as these, whose lengths, source port and checksums are zero.
	uint8_t headers[MAX_HEADERS_SIZE];
	size_t network_offset, udp_offset;
	uint64_t ipv4_sum, udp_sum;

	struct rte_mbuf *blanks[BURST], *received[BURST];
	size_t blank_count, received_count;
};

ALWAYS_INLINE void write_request(struct dpdk_link *link, struct rte_mbuf *mbuf,
                                 const struct wire_request *header, uint64_t header_sum,
                                 uint32_t id, const struct request *request)
{
	uint8_t *start = rte_pktmbuf_mtod(mbuf, uint8_t *);
	struct rte_udp_hdr *udp = (struct rte_udp_hdr *)(start + link->udp_offset);
	struct wire_request *payload = (struct wire_request *)(udp + 1);
	const uint16_t size = sizeof(*udp) + sizeof(*header) + request->body_size;
	const rte_be16_t length = htons(size), port = htons(FIRST_PORT + link->next_flow);

	memcpy(start, link->headers, sizeof(link->headers));
	*payload = *header;
	payload->id = id;
	payload->count = request->key_count;
	rte_memcpy(payload + 1, request->body, request->body_size);
	if (link->route.server.is_ipv6) {
		((struct rte_ipv6_hdr *)(start + link->network_offset))->payload_len = length;
	} else {
		struct rte_ipv4_hdr *ip = (struct rte_ipv4_hdr *)(start + link->network_offset);
		const rte_be16_t total = htons(sizeof(*ip) + size);

		ip->total_length = total;
		ip->hdr_checksum = ~checksum_fold(link->ipv4_sum + total);
	}
	udp->src_port = port;
	udp->dgram_len = length;
	udp->dgram_cksum = checksum_of_udp(checksum_add(
		header_sum + id + request->key_count + port + 2 * length, request->body_sum));
	mbuf->pkt_len = mbuf->data_len = link->udp_offset + size;
}

// The shortest frame there is: the start of a request's header, as far as its id. A flow beyond the
// last port takes the next source address.
ALWAYS_INLINE void write_bare(struct dpdk_link *link, struct rte_mbuf *mbuf, uint32_t id)
{
	uint8_t *start = rte_pktmbuf_mtod(mbuf, uint8_t *);
	const struct frame frame = {
		start + RTE_ETHER_HDR_LEN,
		SHORTEST_FRAME - RTE_ETHER_HDR_LEN - sizeof(struct rte_ipv4_hdr), false};
	const rte_be32_t source =
		htonl(ntohl(load_u32(link->route.station.addresses.items->address)) +
	              link->next_flow / MAX_FLOWS);

	memcpy(start, link->headers, SHORTEST_FRAME);
	compose_ip(frame, &(struct ip_fields){(const uint8_t *)&source, link->route.server.address,
	                                      IPPROTO_UDP, .hop_limit = REPLY_TTL});
	*(struct rte_udp_hdr *)frame_transport(frame) =
		(struct rte_udp_hdr){htons(FIRST_PORT + link->next_flow % MAX_FLOWS),
	                             link->route.server_port, htons(frame.transport_size), 0};
	memcpy(frame_transport(frame) + sizeof(struct rte_udp_hdr) +
	               offsetof(struct wire_request, id),
	       &id, sizeof(id));
	mbuf->pkt_len = mbuf->data_len = SHORTEST_FRAME;
}

static void send_one(struct dpdk_link *link, struct rte_mbuf *mbuf)
{
	if (!rte_eth_tx_burst(link->device.port_id, 0, &mbuf, 1))
		rte_pktmbuf_free(mbuf);
}

// Whoever took the last packet from a buffer may still have its lines. Claiming them a burst ahead
// keeps the generator from being slower than its server.
static void refill_blanks(struct dpdk_link *link, size_t body_size)
{
	const size_t size = link->is_bare ? SHORTEST_FRAME
	                                  : link->udp_offset + sizeof(struct rte_udp_hdr) +
	                                            WIRE_HEADER_SIZE + body_size;

	if (rte_pktmbuf_alloc_bulk(link->device.pools[0], link->blanks + link->blank_count,
	                           BURST - link->blank_count))
		return;
	for (; link->blank_count < BURST; link->blank_count++)
		for (size_t at = 0; at < size; at += CACHE_LINE)
			__builtin_prefetch(rte_pktmbuf_mtod_offset(link->blanks[link->blank_count],
			                                           char *, at),
			                   1);
}

static size_t send_burst(struct link *base, const struct wire_request *header,
                         const struct request *requests, size_t count)
{
	struct dpdk_link *link = (struct dpdk_link *)base;
	struct wire_request blank = *header;

	blank.id = blank.count = 0;
	const uint64_t header_sum =
		checksum_fold(checksum_add_bytes(link->udp_sum, &blank, sizeof(blank)));

	count = min_u64(count, link->blank_count);
	for (size_t i = 0; i < count; i++) {
		if (link->is_bare)
			write_bare(link, link->blanks[i], header->id + i);
		else
			write_request(link, link->blanks[i], &blank, header_sum, header->id + i,
			              &requests[i]);
		link->next_flow = link->next_flow + 1 == link->flow_count ? 0 : link->next_flow + 1;
	}
	const size_t sent = rte_eth_tx_burst(link->device.port_id, 0, link->blanks, count);

	link->blank_count -= sent;
	memmove(link->blanks, link->blanks + sent, link->blank_count * sizeof(void *));
	refill_blanks(link, requests->body_size);
	return sent;
}

static size_t take_burst(struct dpdk_link *link)
{
	rte_pktmbuf_free_bulk(link->received, link->received_count);
	return link->received_count =
	               rte_eth_rx_burst(link->device.port_id, 0, link->received, BURST);
}

// A server on a kernel socket has to find us in turn.
static void answer_neighbour(struct dpdk_link *link, struct rte_mbuf **mbuf)
{
	struct frame frame = {0};
	enum verdict verdict = parse_network(&link->route.station, *mbuf, &frame);

	if (verdict == VERDICT_IP && frame_is_icmp(frame))
		verdict = VERDICT_ICMP;
	if ((verdict == VERDICT_ARP || verdict == VERDICT_ICMP) &&
	    neighbour_answer(&link->route.station, *mbuf, frame, verdict) == VERDICT_REPLY) {
		send_one(link, *mbuf);
		*mbuf = NULL;
	}
}

static size_t receive_burst(struct link *base, struct datagram *datagrams)
{
	struct dpdk_link *link = (struct dpdk_link *)base;
	const size_t type_at = link->network_offset - 2,
		     payload_at = link->udp_offset + sizeof(struct rte_udp_hdr);
	const size_t protocol_at = link->network_offset + (link->route.server.is_ipv6 ? 6 : 9);
	const size_t received = take_burst(link);
	size_t count = 0;

	for (size_t i = 0; i < received; i++) {
		rte_prefetch0(rte_pktmbuf_mtod(link->received[i], char *));
		rte_prefetch0(rte_pktmbuf_mtod_offset(link->received[i], char *, CACHE_LINE));
	}
	for (size_t i = 0; i < received; i++) {
		uint8_t *start = rte_pktmbuf_mtod(link->received[i], uint8_t *);
		const struct rte_udp_hdr *udp =
			(const struct rte_udp_hdr *)(start + link->udp_offset);
		const size_t end = link->udp_offset + ntohs(udp->dgram_len);

		if (LIKELY(load_u16(start + type_at) == load_u16(link->headers + type_at) &&
		           start[protocol_at] == IPPROTO_UDP &&
		           (link->is_bare ? udp->dst_port : udp->src_port) ==
		                   link->route.server_port &&
		           end >= payload_at && end <= link->received[i]->data_len))
			datagrams[count++] =
				(struct datagram){start + payload_at, end - payload_at};
		else
			answer_neighbour(link, &link->received[i]);
	}
	return count;
}

static void close_link(struct link *base)
{
	struct dpdk_link *link = (struct dpdk_link *)base;

	rte_pktmbuf_free_bulk(link->received, link->received_count);
	if (link->has_device)
		device_stop(&link->device);
	if (link->has_eal)
		rte_eal_cleanup();
	free(link);
}

static bool read_route(struct route *route, const struct load_settings *settings,
                       struct error *error)
{
	struct prefix_list *own = &route->station.addresses;
	struct endpoint server;

	if (!settings->address)
		return fail_as(error, ERROR_USAGE, "over DPDK, --address gives this end's IP/LEN");
	if (!endpoint_resolve(&server, settings->server, WIRE_PORT, error) ||
	    !prefix_list_parse(own, settings->address, error))
		return false;
	route->next_hop.address = route->server =
		prefix_of_sockaddr((struct sockaddr *)&server.address);
	route->server_port = ((struct sockaddr_in *)&server.address)->sin_port;
	route->station.vlan = settings->vlan;
	if (settings->gateway && !prefix_parse(&route->next_hop.address, settings->gateway, error))
		return false;
	if (own->items->is_ipv6 != route->server.is_ipv6 ||
	    !prefix_list_covers(own, route->next_hop.address.address,
	                        route->next_hop.address.is_ipv6))
		return fail_as(error, ERROR_USAGE,
		               "%s is not in the subnet of --address; give a --gateway that is",
		               settings->gateway ? settings->gateway : settings->server);
	return true;
}

static bool start_device(struct dpdk_link *link, const struct load_settings *settings,
                         struct error *error)
{
	struct rte_pci_addr pci;
	struct eal_request request = {
		.arguments = settings->eal.words,
		.argument_count = settings->eal.count,
		.pci_devices = &settings->device,
		.pci_device_count = settings->device && !rte_pci_addr_parse(settings->device, &pci),
		.memory_mb = 16 + device_memory_mb(1, settings->mtu),
	};
	struct device *device = &link->device;
	char arguments[256];

	// The first CPU, as the daemon polls on the last.
	sched_getaffinity(0, sizeof(request.cpus), &request.cpus);
	for (int cpu = CPU_SETSIZE - 1; CPU_COUNT(&request.cpus) > 1; cpu--)
		CPU_CLR(cpu, &request.cpus);
	if (settings->vhost && access(settings->vhost, W_OK))
		return fail(error, "%s: %m; start `ringsided --vhost` first, as the same user",
		            settings->vhost);
	if (!(link->has_eal = eal_start(&request, error)))
		return false;
	*device = (struct device){.mtu = settings->mtu, .ring_size = RING_SIZE, .queue_count = 1};
	snprintf(arguments, sizeof(arguments), "path=%s,queue_size=%d,mac=02:00:00:00:74:20",
	         settings->vhost ? settings->vhost : "", RING_SIZE);
	link->has_device = settings->vhost ? device_create("net_virtio_user0", arguments,
	                                                   &device->port_id, error)
	                                   : device_find(settings->device, &device->port_id, error);
	return link->has_device && device_start(device, error);
}

static bool learn_next_hop(struct route *route, struct rte_mbuf *mbuf)
{
	struct frame frame = {0};
	struct neighbour heard;
	const enum verdict verdict = parse_network(&route->station, mbuf, &frame);

	if (!resolve_hear(mbuf, frame, verdict, &heard) ||
	    !prefix_matches(&route->next_hop.address, heard.address.address, heard.address.is_ipv6,
	                    true))
		return false;
	route->next_hop.mac = heard.mac;
	return true;
}

static bool resolve_next_hop(struct dpdk_link *link, struct error *error)
{
	for (int attempt = 0; attempt < RESOLVE_ATTEMPTS && !session_was_interrupted(); attempt++) {
		struct rte_mbuf *mbuf = rte_pktmbuf_alloc(link->device.pools[0]);

		if (mbuf) {
			resolve_ask(&link->route.station, &link->route.next_hop.address, mbuf);
			send_one(link, mbuf);
		}
		for (int waited_ms = 0; waited_ms < 50; waited_ms++, usleep(1000))
			for (size_t i = take_burst(link); i-- > 0;)
				if (learn_next_hop(&link->route, link->received[i]))
					return true;
	}
	return fail(
		error,
		"nothing on this link answers for the server's address; check --server and --vlan");
}

static void prepare_headers(struct dpdk_link *link)
{
	const struct route *route = &link->route;
	const uint16_t type = route->server.is_ipv6 ? RTE_ETHER_TYPE_IPV6 : RTE_ETHER_TYPE_IPV4;
	const struct frame frame = {
		compose_ether(&route->station, link->headers, &route->next_hop.mac, type), 0,
		route->server.is_ipv6};

	compose_ip(frame,
	           &(struct ip_fields){route->station.addresses.items->address,
	                               route->server.address, IPPROTO_UDP, .hop_limit = REPLY_TTL});
	if (!frame.is_ipv6)
		((struct rte_ipv4_hdr *)frame.network)->total_length =
			((struct rte_ipv4_hdr *)frame.network)->hdr_checksum = 0;
	((struct rte_udp_hdr *)frame_transport(frame))->dst_port = route->server_port;
	link->network_offset = frame.network - link->headers;
	link->udp_offset = frame_transport(frame) - link->headers;
	link->ipv4_sum =
		checksum_fold(checksum_add_bytes(0, frame.network, sizeof(struct rte_ipv4_hdr)));
	link->udp_sum = checksum_add(frame_sum(frame, IPPROTO_UDP, 0), route->server_port);
}

static bool open_link(struct dpdk_link *link, const struct load_settings *settings,
                      struct error *error)
{
	if (settings->flows > (settings->bare ? MAX_BARE_FLOWS : MAX_FLOWS) ||
	    settings->vlan > 4094)
		return fail_as(error, ERROR_USAGE,
		               "--flows has a limit of %d (with --bare %d), and --vlan of 4094",
		               MAX_FLOWS, MAX_BARE_FLOWS);
	if (!read_route(&link->route, settings, error) || !start_device(link, settings, error))
		return false;
	link->route.station.mac = link->device.mac;
	link->is_bare = settings->bare;
	if (link->is_bare && (link->route.server.is_ipv6 || settings->vlan))
		return fail_as(error, ERROR_USAGE, "--bare needs IPv4 without a VLAN");
	if ((!settings->echo || settings->gateway) && !resolve_next_hop(link, error))
		return false;
	prepare_headers(link);
	refill_blanks(link, 0);
	link->flow_count = settings->flows ? settings->flows : DEFAULT_FLOWS;
	link->link.flows = link->flow_count;
	link->link.max_datagram = settings->mtu - (link->udp_offset - link->network_offset) -
	                          sizeof(struct rte_udp_hdr);
	link->link.on_hugepages = rte_eal_has_hugepages();
	return true;
}

struct link *link_open_dpdk(const struct load_settings *settings, struct error *error)
{
	struct dpdk_link *link = calloc(1, sizeof(*link));

	if (!link) {
		fail_memory(error);
		return NULL;
	}
	link->link = (struct link){send_burst, receive_burst, close_link,
	                           settings->vhost ? "vhost-user" : "dpdk", .default_window = 512};
	if (open_link(link, settings, error))
		return &link->link;
	close_link(&link->link);
	return NULL;
}

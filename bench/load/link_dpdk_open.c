#include <rte_pci.h>
#include <stdlib.h>
#include <unistd.h>

#include "bench/load/link_dpdk.h"
#include "client/endpoint.h"
#include "dataplane/eal.h"
#include "dataplane/parse.h"

enum {
	MAX_BARE_FLOWS = 1 << 26,
	DEFAULT_FLOWS = 1024,
	RING_SIZE = 1024,
	RESOLVE_ATTEMPTS = 100,
};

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
			dpdk_link_send_one(link, mbuf);
		}
		for (int waited_ms = 0; waited_ms < 50; waited_ms++, usleep(1000))
			for (size_t i = dpdk_link_take_burst(link); i-- > 0;)
				if (learn_next_hop(&link->route, link->received[i]))
					return true;
	}
	return fail(
		error,
		"nothing on this link answers for the server's address; check --server and --vlan");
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
	dpdk_link_prepare(link);
	link->link.flows = settings->flows ? settings->flows : DEFAULT_FLOWS;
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
	link->link = (struct link){.close = close_link,
	                           .kind = settings->vhost ? "vhost-user" : "dpdk",
	                           .default_window = 512};
	if (open_link(link, settings, error))
		return &link->link;
	close_link(&link->link);
	return NULL;
}

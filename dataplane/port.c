#include "dataplane/port.h"

#include <stdlib.h>

enum { RING_SIZE = 2048 };

static bool find_addresses(struct port *port, struct error *error)
{
	const struct port_config *config = &port->config;
	struct prefix_list *addresses = &port->station.addresses;

	if (config->kind == PORT_LISTEN) {
		const struct prefix_list own = {
			1, {prefix_of_sockaddr((const struct sockaddr *)&config->listen_address)}};
		const bool is_wildcard =
			!(load_u64(own.items->address) | load_u64(own.items->address + 8));

		return prefix_list_add_host(addresses, NULL, is_wildcard ? NULL : &own, error);
	}
	*addresses = config->addresses;
	if (config->kind == PORT_INTERFACE && !addresses->count &&
	    !prefix_list_add_host(addresses, config->name, NULL, error))
		return false;
	return addresses->count ||
	       fail_as(error, ERROR_USAGE, "it has no address; add --address IP/LEN");
}

bool port_prepare(struct port *port, const struct prefix_list *allowed, struct error *error)
{
	const struct port_config *config = &port->config;
	struct station *station = &port->station;

	port->queue_count =
		config->queue_count ? config->queue_count : max_u64(1, CPU_COUNT(&config->cores));
	if (config->kind == PORT_INTERFACE) {
		if (!xdp_claim(&port->xdp, config->name, error))
			return false;
		if (config->queue_count && config->queue_count != port->xdp.queue_count)
			return fail(error,
			            "it has %u queues; leave out --queues, or run: ethtool -L %s "
			            "combined %u",
			            port->xdp.queue_count, config->name, config->queue_count);
		port->queue_count = port->xdp.queue_count;
	}
	if (port->queue_count > MAX_DEVICE_QUEUES)
		return fail_as(error, ERROR_USAGE, "more queues than the limit of %d",
		               MAX_DEVICE_QUEUES);
	if (!find_addresses(port, error))
		return false;
	for (uint32_t i = 0; i < config->gateways.count && config->kind != PORT_LISTEN; i++) {
		const struct prefix *gateway = &config->gateways.items[i];
		char text[PREFIX_TEXT_SIZE];

		if (!station_source(station, gateway))
			return fail_as(
				error, ERROR_USAGE,
				"it has no address to reach the gateway %s from; add --address",
				prefix_text(text, gateway));
	}
	station->udp_port = rte_cpu_to_be_16(config->udp_port);
	station->vlan = config->vlan;
	station->mtu = port->xdp.mtu ? min_u64(config->mtu, port->xdp.mtu) : config->mtu;
	station->allowed = allowed->count ? *allowed : station->addresses;
	return allowed->count || prefix_list_add_private(&station->allowed, error);
}

static bool start_sockets(struct port *port, struct error *error)
{
	const struct sockaddr *address = (const struct sockaddr *)&port->config.listen_address;
	const socklen_t size = port->config.listen_size;
	const bool shared = port->queue_count > 1;

	// Shared sockets would join those of another daemon, so first bind one that cannot.
	if (shared) {
		if (!queue_init_socket(port->queues, &port->station, address, size, false, error))
			return false;
		queue_close_socket(port->queues);
	}
	for (unsigned i = 0; i < port->queue_count; i++)
		if (!queue_init_socket(&port->queues[i], &port->station, address, size, shared,
		                       error))
			return false;
	return true;
}

static bool find_device(struct port *port, uint16_t *port_id, struct error *error)
{
	const struct port_config *config = &port->config;
	char name[32], arguments[sizeof(config->name) + 32];

	if (config->kind == PORT_INTERFACE)
		return xdp_create_device(&port->xdp, port_id, error);
	if (config->kind == PORT_DEVICE)
		return device_find(config->name, port_id, error);
	snprintf(name, sizeof(name), "net_vhost_%u", rte_eth_dev_count_total());
	snprintf(arguments, sizeof(arguments), "iface=%s,queues=%u", config->name,
	         port->queue_count);
	return device_create(name, arguments, port_id, error);
}

static bool start_device(struct port *port, struct error *error)
{
	struct device *device = &port->device;

	*device = (struct device){
		.mtu = port->config.mtu,
		.ring_size = RING_SIZE,
		.queue_count = (uint16_t)port->queue_count,
	};
	port->has_device = find_device(port, &device->port_id, error);
	if (!port->has_device || !device_start(device, error))
		return false;
	port->queue_count = device->queue_count;
	port->station.mac = device->mac;
	port->station.checksum_offload = device->checksum_offload;
	port->station.from_kernel = device->from_kernel;
	port->station.strict_checksums = port->config.strict_checksums;
	for (uint16_t i = 0; i < device->queue_count; i++)
		queue_init_device(&port->queues[i], &port->station, device->port_id, i,
		                  device->pools[i], !device->copies_frames);
	return port->config.kind != PORT_INTERFACE || xdp_divert(&port->xdp, &port->station, error);
}

bool port_start(struct port *port, struct error *error)
{
	const size_t size = port->queue_count * sizeof(*port->queues);

	port->queues = aligned_alloc(alignof(struct queue), size);
	if (!port->queues)
		return fail_memory(error);
	memset(port->queues, 0, size);
	return port->config.kind == PORT_LISTEN ? start_sockets(port, error)
	                                        : start_device(port, error);
}

void port_close(struct port *port)
{
	if (port->has_device)
		device_stop(&port->device);
	xdp_release(&port->xdp);
	for (unsigned i = 0; port->queues && i < port->queue_count; i++)
		queue_close_socket(&port->queues[i]);
	free(port->queues);
}

struct port_losses port_losses(const struct port *port)
{
	struct port_losses losses = {0};
	struct rte_eth_stats stats;

	if (port->has_device && !rte_eth_stats_get(port->device.port_id, &stats))
		return (struct port_losses){stats.imissed, stats.rx_nombuf, stats.ierrors};
	for (unsigned i = 0; !port->has_device && i < port->queue_count; i++)
		losses.overflows += queue_socket_overflows(&port->queues[i]);
	return losses;
}

uint64_t port_total(const struct port *port, const counter_t *first)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < port->queue_count; i++)
		sum += counter_read(
			(const counter_t *)((const char *)first + i * sizeof(struct queue)));
	return sum;
}

bool port_link_is_up(const struct port *port)
{
	struct rte_eth_link link;

	if (port->config.kind == PORT_INTERFACE) // DPDK's driver always says that it is
		return xdp_link_is_up(&port->xdp);
	return !port->has_device || (!rte_eth_link_get_nowait(port->device.port_id, &link) &&
	                             link.link_status == RTE_ETH_LINK_UP);
}

// Starts DPDK and the ports.
#include <rte_pci.h>

#include "dataplane/eal.h"
#include "programs/ringsided/daemon.h"

enum { SPARE_MB = 32 }; // DPDK's own needs, and a few tables

static bool blame(const struct port *port, struct error *error)
{
	return fail_within(error, "port %s", port->config.name);
}

static bool add_port(struct daemon *daemon, const struct port_config *config, struct error *error)
{
	if (daemon->port_count == MAX_PORTS)
		return fail(error, "more ports than the limit of %d", MAX_PORTS);
	struct port *port = &daemon->ports[daemon->port_count++];

	port->config = *config;
	port->station.index = daemon->port_count - 1;
	return port_prepare(port, &daemon->settings.allowed, error) || blame(port, error);
}

static bool start_eal(struct daemon *daemon, struct error *error)
{
	const struct settings *settings = &daemon->settings;
	const struct port_config *defaults = &settings->defaults;
	const char *pci_devices[MAX_PORTS];
	struct eal_request request = {
		.arguments = settings->eal_arguments,
		.argument_count = settings->eal_argument_count,
		.pci_devices = pci_devices,
		.cpus = cores_for_control(daemon),
		.memory_mb = SPARE_MB,
	};
	const unsigned default_queues =
		max_u64(1, max_u64(defaults->queue_count, CPU_COUNT(&defaults->cores)));

	request.memory_mb += eal_count_devices(request.arguments, request.argument_count) *
	                     device_memory_mb(default_queues, defaults->mtu);
	FOR_EACH_PORT(port) {
		struct port_config *config = &port->config;
		struct rte_pci_addr address;

		if (config->kind == PORT_DEVICE && !rte_pci_addr_parse(config->name, &address)) {
			rte_pci_device_name(&address, config->name, sizeof(config->name));
			pci_devices[request.pci_device_count++] = config->name;
		}
		if (config->kind != PORT_LISTEN)
			request.memory_mb += device_memory_mb(port->queue_count, config->mtu);
	}
	daemon->has_eal = eal_start(&request, error);
	if (daemon->has_eal && !rte_eal_has_hugepages())
		daemon_log("running without hugepages, which is slower; to have them, run: "
		           "sysctl vm.nr_hugepages=%u",
		           request.memory_mb / 2 + 1);
	return daemon->has_eal;
}

// Devices that EAL arguments made, and no --device names, take the options given before any port.
static bool add_unnamed_devices(struct daemon *daemon, struct error *error)
{
	uint16_t port_id;

	RTE_ETH_FOREACH_DEV(port_id) {
		struct port_config config = daemon->settings.defaults;
		bool is_named = false;

		rte_eth_dev_get_name_by_port(port_id, config.name);
		FOR_EACH_PORT(port)
			is_named |= !strcmp(port->config.name, config.name);
		if (!is_named && !add_port(daemon, &config, error))
			return false;
	}
	return true;
}

static bool start_port(struct daemon *daemon, struct port *port, struct error *error)
{
	cores_choose(daemon, port);
	const unsigned wanted = port->queue_count;

	if (!port_start(port, error) || !cores_deal_queues(daemon, port, error))
		return blame(port, error);
	if (port->queue_count < wanted)
		daemon_log("port %s: the device has %u of the %u queues wanted", port->config.name,
		           port->queue_count, wanted);
	if (port->has_device)
		daemon_log("port %s: " RTE_ETHER_ADDR_PRT_FMT ", %u queue%s%s, checksums in %s",
		           port->config.name, RTE_ETHER_ADDR_BYTES(&port->device.mac),
		           port->queue_count, port->queue_count > 1 ? "s" : "",
		           port->device.has_rss ? " with RSS" : "",
		           port->device.checksum_offload ? "the device" : "software");
	else
		daemon_log("port %s: listening", port->config.name);
	return true;
}

bool startup_open_ports(struct daemon *daemon, struct error *error)
{
	const struct settings *settings = &daemon->settings;
	bool needs_eal = settings->eal_argument_count;

	if (!cores_check(daemon, error))
		return false;
	for (unsigned i = 0; i < settings->port_count; i++) {
		needs_eal |= settings->ports[i].kind != PORT_LISTEN;
		if (!add_port(daemon, &settings->ports[i], error))
			return false;
	}
	if (needs_eal && (!start_eal(daemon, error) || !add_unnamed_devices(daemon, error)))
		return false;
	if (!daemon->port_count)
		return fail_as(error, ERROR_USAGE,
		               "no port; add --listen, --interface, --vhost or --device");
	if (!epochs_init(&daemon->epochs, needs_eal && rte_eal_has_hugepages(), error))
		return false;
	FOR_EACH_PORT(port)
		if (!start_port(daemon, port, error))
			return false;
	return true;
}

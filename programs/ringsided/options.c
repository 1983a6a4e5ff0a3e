#include "programs/ringsided/options.h"

#include <stdlib.h>

#include "client/endpoint.h"
#include "snapshot/config/text.h"

static struct port_config *add_port(struct settings *settings, enum port_kind kind,
                                    const char *name, struct error *error)
{
	struct port_config *port = &settings->ports[settings->port_count];

	if (settings->port_count == MAX_PORTS) {
		fail(error, "makes more ports than the limit of %d", MAX_PORTS);
		return NULL;
	}
	// DPDK would take these for the start of another argument.
	if (!*name || strlen(name) >= sizeof(port->name) ||
	    (kind != PORT_LISTEN && strpbrk(name, ",=[]"))) {
		fail(error, "\"%s\" is empty, too long, or holds one of , = [ ]", name);
		return NULL;
	}
	for (const struct port_config *other = settings->ports; other < port; other++) {
		if (!strcmp(other->name, name)) {
			fail(error, "\"%s\" is given twice", name);
			return NULL;
		}
	}
	*port = settings->defaults;
	port->kind = kind;
	port->addresses.count = 0; // the defaults' serve only if it gets none of its own
	memcpy(port->name, name, strlen(name) + 1);
	settings->port_count++;
	return port;
}

static bool add_listen(void *settings, const char *text, struct error *error)
{
	struct port_config *port = add_port(settings, PORT_LISTEN, text, error);
	struct endpoint endpoint;

	if (!port || !endpoint_resolve(&endpoint, text, WIRE_PORT, error))
		return false;
	port->listen_address = endpoint.address;
	port->listen_size = endpoint.size;
	return true;
}

static bool add_vhost(void *settings, const char *text, struct error *error)
{
	return add_port(settings, PORT_VHOST, text, error);
}

static bool add_interface(void *settings, const char *text, struct error *error)
{
	return add_port(settings, PORT_INTERFACE, text, error);
}

static bool add_device(void *settings, const char *text, struct error *error)
{
	return add_port(settings, PORT_DEVICE, text, error);
}

bool option_adds_port(const struct option_spec *option)
{
	return option->set == add_listen || option->set == add_vhost ||
	       option->set == add_interface || option->set == add_device;
}

static struct port_config *last_port(struct settings *settings)
{
	return settings->port_count ? &settings->ports[settings->port_count - 1]
	                            : &settings->defaults;
}

// For the options that mean nothing to a socket.
static struct port_config *last_dpdk_port(struct settings *settings)
{
	for (unsigned i = settings->port_count; i-- > 0;)
		if (settings->ports[i].kind != PORT_LISTEN)
			return &settings->ports[i];
	return &settings->defaults;
}

static bool set_address(void *settings, const char *text, struct error *error)
{
	return prefix_list_parse(&last_dpdk_port(settings)->addresses, text, error);
}

static bool set_gateway(void *settings, const char *text, struct error *error)
{
	return prefix_list_parse(&last_dpdk_port(settings)->gateways, text, error);
}

static bool set_flows(void *flows, const char *text, struct error *error)
{
	return text_to_u32(text, 1, 1 << 30, flows, error);
}

static bool set_udp_port(void *settings, const char *text, struct error *error)
{
	return text_to_u16(text, 1, UINT16_MAX, &last_dpdk_port(settings)->udp_port, error);
}

static bool set_vlan(void *settings, const char *text, struct error *error)
{
	return text_to_u16(text, 1, 4094, &last_dpdk_port(settings)->vlan, error);
}

static bool set_mtu(void *settings, const char *text, struct error *error)
{
	return text_to_u16(text, 1280, 9000, &last_dpdk_port(settings)->mtu, error);
}

static bool set_strict(void *settings, const char *text, struct error *error)
{
	return option_switch(&last_dpdk_port(settings)->strict_checksums, text, error);
}

static bool set_queues(void *settings, const char *text, struct error *error)
{
	return text_to_u16(text, 1, MAX_DEVICE_QUEUES, &last_port(settings)->queue_count, error);
}

static bool set_cores(void *settings, const char *text, struct error *error)
{
	cpu_set_t *cores = &last_port(settings)->cores;
	char *at = (char *)text;

	CPU_ZERO(cores);
	do {
		const char *start = at;
		const unsigned long first = strtoul(start, &at, 10);
		const unsigned long last = *at == '-' ? strtoul(start = at + 1, &at, 10) : first;

		if (at == start || (*at && *at != ',') || first > last || last >= CPU_SETSIZE)
			return fail(error, "\"%s\" is not a list of CPUs such as 2,4-7", text);
		for (unsigned long cpu = first; cpu <= last; cpu++)
			CPU_SET(cpu, cores);
	} while (*at++);
	return true;
}

static bool set_prefixes(void *list, const char *text, struct error *error)
{
	return prefix_list_parse(list, text, error);
}

#define FIELD(name) offsetof(struct settings, name)

// clang-format off
const struct option_spec daemon_options[] = {
	{"store", "STORE", "a directory, or etcd://HOST,HOST,HOST/PREFIX", option_text, FIELD(store)},
	{"copy", "DIRECTORY", "where to keep a local copy, or `off` (for etcd, a state directory)", option_text, FIELD(copy)},
	{"name", "NAME", "what `ringside status` calls this daemon (its host and first port)", option_text, FIELD(name)},
	{"config", "FILE", "read these options from a YAML file", option_config, 0},
	{"listen", "ADDR:PORT", "a port: a kernel UDP socket", add_listen, 0},
	{"interface", "NAME", "a port: a kernel interface, through AF_XDP", add_interface, 0},
	{"vhost", "PATH", "a port: a vhost-user socket to create", add_vhost, 0},
	{"device", "NAME", "a port: a PCI address, or a device that EAL arguments make", add_device, 0},
	{"address", "IP/LEN", "  an address of the port; may be repeated", set_address, 0},
	{"gateway", "IP", "  the router to backends off its link; one of each IP version", set_gateway, 0},
	{"udp-port", "N", "  where it takes lookups (7420)", set_udp_port, 0},
	{"vlan", "N", "  answer only this VLAN (any, each on its own)", set_vlan, 0},
	{"mtu", "N", "  its MTU (1500)", set_mtu, 0},
	{"cores", "LIST", "  the CPUs whose workers poll it (the last allowed)", set_cores, 0},
	{"queues", "N", "  its queues (one for each core)", set_queues, 0},
	{"strict-checksums", NULL, "  drop checksums that a local kernel left unfinished", set_strict, 0},
	{"allow", "NET,...", "sources to answer (loopback, private, the port's subnets)", set_prefixes, FIELD(allowed)},
	{"metrics", "ADDR:PORT", "where to serve HTTP, or `off` (127.0.0.1:9420)", option_text, FIELD(metrics)},
	{"flows", "N", "how many forwarded flows to remember (1048576)", set_flows, FIELD(flows)},
	{"flow-file", "FILE", "where, or `none` (in /dev/shm)", option_text, FIELD(flow_file)},
	{"spin", NULL, "never sleep when idle", option_switch, FIELD(spin)},
	{"sample-keys", NULL, "keep the bytes of hot keys, for `ringside top --keys`", option_switch, FIELD(sample_keys)},
	{"no-hot-keys", NULL, "neither sample lookups nor flag hot keys", option_switch, FIELD(no_hot_keys)},
	{"version", NULL, "print the version", option_switch, FIELD(version)},
	{0},
};
// clang-format on

bool settings_add_eal_argument(struct settings *settings, char *argument, struct error *error)
{
	if (settings->eal_argument_count == MAX_EAL_ARGUMENTS)
		return fail_as(error, ERROR_USAGE, "more EAL arguments than the limit of %d",
		               MAX_EAL_ARGUMENTS);
	settings->eal_arguments[settings->eal_argument_count++] = argument;
	return true;
}

bool settings_parse(struct settings *settings, int argc, char **argv, struct error *error)
{
	struct operands operands;

	settings->defaults = (struct port_config){
		.kind = PORT_DEVICE, .udp_port = WIRE_PORT, .mtu = RTE_ETHER_MTU};
	if (!options_parse(daemon_options, settings, argc, argv, &operands, error))
		return false;
	settings->help = operands.help;
	if (settings->help) {
		puts("usage: ringsided --store STORE PORT [PORT OPTION...]... [-- EAL "
		     "ARGUMENT...]\n"
		     "Answers lookups for every ring in a store.\n");
		options_print_help(stdout, daemon_options);
	}
	if (settings->help || settings->version)
		return true;
	if (operands.before_dashes)
		return fail_as(error, ERROR_USAGE, "unexpected \"%s\"; EAL arguments go after --",
		               operands.words[0]);
	for (int i = 0; i < operands.count; i++)
		if (!settings_add_eal_argument(settings, operands.words[i], error))
			return false;
	for (struct port_config *port = settings->ports;
	     port < settings->ports + settings->port_count; port++)
		if (!port->addresses.count)
			port->addresses = settings->defaults.addresses;
	return settings->store || fail_as(error, ERROR_USAGE, "--store is missing; see --help");
}

void settings_free(struct settings *settings)
{
	while (settings->kept_count)
		free(settings->kept_texts[--settings->kept_count]);
}

// A port is one place where lookups arrive: a socket, or a DPDK device of some kind.
#pragma once

#include <sched.h>

#include "dataplane/device.h"
#include "dataplane/queue.h"
#include "dataplane/xdp.h"

enum port_kind {
	PORT_LISTEN,
	PORT_VHOST,
	PORT_INTERFACE,
	PORT_DEVICE, // made by EAL arguments
};

struct port_config {
	enum port_kind kind;
	char name[128]; // the address, path, interface or device, as given
	struct sockaddr_storage listen_address;
	socklen_t listen_size;
	struct prefix_list addresses, gateways;
	uint16_t udp_port, vlan, mtu;
	uint16_t queue_count; // 0 gives one to each core
	cpu_set_t cores;      // none leaves the choice to the daemon
	bool strict_checksums;
};

struct port {
	struct port_config config;
	struct station station;
	struct xdp xdp;
	struct device device;
	bool has_device;
	struct queue *queues;
	unsigned queue_count;
};

// Settles the port's addresses and its number of queues, and makes the checks that need no EAL.
// An empty `allowed` gives the default.
bool port_prepare(struct port *port, const struct prefix_list *allowed, struct error *error);

bool port_start(struct port *port, struct error *error);

// At any stage, once no worker polls it.
void port_close(struct port *port);

// What was lost before a worker could see it.
struct port_losses {
	uint64_t overflows, no_buffer, errors;
};

struct port_losses port_losses(const struct port *port);

// Sums, over the port's queues, the counter that `first` is in its first queue.
uint64_t port_total(const struct port *port, const counter_t *first);

bool port_link_is_up(const struct port *port);

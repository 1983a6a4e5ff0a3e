// Sets up any DPDK Ethernet device, taking the offloads that it has and doing without the rest.
#pragma once

#include <rte_ethdev.h>

#include "engine/error.h"

enum { MAX_DEVICE_QUEUES = 64 };

struct device {
	// The caller sets these.
	uint16_t port_id, mtu, ring_size;
	uint16_t queue_count; // lowered to what the device has

	bool checksum_offload;
	bool has_rss;
	bool copies_frames; // on the polling core, which leaves them in its cache
	bool from_kernel;   // its frames come from a kernel interface, unfinished checksums and all
	struct rte_ether_addr mac;
	struct rte_mempool *pools[MAX_DEVICE_QUEUES]; // a queue's own, as AF_XDP needs
};

// What the pools of that many queues will take.
unsigned device_memory_mb(unsigned queue_count, unsigned mtu);

// The port of a device that EAL has probed.
bool device_find(const char *name, uint16_t *port_id, struct error *error);

// Creates a virtual device such as net_vhost0, and gives its port.
bool device_create(const char *name, const char *arguments, uint16_t *port_id, struct error *error);

bool device_start(struct device *device, struct error *error);

// Also after a failed start.
void device_stop(struct device *device);

// A service is a virtual address and port whose packets are forwarded to a ring's nodes.
// docs/routing.md describes it.
#pragma once

#include "engine/prefix.h"

enum { MAX_SERVICES = 256 }; // of a ring

// The numbers of these two are stored in snapshots.
enum service_hash {
	SERVICE_BY_FLOW,
	SERVICE_BY_SOURCE,
	SERVICE_BY_PAYLOAD,
};

enum delivery {
	DELIVERY_MAC,
	DELIVERY_IPIP,
	DELIVERY_GUE,
	DELIVERY_VXLAN,
};

struct service {
	struct prefix address;
	uint32_t protocol, port;
	enum service_hash hash;
	uint32_t payload_offset, payload_size; // a size of 0 is to the end
	uint32_t idle_timeout_s;               // 0 keeps no flows

	enum delivery delivery;
	struct prefix tunnel_source; // a length of 0 stands for the port's own address
	uint32_t tunnel_port, vni;
	uint8_t inner_mac[6];
};

// What forwarding needs of one epoch of one ring. It is built behind the ring's view, in the same
// block, so the two are swapped and freed together.
#pragma once

#include "dataplane/forward/flows.h"
#include "engine/service.h"
#include "engine/view.h"

// A backend as one port sees it, in one word. Control writes it as next hops resolve.
union target {
	uint64_t word;
	struct {
		uint8_t mac[6];
		uint16_t identity : IDENTITY_BITS; // 0 where no node has this number
		uint16_t is_down : 1;
		uint16_t is_resolved : 1;
		uint16_t is_remote : 1; // the MAC address is a gateway's
	};
};

struct route {
	uint64_t key;  // see route_key()
	uint64_t seed; // of its flows' keys
	uint16_t ring_number;
	const struct routes *routes;
	struct service service;
};

struct routes {
	const struct view *view;
	const struct flows *flows;
	_Atomic uint64_t *targets;      // by port, then by node number
	const struct prefix *addresses; // by node number
	uint32_t node_end, count;
	struct route items[];
};

struct routes_spec {
	const struct service *services;
	uint32_t service_count, node_end, port_count;
	const bool *is_down; // by node number
	const struct flows *flows;
};

size_t routes_memory_size(const struct routes_spec *spec);

// No next hop is resolved yet.
struct routes *routes_build(void *memory, const struct view *view, const struct routes_spec *spec);

static inline union target routes_target(const struct routes *routes, unsigned port,
                                         uint32_t node_number)
{
	return (union target){atomic_load_explicit(
		&routes->targets[port * routes->node_end + node_number], memory_order_relaxed)};
}

// For IPv4 the whole of what selects a service. For IPv6 a digest of it, with the top bit set.
ALWAYS_INLINE uint64_t route_key(const uint8_t *address, bool is_ipv6, uint8_t protocol,
                                 uint16_t port_be)
{
	const uint32_t digest = is_ipv6 ? XXH3_64bits(address, 16) : load_u32(address);

	return digest | (uint64_t)port_be << 32 | (uint64_t)protocol << 48 |
	       (uint64_t)is_ipv6 << 63;
}

// The services of all rings, in an open hash table that is at most a quarter full.
struct route_index {
	unsigned shift;
	size_t mask;
	const struct route *slots[];
};

// Of two rings with the same service, that with the lower number has it. Sets *index to NULL if
// there is no service, and otherwise to memory to free(). False without memory.
bool route_index_build(struct route_index **index, const struct catalog *catalog);

// The slot that holds the service, or the empty one where it would go.
ALWAYS_INLINE size_t route_index_slot(const struct route_index *index, const uint8_t *address,
                                      bool is_ipv6, uint8_t protocol, uint16_t port_be)
{
	const uint64_t key = route_key(address, is_ipv6, protocol, port_be);
	size_t slot = key * 0x9e3779b97f4a7c15 >> index->shift;

	for (const struct route *route; (route = index->slots[slot]);
	     slot = (slot + 1) & index->mask)
		if (LIKELY(route->key == key) &&
		    (!is_ipv6 || !memcmp(route->service.address.address, address, 16)))
			break;
	return slot;
}

#include "dataplane/forward/routes.h"

#include <arpa/inet.h>
#include <stdlib.h>

size_t routes_memory_size(const struct routes_spec *spec)
{
	return round_up(sizeof(struct routes) + spec->service_count * sizeof(struct route) +
	                        spec->node_end * (sizeof(struct prefix) +
	                                          spec->port_count * sizeof(uint64_t)),
	                CACHE_LINE);
}

// Stored in flow tables, so it must stay as it is.
static uint16_t identity_of(const char *id)
{
	return 1 + XXH3_64bits(id, strlen(id)) % ((1 << IDENTITY_BITS) - 1);
}

struct routes *routes_build(void *memory, const struct view *view, const struct routes_spec *spec)
{
	struct routes *routes = memset(memory, 0, routes_memory_size(spec));
	struct prefix *addresses = (struct prefix *)(routes->items + spec->service_count);
	struct error ignored; // a snapshot with services has only nodes with IP addresses

	*routes = (struct routes){
		.view = view,
		.flows = spec->flows,
		.targets = (_Atomic uint64_t *)(addresses + spec->node_end),
		.addresses = addresses,
		.node_end = spec->node_end,
		.count = spec->service_count,
	};
	for (uint32_t i = 0; i < spec->service_count; i++) {
		const struct service *s = &spec->services[i];
		const uint64_t key = route_key(s->address.address, s->address.is_ipv6, s->protocol,
		                               htons(s->port));

		routes->items[i] = (struct route){key, spec->flows->secret + key, view->ring_number,
		                                  routes, *s};
	}
	for (uint32_t number = 0; number < spec->node_end; number++) {
		const struct roster_entry *node = &view->roster.entries[number];

		if (!node->id || !prefix_parse_host(&addresses[number], node->address, &ignored))
			continue;
		const union target target = {.identity = identity_of(node->id),
		                             .is_down = spec->is_down[number]};

		for (uint32_t port = 0; port < spec->port_count; port++)
			routes->targets[port * spec->node_end + number] = target.word;
	}
	return routes;
}

static void add_route(struct route_index *index, const struct route *route)
{
	const struct service *s = &route->service;
	const struct route **slot = &index->slots[route_index_slot(
		index, s->address.address, s->address.is_ipv6, s->protocol, htons(s->port))];

	if (!*slot || (*slot)->ring_number > route->ring_number)
		*slot = route;
}

bool route_index_build(struct route_index **index, const struct catalog *catalog)
{
	size_t count = 0, size = 16;

	for (uint32_t slot = 0; slot < catalog->count; slot++)
		count += catalog->views[slot]->routes ? catalog->views[slot]->routes->count : 0;
	while (size < 4 * count)
		size *= 2;
	*index = count ? calloc(1, sizeof(**index) + size * sizeof(void *)) : NULL;
	if (!*index)
		return !count;
	(*index)->mask = size - 1;
	(*index)->shift = __builtin_clzll(size - 1);
	for (uint32_t slot = 0; slot < catalog->count; slot++) {
		const struct routes *routes = catalog->views[slot]->routes;

		for (uint32_t i = 0; routes && i < routes->count; i++)
			add_route(*index, &routes->items[i]);
	}
	return true;
}

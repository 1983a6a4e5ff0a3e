// Next hops. The control core decides what to ask and keeps the answers; workers only carry the
// frames, and read each backend's MAC address from its target.
#include <stdlib.h>

#include "programs/ringsided/routing/routing.h"

enum {
	FIRST_RETRY_MS = 50, // and then twice as long each time
	LAST_RETRY_MS = 1000,
	REFRESH_MS = 5000,
	SILENT_AFTER = 6, // questions, which take about 2.5 s
};

static int compare_hops(const void *left, const void *right)
{
	const struct next_hop *a = left, *b = right;
	const struct prefix *x = &a->neighbour.address, *y = &b->neighbour.address;

	if (a->port != b->port || x->is_ipv6 != y->is_ipv6)
		return (int)(2 * a->port + x->is_ipv6) - (int)(2 * b->port + y->is_ipv6);
	return memcmp(x->address, y->address, sizeof(x->address));
}

static struct next_hop *find_hop(const struct routing *routing, unsigned port,
                                 const struct prefix *address)
{
	if (!address || !routing->hop_count)
		return NULL;
	const struct next_hop key = {.neighbour.address = *address, .port = port};

	return bsearch(&key, routing->hops, routing->hop_count, sizeof(key), compare_hops);
}

// The backend itself if it is on the link, or else the gateway, or NULL.
static const struct prefix *way_to(const struct port *port, const struct prefix *backend)
{
	const struct prefix_list *gateways = &port->config.gateways;

	if (!port->has_device || !backend->length || !station_source(&port->station, backend))
		return NULL;
	if (prefix_list_covers(&port->station.addresses, backend->address, backend->is_ipv6))
		return backend;
	for (uint32_t i = 0; i < gateways->count; i++)
		if (gateways->items[i].is_ipv6 == backend->is_ipv6)
			return &gateways->items[i];
	return NULL;
}

// Counts the next hops, repeats included, and writes them unless `hops` is NULL.
static size_t list_hops(const struct daemon *daemon, struct next_hop *hops)
{
	const struct catalog *catalog = epochs_catalog(&daemon->epochs);
	size_t count = 0;

	for (uint32_t slot = 0; slot < catalog->count; slot++) {
		const struct routes *routes = catalog->views[slot]->routes;

		for (size_t i = 0; routes && i < (size_t)daemon->port_count * routes->node_end;
		     i++) {
			const unsigned port = i / routes->node_end;
			const struct prefix *way = way_to(&daemon->ports[port],
			                                  &routes->addresses[i % routes->node_end]);

			if (way && hops)
				hops[count] =
					(struct next_hop){.neighbour.address = *way, .port = port};
			count += way != NULL;
		}
	}
	return count;
}

void hops_relist(struct daemon *daemon)
{
	struct routing *routing = daemon->routing;
	struct next_hop *hops = calloc(list_hops(daemon, NULL) + 1, sizeof(*hops));
	size_t kept = 0;

	if (!hops) {
		daemon_log("no memory to list next hops; new backends cannot be reached");
		return;
	}
	const size_t count = list_hops(daemon, hops);

	qsort(hops, count, sizeof(*hops), compare_hops);
	for (size_t i = 0; i < count; i++) {
		const struct next_hop *known =
			find_hop(routing, hops[i].port, &hops[i].neighbour.address);

		if (!kept || compare_hops(&hops[kept - 1], &hops[i]))
			hops[kept++] = known ? *known : hops[i];
	}
	free(routing->hops);
	routing->hops = hops;
	routing->hop_count = kept;
}

static bool has_answered(const struct next_hop *hop)
{
	return hop && !rte_is_zero_ether_addr(&hop->neighbour.mac);
}

// A next hop that falls silent keeps its address, as it may only be slow to answer.
void hops_fill_targets(const struct daemon *daemon, const struct routes *routes)
{
	for (unsigned port = 0; port < daemon->port_count; port++) {
		for (uint32_t number = 0; number < routes->node_end; number++) {
			const struct prefix *way =
				way_to(&daemon->ports[port], &routes->addresses[number]);
			const struct next_hop *hop = find_hop(daemon->routing, port, way);
			union target target = routes_target(routes, port, number);

			if (!has_answered(hop))
				continue;
			memcpy(target.mac, &hop->neighbour.mac, sizeof(target.mac));
			target.is_resolved = true;
			target.is_remote = way != &routes->addresses[number];
			routes->targets[port * routes->node_end + number] = target.word;
		}
	}
}

bool hop_is_answering(const struct next_hop *hop)
{
	return has_answered(hop) && hop->unanswered <= SILENT_AFTER;
}

bool hops_reach(const struct daemon *daemon, unsigned port, const struct prefix *backend)
{
	return hop_is_answering(
		find_hop(daemon->routing, port, way_to(&daemon->ports[port], backend)));
}

// Returns whether a MAC address changed.
static bool learn(struct routing *routing, unsigned port, const struct neighbour *heard)
{
	struct next_hop *hop = find_hop(routing, port, &heard->address);

	if (!hop)
		return false;
	const bool changed = !rte_is_same_ether_addr(&hop->neighbour.mac, &heard->mac);

	hop->neighbour.mac = heard->mac;
	hop->unanswered = 0;
	hop->ask_ns = clock_now_ns() + REFRESH_MS * NS_PER_MS;
	return changed;
}

static bool take_answers(struct daemon *daemon)
{
	struct neighbour heard;
	bool changed = false;

	for (unsigned index = 0; index < daemon->port_count; index++) {
		struct port *port = &daemon->ports[index];

		for (unsigned i = 0; i < port->queue_count; i++)
			for (int n = 0;
			     n < MAILBOX_SIZE && mailbox_take(&port->queues[i].heard, &heard); n++)
				changed |= learn(daemon->routing, index, &heard);
		for (int n = 0; n < MAILBOX_SIZE && xdp_overhear(&port->xdp, &heard); n++)
			changed |= learn(daemon->routing, index, &heard);
	}
	return changed;
}

bool hops_tend(struct daemon *daemon)
{
	const struct routing *routing = daemon->routing;
	const struct epochs *epochs = &daemon->epochs;
	const bool changed = take_answers(daemon);
	const uint64_t now_ns = clock_now_ns();
	bool is_waiting = false;

	for (unsigned i = 0; changed && i < epochs->copy_count; i++) {
		const struct catalog *catalog = epochs->copies[i].catalog;

		for (uint32_t slot = 0; slot < catalog->count; slot++)
			if (catalog->views[slot]->routes)
				hops_fill_targets(daemon, catalog->views[slot]->routes);
	}
	for (struct next_hop *hop = routing->hops; hop < routing->hops + routing->hop_count;
	     hop++) {
		const struct port *port = &daemon->ports[hop->port];

		if (hop->ask_ns <= now_ns && mailbox_put(&port->queues[0].to_ask, &hop->neighbour))
			hop->ask_ns =
				now_ns + min_u64(FIRST_RETRY_MS << min_u64(hop->unanswered++, 8),
			                         LAST_RETRY_MS) *
						 NS_PER_MS;
		is_waiting |= !has_answered(hop) && hop->unanswered <= SILENT_AFTER;
	}
	return is_waiting;
}

#include "programs/ringsided/routing/routing.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "snapshot/services.h"

enum {
	DEFAULT_FLOWS = 1 << 20,
	WAITING_TICK_MS = 2, // a new backend's first packets are dropped until it has answered
	TICK_MS = 50,
	COUNT_EVERY_MS = 1000,
};

static void count_flows(struct daemon *daemon)
{
	struct routing *routing = daemon->routing;
	const struct catalog *catalog = epochs_catalog(&daemon->epochs);
	const uint32_t now_s = clock_now_ns() / NS_PER_SECOND;
	uint8_t slots[UINT16_MAX + 1] = {0}; // by ring number

	for (uint32_t slot = 0; slot < catalog->count; slot++) {
		const struct routes *routes = catalog->views[slot]->routes;

		slots[catalog->ring_numbers[slot]] = slot;
		for (uint32_t i = 0; routes && i < routes->node_end; i++)
			routing->backends[slot][i].flows =
				routing->backends[slot][i].closing_flows = 0;
	}
	routing->slots_in_use = 0;
	for (size_t i = 0; i < flows_slot_count(&routing->flows); i++) {
		union flow flow;
		const uint16_t ring_number = flow_slot_read(&routing->flows.slots[i], &flow);

		if (flow.expires_s <= now_s)
			continue;
		const struct routes *routes = catalog->views[slots[ring_number]]->routes;

		routing->slots_in_use++;
		if (!routes || routes->view->ring_number != ring_number ||
		    flow.node_number >= routes->node_end ||
		    routes_target(routes, 0, flow.node_number).identity != flow.identity)
			continue;
		struct backend *backend = &routing->backends[slots[ring_number]][flow.node_number];

		++*(flow.state == FLOW_CLOSING ? &backend->closing_flows : &backend->flows);
	}
	routing->counted_ns = clock_now_ns();
}

static void tick(evutil_socket_t fd, short what, void *context)
{
	struct daemon *daemon = context;
	struct routing *routing = daemon->routing;
	const long wait_ms = hops_tend(daemon) ? WAITING_TICK_MS : TICK_MS;

	(void)fd, (void)what;
	if (clock_now_ns() - routing->counted_ns >= COUNT_EVERY_MS * NS_PER_MS &&
	    epochs_catalog(&daemon->epochs)->count)
		count_flows(daemon);
	evtimer_add(routing->timer, &(struct timeval){.tv_usec = 1000 * wait_ms});
}

// By default the name follows from the ports, so that a restarted daemon finds its own file.
static const char *flow_file(const struct daemon *daemon, char path[PATH_MAX])
{
	const char *given = daemon->settings.flow_file;
	uint64_t digest = 0;

	if (given)
		return strcmp(given, "none") ? given : NULL;
	FOR_EACH_PORT(port)
		if (port->has_device && !digest)
			digest = XXH3_64bits_withSeed(
				port->config.name, strlen(port->config.name),
				XXH3_64bits(port->station.addresses.items->address, 16));
	snprintf(path, PATH_MAX, "/dev/shm/ringside-%u-%016" PRIx64 ".flows", geteuid(), digest);
	return path;
}

static bool start(struct daemon *daemon, struct error *error)
{
	const uint64_t capacity = daemon->settings.flows ? daemon->settings.flows : DEFAULT_FLOWS;
	struct routing *routing = calloc(1, sizeof(*routing));
	char buffer[PATH_MAX];
	const char *path = flow_file(daemon, buffer);

	if (!routing)
		return fail_memory(error);
	if (path && !flows_open(&routing->flows, path, capacity, error)) {
		// Forwarding matters more than surviving a restart.
		daemon_log("%s; connections may not survive a restart until --flow-file names a "
		           "usable place",
		           error->text);
		path = NULL;
	}
	routing->timer = evtimer_new(daemon->events, tick, daemon);
	daemon->routing = routing;
	if ((path || flows_open(&routing->flows, NULL, capacity, error)) &&
	    (routing->timer || fail_memory(error))) {
		daemon_log("keeping up to %" PRIu64 " flows in %s", capacity,
		           path ? path : "memory");
		return true;
	}
	routing_close(daemon);
	return false;
}

static bool has_dpdk_port(const struct daemon *daemon)
{
	bool found = false;

	FOR_EACH_PORT(port)
		found |= port->has_device;
	return found;
}

bool routing_prepare(struct routing_change *change, struct daemon *daemon,
                     const struct snapshot *snapshot, struct error *error)
{
	const struct cluster *cluster = &snapshot->cluster;
	const uint32_t node_end = cluster_number_end(cluster);

	*change = (struct routing_change){.daemon = daemon};
	if (!cluster->service_count || !has_dpdk_port(daemon))
		return true;
	if (!daemon->routing && !start(daemon, error))
		return false;
	change->backends = calloc(node_end + 1, sizeof(*change->backends) + sizeof(bool));
	if (!change->backends)
		return fail_memory(error);
	bool *is_down = (bool *)(change->backends + node_end);

	for (const struct node *node = cluster->nodes; node < cluster->nodes + cluster->node_count;
	     node++) {
		is_down[node->number] = snapshot_health(snapshot, node->number);
		change->backends[node->number].takes_flows =
			node->weight > 0 && !is_down[node->number];
	}
	change->spec = (struct routes_spec){cluster->services, cluster->service_count,
	                                    node_end,          daemon->port_count,
	                                    is_down,           &daemon->routing->flows};
	change->memory_size = routes_memory_size(&change->spec);
	return true;
}

void routing_build(const struct routing_change *change, struct view *view)
{
	if (!change->memory_size)
		return;
	view->routes = routes_build((uint8_t *)view + view->memory_size, view, &change->spec);
	view->memory_size += change->memory_size;
	hops_fill_targets(change->daemon, view->routes);
}

// Has each kernel interface hand over its services' traffic.
static bool divert_services(struct daemon *daemon, struct error *error)
{
	const struct route_index *index = epochs_catalog(&daemon->epochs)->routes;
	struct prefix *addresses = calloc(index ? index->mask + 1 : 1, sizeof(*addresses));
	size_t count = 0;
	bool ok = true;

	if (!addresses)
		return fail_memory(error);
	for (size_t i = 0; index && i <= index->mask; i++)
		if (index->slots[i])
			addresses[count++] = index->slots[i]->service.address;
	FOR_EACH_PORT(port)
		if (port->config.kind == PORT_INTERFACE)
			ok &= xdp_divert_services(&port->xdp, &port->station, addresses, count,
			                          error);
	free(addresses);
	return ok;
}

void routing_finish(struct routing_change *change, uint32_t slot, bool is_installed)
{
	struct daemon *daemon = change->daemon;
	struct routing *routing = daemon->routing;

	if (!is_installed || !routing || !(change->backends || routing->backends[slot])) {
		free(change->backends);
		return;
	}
	free(routing->backends[slot]);
	routing->backends[slot] = change->backends;
	routing->conflict.text[0] = 0;
	if (!divert_services(daemon, &routing->conflict))
		daemon_log("%s", routing->conflict.text);
	hops_relist(daemon);
	routing->counted_ns = 0; // so that a drain never shows as finished for want of a count
	tick(-1, 0, daemon);
}

void routing_close(struct daemon *daemon)
{
	struct routing *routing = daemon->routing;

	if (!routing)
		return;
	if (routing->timer)
		event_free(routing->timer);
	flows_close(&routing->flows);
	for (size_t slot = 0; slot < MAX_RINGS; slot++)
		free(routing->backends[slot]);
	free(routing->hops);
	free(routing);
	daemon->routing = NULL;
}

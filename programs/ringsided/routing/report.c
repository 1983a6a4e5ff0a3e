// What operators see of forwarding.
#include "programs/ringsided/routing/routing.h"
#include "programs/ringsided/series.h"

// One backend is enough. Asking for all would have every appliance withdraw over one dead machine.
static const char *service_trouble(const struct daemon *daemon, const struct route *route,
                                   const struct backend *backends)
{
	const struct routes *routes = route->routes;
	const char *trouble = "a service has no backend that is up";

	for (uint32_t number = 0; number < routes->node_end; number++) {
		for (unsigned port = 0; backends[number].takes_flows && port < daemon->port_count;
		     port++) {
			if (hops_reach(daemon, port, &routes->addresses[number]) &&
			    (route->service.delivery != DELIVERY_MAC ||
			     !routes_target(routes, port, number).is_remote))
				return NULL;
			trouble = "no next hop answers for a service's backends";
		}
	}
	return trouble;
}

const char *routing_trouble(const struct daemon *daemon)
{
	const struct catalog *catalog = epochs_catalog(&daemon->epochs);
	const char *trouble = NULL;

	if (!catalog->routes)
		return NULL;
	if (daemon->routing->conflict.text[0])
		return daemon->routing->conflict.text;
	FOR_EACH_PORT(port)
		if (!port_link_is_up(port))
			return "a port has no link";
	for (uint32_t slot = 0; slot < catalog->count; slot++) {
		const struct routes *routes = catalog->views[slot]->routes;

		for (uint32_t i = 0; !trouble && routes && i < routes->count; i++)
			trouble = service_trouble(daemon, &routes->items[i],
			                          daemon->routing->backends[slot]);
	}
	return trouble;
}

static json_t *flows_by_node(const struct view *view, const struct backend *backends)
{
	json_t *flows = json_object();

	for (uint32_t number = 0; number < view->routes->node_end; number++)
		if (backends[number].flows || backends[number].closing_flows)
			json_object_set_new(flows, view->roster.entries[number].id,
			                    json_pack("[ii]", backends[number].flows,
			                              backends[number].closing_flows));
	return flows;
}

json_t *routing_flows(const struct daemon *daemon)
{
	const struct catalog *catalog = epochs_catalog(&daemon->epochs);
	json_t *rings = daemon->routing ? json_object() : NULL;

	for (uint32_t slot = 0; rings && slot < catalog->count; slot++)
		if (catalog->views[slot]->routes)
			json_object_set_new(rings, catalog->views[slot]->name,
			                    flows_by_node(catalog->views[slot],
			                                  daemon->routing->backends[slot]));
	return rings;
}

static void write_flows(const struct daemon *daemon, struct evbuffer *out)
{
	const struct catalog *catalog = epochs_catalog(&daemon->epochs);
	const struct family f = family(out, "flows", "gauge", "Flows in the table, by backend.");

	for (uint32_t slot = 0; slot < catalog->count; slot++) {
		const struct view *view = catalog->views[slot];

		for (uint32_t number = 0; view->routes && number < view->roster.entry_count;
		     number++) {
			const struct backend *backend = &daemon->routing->backends[slot][number];
			const char *id = view->roster.entries[number].id;

			if (!id)
				continue;
			SAMPLE(f, backend->flows, "ring", view->name, "node", id, "state", "live");
			SAMPLE(f, backend->closing_flows, "ring", view->name, "node", id, "state",
			       "closing");
		}
	}
}

void metrics_write_routing(const struct daemon *daemon, struct evbuffer *out)
{
	static const struct {
		const char *name, *help;
		size_t offset;
	} counters[] = {
		{"forwarded_packets_total", "Packets of services.",
	         offsetof(struct queue, forwarded)},
		{"unpinned_packets_total", "Those for which the flow table had no room.",
	         offsetof(struct queue, unpinned)},
		{"too_big_packets_total", "Those answered with an ICMP error.",
	         offsetof(struct queue, too_big)},
	};
	const struct routing *routing = daemon->routing;
	size_t silent = 0;

	if (!routing)
		return;
	for (size_t i = 0; i < COUNT_OF(counters); i++) {
		const struct family f = family(out, counters[i].name, "counter", counters[i].help);

		FOR_EACH_PORT(port)
			SAMPLE(f,
			       port_total(port, (const counter_t *)((const char *)port->queues +
			                                            counters[i].offset)),
			       "port", port->config.name);
	}
	write_flows(daemon, out);
	SAMPLE(family(out, "flow_table_fill_ratio", "gauge", "Flows in the table, over --flows."),
	       (double)(SLOTS_PER_FLOW * routing->slots_in_use) /
	               (double)flows_slot_count(&routing->flows),
	       NULL);
	for (const struct next_hop *hop = routing->hops; hop < routing->hops + routing->hop_count;
	     hop++)
		silent += !hop_is_answering(hop);
	SAMPLE(family(out, "silent_next_hops", "gauge", "Next hops that do not answer ARP or NDP."),
	       silent, NULL);
}

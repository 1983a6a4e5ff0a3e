// Which backend a packet goes to.
#include "dataplane/forward/forward.h"

#include "dataplane/compose.h"

enum {
	NEW_FLOW_S = 30, // a client's SYNs are rarely further apart
	CLOSING_FLOW_S = 60,
	NO_BACKEND = 0xffff,
};

// The first owner that is up. Whether its next hop is known plays no part, so that all appliances
// on one epoch choose alike.
static uint16_t choose_by_ring(const struct forward *forward)
{
	const struct view *view = forward->route->routes->view;
	uint8_t buffer[MAX_FLOW_BYTES];
	const struct key key = forward_ring_key(forward, buffer);
	const uint8_t *row =
		table_find(&view->table, hasher_hash(&view->hasher, key.bytes, key.size));

	for (unsigned i = 0; i < view->table.width && row_mark(row, i); i++)
		if (!(row_mark(row, i) & MARK_DOWN))
			return row_node(row, view->table.width, i);
	return NO_BACKEND;
}

// Whether a flow in the table still decides this packet.
static bool flow_holds(const struct forward *forward, union flow flow, unsigned port,
                       uint32_t now_s)
{
	const struct routes *routes = forward->route->routes;

	if (flow.expires_s <= now_s || flow.node_number >= routes->node_end)
		return false;
	const union target target = routes_target(routes, port, flow.node_number);

	if (target.identity != flow.identity ||
	    (forward->event == EVENT_SYN && flow.state == FLOW_CLOSING))
		return false;
	// A TCP connection cannot move, and its backend may be down only in the prober's eyes.
	return !target.is_down ||
	       (forward->route->service.protocol == IPPROTO_TCP && forward->event != EVENT_SYN);
}

static uint32_t expiry(const struct service *service, enum flow_state state, uint32_t now_s)
{
	// The sixteenth lets most packets of a busy flow leave its slot unwritten.
	if (state == FLOW_ESTABLISHED)
		return now_s + service->idle_timeout_s + service->idle_timeout_s / 16 + 1;
	return now_s + 1 +
	       min_u64(service->idle_timeout_s, state == FLOW_NEW ? NEW_FLOW_S : CLOSING_FLOW_S);
}

static __attribute__((noinline)) uint16_t
choose_backend(struct queue *queue, const struct forward *forward, uint32_t now_s)
{
	const struct routes *routes = forward->route->routes;
	const struct service *service = &forward->route->service;
	const unsigned port = queue->station->index;
	union flow seen = {0}, flow;
	struct flow_slot *slot =
		service->idle_timeout_s ? flows_find(routes->flows, forward->key, &seen) : NULL;
	const bool holds = slot && flow_holds(forward, seen, port, now_s);

	flow = holds ? seen
	             : (union flow){.node_number = choose_by_ring(forward), .state = FLOW_NEW};
	if (flow.node_number == NO_BACKEND || !service->idle_timeout_s ||
	    forward->event == EVENT_ICMP)
		return flow.node_number;
	if (forward->event == EVENT_END)
		flow.state = FLOW_CLOSING;
	else if (holds && forward->event == EVENT_DATA && flow.state == FLOW_NEW)
		flow.state = FLOW_ESTABLISHED;
	flow.identity = routes_target(routes, port, flow.node_number).identity;
	flow.expires_s = expiry(service, flow.state, now_s);
	if (slot && flow.word != seen.word)
		flow_slot_replace(slot, seen, forward->key, flow);
	if (!slot && !flows_add(routes->flows, forward->key, flow, now_s))
		counter_add(&queue->unpinned, 1);
	return flow.node_number;
}

void forward_burst(struct queue *queue, const struct forwards *forwards, uint64_t now_ns)
{
	const struct station *station = queue->station;
	const uint32_t now_s = now_ns / NS_PER_SECOND;
	const unsigned port = station->index;
	const struct rte_ether_addr own_mac = station->mac;
	struct outgoing outgoing;
	size_t dropped = 0;

	outgoing.count = 0;
	for (const struct forward *f = forwards->items; f < forwards->items + forwards->count;
	     f++) {
		const struct routes *routes = f->route->routes;
		const struct service *service = &f->route->service;
		union target target = {0};
		union flow flow;

		// The usual packet is of an established flow that needs no change.
		if (LIKELY(flows_find(routes->flows, f->key, &flow)) &&
		    LIKELY(flow.node_number < routes->node_end))
			target = routes_target(routes, port, flow.node_number);
		if (UNLIKELY(target.identity != flow.identity || !flow.identity || target.is_down ||
		             flow.state != FLOW_ESTABLISHED || f->event != EVENT_DATA ||
		             flow.expires_s - now_s - service->idle_timeout_s - 1 >
		                     service->idle_timeout_s / 16)) {
			flow.node_number = choose_backend(queue, f, now_s);
			target = flow.node_number == NO_BACKEND
			                 ? (union target){0}
			                 : routes_target(routes, port, flow.node_number);
		}
		struct rte_ether_hdr *ether = rte_pktmbuf_mtod(f->mbuf, struct rte_ether_hdr *);

		if (LIKELY(service->delivery == DELIVERY_MAC && target.is_resolved &&
		           !target.is_remote && f->network == (uint8_t *)(ether + 1) && f->mbuf->data_len >= SHORTEST_FRAME)) {
			memcpy(ether, &target.word,
			       sizeof(target.word)); // the next line mends two too many
			ether->src_addr = own_mac;
			outgoing.mbufs[outgoing.count++] = f->mbuf;
			continue;
		}
		const enum verdict verdict =
			target.identity ? deliver(queue, f, flow.node_number, target, &outgoing)
					: DROP_NO_BACKEND;

		if (verdict < DROP_COUNT) {
			queue_drop(queue, f->mbuf, verdict);
			dropped++;
		}
	}
	counter_add(&queue->forwarded, forwards->count - dropped);
	queue_send(queue, outgoing.mbufs, outgoing.count);
}

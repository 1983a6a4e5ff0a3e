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

static uint16_t choose_backend(struct queue *queue, const struct forward *forward, uint32_t now_s)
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

// Returns whether the packet is on its way.
static __attribute__((noinline)) bool forward_any(struct queue *queue,
                                                  const struct forward *forward, uint32_t now_s,
                                                  struct outgoing *outgoing)
{
	const uint16_t backend = choose_backend(queue, forward, now_s);
	const enum verdict verdict =
		backend == NO_BACKEND ? DROP_NO_BACKEND
				      : deliver(queue, forward, backend,
	                                        routes_target(forward->route->routes,
	                                                      queue->station->index, backend),
	                                        outgoing);

	if (verdict < DROP_COUNT)
		queue_drop(queue, forward->mbuf, verdict);
	return verdict == VERDICT_TAKEN;
}

// A short cut through forward_any() for a run of the commonest packet: untagged, for one service
// that rewrites MAC addresses, of an established flow that needs no change. Returns the first that
// is not.
static __attribute__((noinline)) const struct forward *
forward_common_run(const struct station *station, const struct forward *next,
                   const struct forward *end, uint32_t now_s, struct outgoing *outgoing)
{
	const struct route *route = next->route;

	if (route->service.delivery != DELIVERY_MAC || !route->service.idle_timeout_s)
		return next;
	const _Atomic uint64_t *targets =
		route->routes->targets + station->index * route->routes->node_end;
	const struct flows flows = *route->routes->flows;
	const uint32_t node_end = route->routes->node_end,
		       own_mac_end = load_u32(station->mac.addr_bytes + 2);
	const uint64_t own_mac_start = (uint64_t)load_u16(&station->mac) << 48;
	const uint32_t soonest_s = now_s + route->service.idle_timeout_s + 1,
		       leeway_s = route->service.idle_timeout_s / 16;
	// What turns the upper half of a flow's first four bytes into the top of a usable target.
	const uint16_t difference = (union target){.is_resolved = 1}.word >> 48 ^
	                            (union flow) { .state = FLOW_ESTABLISHED }.word >> 16;
	struct rte_mbuf **out = outgoing->mbufs + outgoing->count;

	for (union flow flow; next < end; next++) {
		if (UNLIKELY(next->route != route) || UNLIKELY(next->event != EVENT_DATA) ||
		    UNLIKELY(!flows_find(&flows, next->key, &flow)) ||
		    UNLIKELY(flow.node_number >= node_end) ||
		    UNLIKELY(flow.expires_s - soonest_s > leeway_s))
			break;
		const uint64_t target =
			atomic_load_explicit(&targets[flow.node_number], memory_order_relaxed);
		uint8_t *ether = next->network - RTE_ETHER_HDR_LEN;

		if (UNLIKELY(flow.state != FLOW_ESTABLISHED) ||
		    UNLIKELY((uint16_t)(target >> 48 ^ flow.word >> 16) != difference) ||
		    UNLIKELY(ether != rte_pktmbuf_mtod(next->mbuf, uint8_t *)) ||
		    UNLIKELY(next->mbuf->data_len < SHORTEST_FRAME))
			break;
		memcpy(ether, &(uint64_t){target << 16 >> 16 | own_mac_start}, 8);
		memcpy(ether + 8, &own_mac_end, 4);
		*out++ = next->mbuf;
	}
	outgoing->count = out - outgoing->mbufs;
	return next;
}

void forward_burst(struct queue *queue, const struct forwards *forwards, uint64_t now_ns)
{
	const struct forward *next = forwards->items, *end = next + forwards->count;
	const struct flows flows = *next->route->routes->flows; // all rings share it
	const uint32_t now_s = now_ns / NS_PER_SECOND;
	size_t forwarded = forwards->count;
	struct outgoing outgoing;

	// In a loop of their own, so that their misses of cache and TLB overlap.
	for (const struct forward *each = next; each < end; each++)
		__builtin_prefetch(flows_window(&flows, each->key));
	outgoing.count = 0;
	while ((next = forward_common_run(queue->station, next, end, now_s, &outgoing)) < end) {
		forwarded -= !forward_any(queue, next, now_s, &outgoing);
		if (++next == end)
			break;
	}
	counter_add(&queue->forwarded, forwarded);
	queue_send(queue, outgoing.mbufs, outgoing.count);
}

// The forwarding path: match a service, find the flow or choose a backend, deliver. Like lookups,
// a burst is first gathered, so that the flow table's cache misses overlap.
#pragma once

#include "dataplane/forward/routes.h"
#include "dataplane/queue.h"

// What a packet means for its flow.
enum flow_event {
	EVENT_DATA,
	EVENT_SYN,
	EVENT_END,  // FIN or RST
	EVENT_ICMP, // an error that quotes it; it changes nothing
};

struct forward {
	struct rte_mbuf *mbuf;
	const struct route *route;
	uint64_t key; // in the flow table; its bits also vary the outer headers
	uint8_t *network;
	uint32_t transport_size;
	uint8_t event;
};

struct forwards {
	size_t count;
	struct forward items[BURST];
};

// What is to be sent. A packet may become two fragments.
struct outgoing {
	size_t count;
	struct rte_mbuf *mbufs[2 * BURST];
};

static inline struct frame forward_frame(const struct forward *forward)
{
	return (struct frame){forward->network, forward->transport_size,
	                      forward->route->service.address.is_ipv6};
}

// Takes frames for as long as they are sound, untagged IPv4 for one service that hashes no payload,
// and returns the first that is not. It is a short cut for parse_network() and forward_take().
struct rte_mbuf **forward_take_common_run(const struct station *station,
                                          const struct route_index *index, struct rte_mbuf **next,
                                          struct rte_mbuf *const *end, struct forwards *forwards);

// Takes an IP packet if it is for a service, and gives VERDICT_TAKEN or a drop. Otherwise
// VERDICT_IP.
enum verdict forward_take(const struct station *station, const struct route_index *index,
                          struct rte_mbuf *mbuf, struct frame frame, struct forwards *forwards);

// The bytes that the ring hashes for a packet. `buffer` may be used to hold them.
enum { MAX_FLOW_BYTES = 2 * 16 + 2 * 2 + 1 };
struct key forward_ring_key(const struct forward *forward, uint8_t buffer[MAX_FLOW_BYTES]);

// Sends or drops them all.
void forward_burst(struct queue *queue, const struct forwards *forwards, uint64_t now_ns);

// Gives VERDICT_TAKEN, or a drop that leaves the mbuf to the caller.
enum verdict deliver(struct queue *queue, const struct forward *forward, uint16_t node_number,
                     union target target, struct outgoing *outgoing);

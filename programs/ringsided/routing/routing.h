// The control core's part in forwarding: the flow table's file, next hops, and what operators see.
#pragma once

#include <jansson.h>

#include "dataplane/forward/routes.h"
#include "programs/ringsided/daemon.h"

struct next_hop {
	struct neighbour neighbour; // its MAC address is zero until it has answered
	unsigned port;
	unsigned unanswered; // questions since it last did
	uint64_t ask_ns;     // when to ask next
};

struct backend {
	bool takes_flows; // it is up, and has a weight
	uint32_t flows, closing_flows;
};

struct routing {
	struct flows flows;
	struct next_hop *hops; // by port, then address
	size_t hop_count;
	struct backend *backends[MAX_RINGS]; // by slot, then node number
	uint64_t slots_in_use, counted_ns;
	struct error
		conflict; // a service that cannot be served; its text is empty if there is none
	struct event *timer;
};

// What is needed between reading a snapshot and installing it.
struct routing_change {
	struct daemon *daemon;
	struct routes_spec spec;
	struct backend *backends;
	size_t memory_size; // to add to the view's
};

// The first ring with services starts it all. Call routing_finish() in any case.
bool routing_prepare(struct routing_change *change, struct daemon *daemon,
                     const struct snapshot *snapshot, struct error *error);
// Extends a view that has just been built.
void routing_build(const struct routing_change *change, struct view *view);
void routing_finish(struct routing_change *change, uint32_t slot, bool is_installed);

void routing_close(struct daemon *daemon);

// Why the daemon should not be sent its services' traffic, or NULL.
const char *routing_trouble(const struct daemon *daemon);

// {ring: {node: [live, closing]}}, or NULL if the daemon has never forwarded.
json_t *routing_flows(const struct daemon *daemon);

void metrics_write_routing(const struct daemon *daemon, struct evbuffer *out);

// ---- hops.c

// Lists the next hops of every backend, keeping what is known of those listed before.
void hops_relist(struct daemon *daemon);
// Takes in answers and asks what is due. Returns whether an answer is awaited.
bool hops_tend(struct daemon *daemon);
void hops_fill_targets(const struct daemon *daemon, const struct routes *routes);
bool hop_is_answering(const struct next_hop *hop);
// Whether the backend's next hop on that port has answered lately.
bool hops_reach(const struct daemon *daemon, unsigned port, const struct prefix *backend);

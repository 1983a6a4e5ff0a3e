// Finding a neighbour's MAC address: the question, and what to make of an answer.
#pragma once

#include "dataplane/frame.h"

struct neighbour {
	struct prefix address;
	struct rte_ether_addr mac;
};

// Makes an ARP request or a neighbour solicitation.
// False if the station has no address of that family to ask from.
bool resolve_ask(const struct station *station, const struct prefix *address,
                 struct rte_mbuf *mbuf);

// Whether a VERDICT_ARP or VERDICT_IP frame tells of a neighbour.
bool resolve_hear(const struct rte_mbuf *mbuf, struct frame frame, enum verdict verdict,
                  struct neighbour *heard);

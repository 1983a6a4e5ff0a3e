// The frames that the generator sends over DPDK, up to their payloads.
#pragma once

#include "bench/load/load.h"
#include "dataplane/parse.h"

enum {
	MAX_HEADERS_SIZE = RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN + sizeof(struct rte_ipv6_hdr) + 8
};

struct route {
	struct station station; // this end
	struct parser parser;
	struct prefix server, next_hop;
	rte_be16_t server_port;
	struct rte_ether_addr next_mac;
};

// Writes Ethernet and IP headers with lengths of zero, and describes them.
struct frame route_start_frame(const struct route *route, uint8_t *to, const uint8_t *destination,
                               uint8_t protocol);

// Makes the ARP request or neighbour solicitation that asks for the next hop.
void route_ask_next_hop(const struct route *route, struct rte_mbuf *mbuf);

// Takes the next hop's MAC address from the frame, if that is its answer.
bool route_learn_next_hop(struct route *route, struct rte_mbuf *mbuf);

// The generator on a DPDK port. link_dpdk_open.c finds the server; link_dpdk.c sends and receives.
#pragma once

#include "bench/load/load.h"
#include "dataplane/device.h"
#include "dataplane/resolve.h"

enum {
	FIRST_PORT = 10000,
	MAX_FLOWS = UINT16_MAX - FIRST_PORT,
	MAX_HEADERS_SIZE = RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN + sizeof(struct rte_ipv6_hdr) + 8,
};

struct route {
	struct station station; // this end
	struct prefix server;
	rte_be16_t server_port;
	struct neighbour next_hop;
};

struct dpdk_link {
	struct link link;
	struct device device;
	bool has_eal, has_device;
	struct route route;
	uint32_t next_flow;
	bool is_bare;

	// Every request starts as these, whose lengths, source port and checksums are zero.
	uint8_t headers[MAX_HEADERS_SIZE];
	size_t network_offset, udp_offset;
	uint64_t ipv4_sum, udp_sum;

	struct rte_mbuf *blanks[BURST], *received[BURST];
	size_t blank_count, received_count;
};

// Once the route is known.
void dpdk_link_prepare(struct dpdk_link *link);

void dpdk_link_send_one(struct dpdk_link *link, struct rte_mbuf *mbuf);

// Frees the last burst, and fills `received` with the next.
size_t dpdk_link_take_burst(struct dpdk_link *link);

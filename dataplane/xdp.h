// A kernel interface as a DPDK port, through AF_XDP and filter.bpf.c.
#pragma once

#include "dataplane/resolve.h"

struct bpf_prog_info;

struct xdp {
	const char *name;
	unsigned index, queue_count, mtu;
	int lock_fd, program_fd, packet_fd, overhearing_fd;
};

// Checks that the interface can be used, and takes it from any daemon that was killed. It needs no
// EAL. Call xdp_release() afterwards, on failure too.
bool xdp_claim(struct xdp *xdp, const char *name, struct error *error);

bool xdp_create_device(struct xdp *xdp, uint16_t *port_id, struct error *error);

// Once the device has started: has the filter hand over the station's traffic.
bool xdp_divert(struct xdp *xdp, const struct station *station, struct error *error);

// Has it hand over all that is sent to these addresses too, in place of those given before. One
// that fails does not hold up the others.
bool xdp_divert_services(struct xdp *xdp, const struct station *station,
                         const struct prefix *addresses, size_t count, struct error *error);

// From then on, gives the neighbours that the host has heard of. Never waits.
bool xdp_overhear(const struct xdp *xdp, struct neighbour *heard);

// Describes the attached program. Its id is zero if there is none.
bool xdp_query_program(const struct xdp *xdp, struct bpf_prog_info *info, struct error *error);

bool xdp_link_is_up(const struct xdp *xdp);

void xdp_release(struct xdp *xdp);

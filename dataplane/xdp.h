// A kernel interface as a DPDK port, through AF_XDP and filter.bpf.c.
#pragma once

#include "dataplane/frame.h"

struct xdp {
	const char *name;
	unsigned index, queue_count, mtu;
	int lock_fd, program_fd, multicast_fd;
};

// Checks that the interface can be used, and takes it from any daemon that was killed. It needs no
// EAL. Call xdp_release() afterwards, on failure too.
bool xdp_claim(struct xdp *xdp, const char *name, struct error *error);

bool xdp_create_device(struct xdp *xdp, uint16_t *port_id, struct error *error);

// Once the device has started: has the filter hand over the station's traffic.
bool xdp_divert(struct xdp *xdp, const struct station *station, struct error *error);

void xdp_release(struct xdp *xdp);

// What xdp.c tells filter.bpf.c.
#pragma once

#include <linux/types.h>

// The key of the `addresses` map. IPv4 takes the first four bytes.
struct filter_address {
	__u8 bytes[16];
	__u32 is_ipv6;
};

struct filter_rule {
	__be16 udp_port;
	// The kernel has the address too, so it keeps all but lookups, ARP and ping included.
	__u16 shared_with_host;
};

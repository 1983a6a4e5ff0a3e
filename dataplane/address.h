// The lists of addresses that a port keeps.
#pragma once

#include <netinet/in.h>

#include "engine/prefix.h"

enum { MAX_PREFIXES = 256 };

struct prefix_list {
	uint32_t count;
	struct prefix items[MAX_PREFIXES];
};

// An IPv4 address that a dual-stack socket has mapped into IPv6 comes back as IPv4.
struct prefix prefix_of_sockaddr(const struct sockaddr *address);

bool prefix_list_add(struct prefix_list *list, const struct prefix *prefix, struct error *error);

// Adds each prefix of a list joined by commas.
bool prefix_list_parse(struct prefix_list *list, const char *text, struct error *error);

// Adds the kernel's addresses, each with its subnet's length: those on the named interface and in
// `among`, where NULL stands for any.
bool prefix_list_add_host(struct prefix_list *list, const char *name,
                          const struct prefix_list *among, struct error *error);

// Adds what --allow holds by default, beside a port's own subnets.
bool prefix_list_add_private(struct prefix_list *list, struct error *error);

ALWAYS_INLINE const struct prefix *
prefix_list_search(const struct prefix_list *list, const void *address, bool is_ipv6, bool exactly)
{
	for (const struct prefix *item = list->items; item < list->items + list->count; item++)
		if (prefix_matches(item, address, is_ipv6, exactly))
			return item;
	return NULL;
}

// The item with this very address, or NULL.
ALWAYS_INLINE const struct prefix *prefix_list_find(const struct prefix_list *list,
                                                    const void *address, bool is_ipv6)
{
	return prefix_list_search(list, address, is_ipv6, true);
}

// Whether the address lies in any of the networks.
ALWAYS_INLINE bool prefix_list_covers(const struct prefix_list *list, const void *address,
                                      bool is_ipv6)
{
	return prefix_list_search(list, address, is_ipv6, false);
}

// Whether one host could have sent from this address: not unspecified, multicast or a broadcast,
// that of one of `subnets` included.
ALWAYS_INLINE bool address_is_unicast(const uint8_t *address, bool is_ipv6,
                                      const struct prefix_list *subnets)
{
	if (is_ipv6)
		return address[0] != 0xff && (load_u64(address) | load_u64(address + 8));
	for (const struct prefix *net = subnets->items; net < subnets->items + subnets->count;
	     net++)
		if (UNLIKELY(load_u32(address) ==
		             (load_u32(net->address) | ~load_u32(net->mask))) &&
		    !net->is_ipv6 && net->length < 31)
			return false;
	return address[0] > 0 && address[0] < 224;
}

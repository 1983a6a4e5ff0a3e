#include "dataplane/address.h"

#include <ifaddrs.h>
#include <stdio.h>

struct prefix prefix_of_sockaddr(const struct sockaddr *address)
{
	const struct in6_addr *ipv6 = &((const struct sockaddr_in6 *)address)->sin6_addr;
	struct prefix prefix = {0};

	if (address->sa_family == AF_INET) {
		memcpy(prefix.address, &((const struct sockaddr_in *)address)->sin_addr, 4);
	} else if (IN6_IS_ADDR_V4MAPPED(ipv6)) {
		memcpy(prefix.address, ipv6->s6_addr + 12, 4);
	} else {
		memcpy(prefix.address, ipv6, 16);
		prefix.is_ipv6 = true;
	}
	prefix.length = prefix.is_ipv6 ? 128 : 32;
	memset(prefix.mask, 0xff, prefix.length / 8);
	return prefix;
}

bool prefix_list_add(struct prefix_list *list, const struct prefix *prefix, struct error *error)
{
	if (list->count == MAX_PREFIXES)
		return fail(error, "more addresses than the limit of %d", MAX_PREFIXES);
	list->items[list->count++] = *prefix;
	return true;
}

bool prefix_list_parse(struct prefix_list *list, const char *text, struct error *error)
{
	do {
		char item[80];
		struct prefix prefix;

		text += strspn(text, " ");
		snprintf(item, sizeof(item), "%.*s", (int)strcspn(text, ","), text);
		if (!prefix_parse(&prefix, item, error) || !prefix_list_add(list, &prefix, error))
			return false;
		text += strcspn(text, ",");
	} while (*text++);
	return true;
}

bool prefix_list_add_host(struct prefix_list *list, const char *name,
                          const struct prefix_list *among, struct error *error)
{
	struct ifaddrs *all;
	bool ok = true;

	if (getifaddrs(&all))
		return fail(error, "cannot list the host's addresses: %m");
	for (const struct ifaddrs *each = all; ok && each; each = each->ifa_next) {
		const int family =
			each->ifa_addr && each->ifa_netmask ? each->ifa_addr->sa_family : 0;
		const size_t name_size = strcspn(each->ifa_name, ":"); // eth0:1 is a label on eth0

		if ((family != AF_INET && family != AF_INET6) ||
		    (name &&
		     (strlen(name) != name_size || memcmp(name, each->ifa_name, name_size) != 0)))
			continue;
		struct prefix prefix = prefix_of_sockaddr(each->ifa_addr);
		const struct prefix mask = prefix_of_sockaddr(each->ifa_netmask);

		if (among && !prefix_list_find(among, prefix.address, prefix.is_ipv6))
			continue;
		// A host may have hundreds of link-local addresses, and --allow covers them anyway.
		if (!name && !among && prefix.is_ipv6 && prefix.address[0] == 0xfe)
			continue;
		prefix_set_length(&prefix,
		                  __builtin_popcountll(load_u64(mask.address)) +
		                          __builtin_popcountll(load_u64(mask.address + 8)));
		ok = prefix_list_add(list, &prefix, error);
	}
	freeifaddrs(all);
	return ok;
}

bool prefix_list_add_private(struct prefix_list *list, struct error *error)
{
	return prefix_list_parse(
		list,
		"10.0.0.0/8,172.16.0.0/12,192.168.0.0/16,169.254.0.0/16,127.0.0.0/8,"
		"fc00::/7,fe80::/10,::1",
		error);
}

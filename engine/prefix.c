#include "engine/prefix.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>

#include "engine/host.h"

void prefix_set_length(struct prefix *prefix, unsigned length)
{
	prefix->length = (uint8_t)length;
	memset(prefix->mask, 0, sizeof(prefix->mask));
	for (unsigned bit = 0; bit < length; bit++)
		prefix->mask[bit / 8] |= 0x80 >> bit % 8;
}

bool prefix_parse(struct prefix *prefix, const char *text, struct error *error)
{
	const size_t size = strcspn(text, "/");
	char address[INET6_ADDRSTRLEN + 1], *end = (char *)text + size;

	*prefix = (struct prefix){.is_ipv6 = strchr(text, ':')};
	snprintf(address, sizeof(address), "%.*s", (int)size, text);
	const unsigned long bits = prefix->is_ipv6 ? 128 : 32;
	const unsigned long length = *end && end[1] ? strtoul(end + 1, &end, 10) : bits;

	if (*end || length > bits ||
	    inet_pton(prefix->is_ipv6 ? AF_INET6 : AF_INET, address, prefix->address) != 1)
		return fail(error, "\"%s\" is not an address such as 10.0.0.1/24 or fd00::1/64",
		            text);
	prefix_set_length(prefix, length);
	return true;
}

bool prefix_parse_host(struct prefix *prefix, const char *text, struct error *error)
{
	struct host host;

	host_parse(&host, text, 0); // its port is not used, and so need not be one
	return (!strchr(host.name, '/') && prefix_parse(prefix, host.name, error)) ||
	       fail(error, "\"%s\" is not an IP address", text);
}

const char *prefix_text(char text[PREFIX_TEXT_SIZE], const struct prefix *prefix)
{
	inet_ntop(prefix->is_ipv6 ? AF_INET6 : AF_INET, prefix->address, text, INET6_ADDRSTRLEN);
	if (prefix->length < 8 * prefix_address_size(prefix))
		snprintf(text + strlen(text), 5, "/%u", prefix->length);
	return text;
}

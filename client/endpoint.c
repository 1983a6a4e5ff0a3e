#include "client/endpoint.h"

#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>

bool endpoint_resolve(struct endpoint *endpoint, const char *text, uint16_t default_port,
                      struct error *error)
{
	const bool bracketed = *text == '[', bare_ipv6 = strchr(text, ':') != strrchr(text, ':');
	const char *start = text + bracketed;
	const size_t length = strcspn(start, bracketed ? "]" : bare_ipv6 ? "" : ":");
	char *rest = (char *)start + length + (bracketed && start[length]);
	const unsigned long port = *rest == ':' ? strtoul(rest + 1, &rest, 10) : default_port;
	const struct addrinfo hints = {.ai_socktype = SOCK_DGRAM, .ai_flags = AI_NUMERICSERV};
	char host[NI_MAXHOST], service[NI_MAXSERV];
	struct addrinfo *found;

	if (!length || length >= sizeof(host) || (bracketed && !start[length]) || *rest || !port ||
	    port > UINT16_MAX)
		return fail_as(error, ERROR_USAGE, "\"%s\" is not ADDRESS:PORT", text);
	snprintf(host, sizeof(host), "%.*s", (int)length, start);
	snprintf(service, sizeof(service), "%lu", port);
	const int problem = getaddrinfo(host, service, &hints, &found);

	if (problem)
		return fail(error, "\"%s\" does not resolve: %s", text, gai_strerror(problem));
	// Of a name with both kinds of address, such as localhost, servers and clients take the
	// same.
	const struct addrinfo *chosen = found;

	for (const struct addrinfo *each = found->ai_next; each; each = each->ai_next)
		if (each->ai_family == AF_INET && chosen->ai_family != AF_INET)
			chosen = each;
	*endpoint = (struct endpoint){.size = chosen->ai_addrlen};
	memcpy(&endpoint->address, chosen->ai_addr, chosen->ai_addrlen);
	freeaddrinfo(found);
	return true;
}

#include "client/endpoint.h"

#include <netdb.h>
#include <stdio.h>

#include "engine/host.h"

bool endpoint_resolve(struct endpoint *endpoint, const char *text, uint16_t default_port,
                      struct error *error)
{
	const struct addrinfo hints = {.ai_socktype = SOCK_DGRAM, .ai_flags = AI_NUMERICSERV};
	char service[NI_MAXSERV];
	struct addrinfo *found;
	struct host host;

	if (!host_parse(&host, text, default_port) || !host.port)
		return fail_as(error, ERROR_USAGE, "\"%s\" is not ADDRESS:PORT", text);
	snprintf(service, sizeof(service), "%u", host.port);
	const int problem = getaddrinfo(host.name, service, &hints, &found);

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

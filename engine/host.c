#include "engine/host.h"

#include <stdio.h>
#include <stdlib.h>

bool host_parse(struct host *host, const char *text, uint16_t default_port)
{
	const bool bracketed = *text == '[', bare_ipv6 = strchr(text, ':') != strrchr(text, ':');
	const char *name = text + bracketed;
	const size_t length = strcspn(name, bracketed ? "]" : bare_ipv6 ? "" : ":");
	const char *rest = name + length + (bracketed && name[length]);

	snprintf(host->name, sizeof(host->name), "%.*s", (int)length, name);
	host->port = default_port;
	if (!length || length >= sizeof(host->name) || strpbrk(host->name, " /?#@") ||
	    (bracketed && !name[length]))
		return false;
	if (*rest != ':' || rest[1 + strspn(rest + 1, "0123456789")])
		return !*rest;
	const unsigned long port = strtoul(rest + 1, NULL, 10);

	host->port = (uint16_t)port;
	return port && port <= UINT16_MAX;
}

const char *host_text(char text[HOST_TEXT_SIZE], const struct host *host)
{
	snprintf(text, HOST_TEXT_SIZE, strchr(host->name, ':') ? "[%s]:%u" : "%s:%u", host->name,
	         host->port);
	return text;
}

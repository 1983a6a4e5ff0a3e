// A host and its port, as nodes' addresses and options write them.
#pragma once

#include "engine/base.h"

struct host {
	char name[MAX_ADDRESS_BYTES + 1]; // without brackets
	uint16_t port;
};

// Reads HOST, HOST:PORT, [ADDRESS]:PORT or a bare IPv6 address. If it is none of these the result
// is false, and the name is still what stands in a host's place.
bool host_parse(struct host *host, const char *text, uint16_t default_port);

// As a URL has it. Returns `text`.
enum { HOST_TEXT_SIZE = MAX_ADDRESS_BYTES + sizeof("[]:65535") };
const char *host_text(char text[HOST_TEXT_SIZE], const struct host *host);

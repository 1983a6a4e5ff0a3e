#pragma once

#include <sys/socket.h>

#include "engine/error.h"

struct endpoint {
	struct sockaddr_storage address;
	socklen_t size;
};

// Resolves what host_parse() reads. A failure's message starts with the quoted text.
bool endpoint_resolve(struct endpoint *endpoint, const char *text, uint16_t default_port,
                      struct error *error);

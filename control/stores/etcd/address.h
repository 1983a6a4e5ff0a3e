// etcd://host,host,host/prefix?option=value&..., taken apart. docs/fleet.md lists the options.
#pragma once

#include "engine/error.h"
#include "engine/host.h"

enum {
	MAX_ENDPOINTS = 16,
	MAX_LOCATION_BYTES = 4096,
	MAX_PREFIX_BYTES = 255,
};

// Its pointers point into itself, so it cannot be copied.
struct etcd_address {
	char location[MAX_LOCATION_BYTES]; // without the options
	bool has_tls;
	unsigned endpoint_count;
	char endpoints[MAX_ENDPOINTS][HOST_TEXT_SIZE];
	char prefix[MAX_PREFIX_BYTES + 3]; // starts and ends with a slash
	const char *ca, *cert, *key, *user, *password_file;
	uint32_t timeout_ms;
	char words[MAX_LOCATION_BYTES];
};

// No message quotes the location, in case someone has put a password in it.
bool etcd_address_parse(struct etcd_address *address, const char *location, struct error *error);

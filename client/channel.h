// A socket to one server, and the exchange of a few requests for their replies.
#pragma once

#include "client/endpoint.h"
#include "engine/wire.h"

enum {
	MAX_IN_FLIGHT = 16, // few enough for a server's smallest receive buffer
};

struct channel {
	int fd;       // -1 while the server cannot be reached from here
	bool suspect; // it did not answer last time, and its name may now mean another address
	char *name;
};

struct exchange {
	uint8_t bytes[WIRE_MAX_DATAGRAM]; // the request, until its reply replaces it
	size_t size;
	const struct wire_reply *reply; // NULL until then
};

// Fails only on an address that is not well formed. Other trouble shows in exchanges, so that the
// other servers can still be used.
bool channel_open(struct channel *channel, const char *address, struct error *error);
void channel_close(struct channel *channel);

// Gives the requests ids, sends them, and sends those unanswered again after an eighth, a quarter
// and half of the time.
bool channel_exchange(struct channel *channel, struct exchange *exchanges, size_t count,
                      uint32_t timeout_ms, struct error *error);

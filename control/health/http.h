// The HTTP of a probe: one request, and the status at the start of the reply. libevent's client
// would hide whether a failure was the node's or the prober's own.
#pragma once

#include "control/health/judge.h"

enum {
	MAX_PATH_BYTES = 1024,
	HTTP_REQUEST_SIZE = MAX_PATH_BYTES + MAX_ADDRESS_BYTES + 128,
	HTTP_REPLY_BYTES = sizeof("HTTP/1.1 200") - 1, // all that is read
};

struct status_range {
	uint32_t lowest, highest;
};

struct http_check {
	const char *path;
	struct status_range expected;
};

// Returns the request's length.
int http_format_request(char request[HTTP_REQUEST_SIZE], const struct http_check *check,
                        const char *host, const char *port);

// A zero byte follows the reply.
struct finding http_judge(const struct http_check *check, const char reply[HTTP_REPLY_BYTES + 1]);

// A watch on one key, on a thread of its own. It only ever says "read again", so one that is
// silent, compacted or cancelled costs a poll period and nothing else.
#pragma once

#include "control/stores/etcd/gateway.h"

struct watch;

// Watches through whichever member `reads` is using. NULL if it cannot start.
struct watch *watch_start(const struct gateway *reads, const char *key);

// Clears the descriptor that turns readable on news, and returns it.
int watch_rearm(struct watch *watch);

void watch_stop(struct watch *watch);

// The stream is one JSON message a line, cut anywhere by the transport. Start it zeroed.
struct watch_stream {
	unsigned hints; // messages so far that are a reason to read again
	size_t size;
	char line[128 << 10];
};

// False once the watch is over.
bool watch_stream_feed(struct watch_stream *stream, const char *data, size_t size);

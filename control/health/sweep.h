// Probes many addresses at once, by TCP connect or HTTP.
#pragma once

#include <event2/event.h>

#include "control/health/http.h"

struct sweep_settings {
	struct http_check http; // with no path, a probe only connects
	uint16_t port;          // in place of each address's own, or 0
	uint32_t timeout_ms;
};

struct sweep;

// Raises the process's limit of descriptors, and always leaves some for the store.
struct sweep *sweep_open(struct event_base *events, const struct sweep_settings *settings,
                         struct error *error);

// Queues a probe, which fills in the finding. That must last until the sweep is idle.
void sweep_add(struct sweep *sweep, const char *address, struct finding *finding);

// Starts what was queued. The caller then runs the loop until the sweep is idle.
void sweep_start(struct sweep *sweep);
bool sweep_is_idle(const struct sweep *sweep);

// To be called between sweeps.
void sweep_refresh_names(struct sweep *sweep);

void sweep_close(struct sweep *sweep);

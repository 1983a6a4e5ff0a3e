// The loop of `ringside probe`: rounds of probes over every ring that this process leads.
#pragma once

#include "control/health/sweep.h"
#include "control/health/warden.h"

struct prober_settings {
	struct warden_settings warden; // its `report` also gets {"event": "trouble", "message"}
	struct sweep_settings sweep;
	const char *only_ring; // NULL probes every ring, later ones too
	uint32_t interval_ms;
};

// Runs until SIGTERM or SIGINT. Once it has started, it waits out any trouble with the store.
bool prober_run(struct store *store, const struct prober_settings *settings, struct error *error);

// One prober's care of one ring: it stands for election, and while it leads it publishes what its
// judge calls for.
//
// A leader can be paused between any two steps. So it first notes in the ledger which epoch it is
// about to replace, which fails once a successor has taken that over; and a successor that finds
// such a note replaces the epoch itself, which makes the late compare-and-swap fail.
#pragma once

#include "control/health/ledger.h"

struct warden_settings {
	struct policy policy;
	uint32_t term_ms;
	// Borrows {"ring", "epoch", "event", "message"}, with "node" for the events "down" and
	// "up".
	void (*report)(const struct warden_settings *settings, json_t *event);
};

struct warden {
	const struct warden_settings *settings;
	struct judge judge;
	struct lease lease;
	struct ledger ledger;
	uint64_t leading_token; // of the lease when the ledger was taken over, or 0
	char lease_name[LEDGER_NAME_SIZE];
	uint64_t told_role, told_alarm; // digests of what was last reported
};

// The warden must stay where it is.
void warden_init(struct warden *warden, struct store *store, const struct warden_settings *settings,
                 uint32_t ring_number);

// Catches up with the ring, which replaces the judge's members and patients.
bool warden_follow(struct warden *warden, const struct manifest_entry *entry, struct error *error);

// Takes or renews the lease; call it three times a term. Standing by is no failure.
bool warden_stand(struct warden *warden, struct error *error);

bool warden_leads(const struct warden *warden);

// Acts on the findings of a round, if it leads. Losing a race for an epoch is no failure: the next
// round decides again.
bool warden_conclude(struct warden *warden, uint64_t now_ns, struct error *error);

// Releases the lease.
void warden_close(struct warden *warden);

// One holder at a time, on any store, with no shared clock. The holder keeps rewriting a value; a
// rival that sees it stay the same for the whole term, by its own clock, may take over.
//
// A holder can be paused at any point, so it never knows that it still is one. What it does must
// be guarded by a compare-and-swap, or by the token, which rises with every holder.
#pragma once

#include "snapshot/store.h"

enum { LEASE_HOLDER_SIZE = 128 };

struct lease {
	// The caller sets these four, and zeroes the rest.
	struct store *store;
	const char *name; // of the value in the store
	uint32_t term_ms;
	uint64_t lowest_token; // lets tokens go on rising after a store was restored or lost

	uint64_t token;                 // 0 unless it is held
	char holder[LEASE_HOLDER_SIZE]; // host and process of the holder last seen, or ""
	bool rival_is_alive;            // another holder was seen to renew it

	uint64_t nonce, held_until_ns;
	uint64_t seen_digest, seen_ns;
};

// Takes or renews the lease; call it about three times a term. ERROR_CONFLICT while another holds
// it. After any other error it is held for what is left of its term. If the token has changed
// between two calls, someone else may have held it meanwhile.
bool lease_hold(struct lease *lease, struct error *error);

// Renews a lease that has been held without a break, with a higher token.
bool lease_raise(struct lease *lease, struct error *error);

// By this process's clock.
bool lease_is_held(const struct lease *lease);

// Spares the next holder the wait. At worst it has to wait.
void lease_release(struct lease *lease);

// Who last took the lease and has not released it, or "". That one may be dead.
bool lease_read_holder(struct store *store, const char *name, char holder[LEASE_HOLDER_SIZE],
                       struct error *error);

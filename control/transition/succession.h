// How one epoch of a ring follows another. Every change is a compare-and-swap on the snapshot it
// was worked out from, so applies, health marks and the steps of a transition may race freely: the
// loser gets ERROR_CONFLICT, and should load the ring and decide again.
#pragma once

#include "snapshot/manifest.h"

// The barrier for whoever has just seen this snapshot in the store: after so long, no answer from
// an earlier epoch is valid.
uint64_t succession_barrier_ms(const struct snapshot *snapshot);

// Turns `next`, which placement_compile() made from `current`, into the epoch that an apply
// publishes. It takes on the nodes' health. If either is staged and data has to move, it becomes
// the first step of a transition to what it was. Without `same_data`, a node with a new address
// is then another machine. ERROR_REFUSED during a transition. `current` may be NULL.
bool succession_prepare(const struct snapshot *current, struct snapshot *next, bool same_data,
                        struct error *error);

// Compiles what is served, and publishes. All that follows an existing epoch goes through here.
bool succession_publish(struct store *store, const struct snapshot *current, struct snapshot *next,
                        struct error *error);

// A copy to change and publish. On failure it is left zeroed.
bool succession_draft(const struct snapshot *current, struct snapshot *next, struct error *error);

// Ends a draft's transition, with the placement that its step reads.
void succession_settle(struct snapshot *next);

// Forgets the health of all but these nodes, which are given by number.
void succession_keep_health(struct snapshot *next, const bool is_kept[UINT16_MAX + 1]);

struct health_mark {
	uint16_t number; // of one of snapshot_members()
	bool down, by_operator;
};

// Publishes the marks as one epoch, which `next` then holds. If they change nothing, nothing is
// published and `next` is a copy of `current`. On a staged ring, a node that was down comes back
// as resyncing. Free `next` on failure too.
bool health_publish(struct store *store, const struct snapshot *current,
                    const struct health_mark *marks, size_t count, struct snapshot *next,
                    struct error *error);

// The one follower: keeps a daemon or a library up with a store, and never takes it backwards or
// sideways. It runs on its caller's thread.
#pragma once

#include "snapshot/manifest.h"

enum refusal {
	REFUSAL_CORRUPT,   // truncated, damaged, missing, or from a later version
	REFUSAL_OLDER,     // the store has gone back
	REFUSAL_FOREIGN,   // another lineage
	REFUSAL_DIVERGED,  // its history does not hold the epoch being served
	REFUSAL_REMOVED,   // the store no longer lists the ring
	REFUSAL_DISPUTED,  // another follower holds a later epoch than the store
	REFUSAL_NO_MEMORY, // or no other means to take it on
	REFUSAL_COUNT,
};

extern const char *const refusal_names[REFUSAL_COUNT];

// A ring's slot is its index in follower.rings, and never changes.
struct follower_hooks {
	void *context;
	// Starts serving the snapshot. On failure the old one must still be serving.
	bool (*install)(void *context, uint32_t slot, const struct snapshot *snapshot,
	                uint64_t valid_until_ns, struct error *error);
	// Moves the deadline of the snapshot being served.
	void (*set_validity)(void *context, uint32_t slot, uint64_t valid_until_ns);
	// Told of each trouble once, however long it lasts. May be NULL.
	void (*report)(void *context, const char *text);
};

struct followed_ring {
	struct manifest_entry served;
	uint64_t lineage, activated_ms, valid_until_ns;
	uint32_t safety_window_ms;
	uint64_t trouble;          // a digest of what was last reported, or 0 when all is well
	enum refusal refusal;      // while there is trouble
	uint64_t refused_checksum; // of an entry that can never succeed this one, or 0
	char cause[96];            // of refusing that
};

struct follower {
	// The caller sets these four, and zeroes the rest.
	struct store *store;
	const char *only_ring; // NULL follows every ring
	struct follower_hooks hooks;
	// Offered each file before it is installed, and may take it by zeroing `file`. May be NULL.
	bool (*keep)(struct follower *follower, uint32_t slot, const struct manifest_entry *entry,
	             struct bytes *file, uint64_t valid_until_ns, struct error *error);

	uint32_t ring_count;
	struct followed_ring rings[MAX_RINGS];
	uint64_t refusals[REFUSAL_COUNT], store_errors;
	uint64_t store_trouble;
	uint64_t reads, read_ns; // of the manifest, and the time that they took
	struct manifest listed;  // as last read, and empty if that failed
	bool reached_store;      // the last read was answered, if only with nothing or with damage
	uint64_t newcomer_troubles[MAX_RINGS]; // of rings not yet served, by place in the manifest
};

// Reads the store once. False if anything is amiss; what was being served still is.
bool follower_poll(struct follower *follower, struct error *error);

// Before the first poll: starts serving what a local copy holds, with no validity.
bool follower_resume(struct follower *follower, struct store *copy, struct error *error);

// How long to wait for a hint before polling anyway.
int follower_interval_ms(const struct follower *follower);

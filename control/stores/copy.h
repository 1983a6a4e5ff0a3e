// A follower's local copy: a directory store of what it serves. The follower starts from it when
// the real store is away, and libringside can read it.
#pragma once

#include "snapshot/manifest.h"

// Start it zeroed. Without copy_open() it is only in memory.
struct copy {
	struct store *store;
	int owner_fd;
	struct manifest manifest; // by slot, as are the next three
	struct bytes files[MAX_RINGS];
	uint64_t valid_until_ns[MAX_RINGS];
	bool is_saved[MAX_RINGS];
	bool is_behind; // the directory has yet to catch up with the above
};

// Creates the directory. Refuses one that holds a real store, or that another process keeps.
bool copy_open(struct copy *copy, const char *path, struct error *error);
void copy_close(struct copy *copy);

// Takes the file.
void copy_take(struct copy *copy, uint32_t slot, const struct manifest_entry *entry,
               struct bytes *file, uint64_t valid_until_ns);

// Brings the directory up to date: epochs durably, deadlines not.
bool copy_save(struct copy *copy, struct error *error);

// Sees to it that nothing starts from a directory that is behind. Needs no free space.
bool copy_withdraw(struct copy *copy, struct error *error);

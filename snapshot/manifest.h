// What a store holds: immutable snapshots, and one small manifest that names the current one of
// each ring. Swapping the manifest publishes, so one compare-and-swap orders epochs and keeps names
// and numbers unique.
#pragma once

#include "snapshot/store.h"

// Of each ring. Health marks and transitions use up epochs, so the last epochs of some earlier
// placements are kept besides, to roll back to.
enum {
	KEPT_SNAPSHOTS = 100,
	KEPT_PLACEMENTS = 10,
};

struct manifest_entry {
	char name[MAX_NAME_BYTES + 1];
	uint32_t number;
	uint64_t epoch, checksum;
};

struct manifest {
	bool is_copy; // of another store, so reading it confirms nothing
	uint32_t count;
	struct manifest_entry entries[MAX_RINGS];
};

// ERROR_NOT_FOUND only if nothing was ever published here, and ERROR_REFUSED if it is damaged.
bool manifest_read(struct store *store, struct manifest *manifest, struct error *error);

// With no name, the only ring there is. A name that is not listed is ERROR_NOT_FOUND.
const struct manifest_entry *manifest_find(const struct manifest *manifest, const char *name,
                                           struct error *error);

bool manifest_lists(const struct manifest *manifest, uint64_t checksum);

// Loads exactly the snapshot that the entry names.
bool store_load(struct store *store, const struct manifest_entry *entry, struct snapshot *snapshot,
                struct error *error);

// The same, and also gives the file.
bool store_load_file(struct store *store, const struct manifest_entry *entry,
                     struct snapshot *snapshot, struct bytes *file, struct error *error);

// Reads the manifest, finds the ring and loads it. ERROR_NOT_FOUND if it was never published.
bool store_load_current(struct store *store, const char *name, struct snapshot *snapshot,
                        struct error *error);

// Whether a store whose newest epoch is `current` still has that one.
bool store_keeps_epoch(const struct snapshot *current, uint64_t epoch);

// Loads an epoch that `current` remembers, if it is still kept.
bool store_load_epoch(struct store *store, const struct snapshot *current, uint64_t epoch,
                      struct snapshot *snapshot, struct error *error);

struct manifest_entry manifest_entry_of(const struct snapshot *snapshot);

// Whether it is that epoch or remembers it. After a recovery, two may share a number.
bool snapshot_descends_from(const struct snapshot *snapshot, uint64_t epoch, uint64_t checksum);

// Gives `next` its lineage, epoch, time and history, and publishes it as the successor of
// `previous`, or with NULL as a new ring. ERROR_CONFLICT if the ring has moved on meanwhile.
bool store_publish(struct store *store, const struct snapshot *previous, struct snapshot *next,
                   struct error *error);

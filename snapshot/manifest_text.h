// The manifest and the names of snapshots as a store holds them; see docs/formats.md.
#pragma once

#include "snapshot/manifest.h"

#define MANIFEST_NAME "manifest"
#define DISPUTES_NAME "disputed"
#define CONFIRMATIONS_NAME "confirmed"

enum {
	SNAPSHOT_NAME_SIZE = 80,
	MAX_MANIFEST_BYTES = 1 << 20,
};

// One manifest has one text, so what was read can be written again for a compare-and-swap.
bool manifest_encode(const struct manifest *manifest, struct bytes *text, struct error *error);

bool manifest_decode(struct manifest *manifest, const struct bytes *text, struct error *error);

// Gets a small value that may be missing, which leaves `text` zeroed.
bool store_get_optional(struct store *store, const char *name, struct bytes *text,
                        struct error *error);

// A follower that holds a later epoch than the store disputes the store's entry for that ring, or
// with checksum 0 its absence. Nobody then confirms that entry or builds on it. A dispute is never
// withdrawn: `ringside recover` replaces what it is about.
bool store_dispute(struct store *store, uint32_t number, uint64_t checksum, struct error *error);
bool disputes_hold(const struct bytes *disputes, uint32_t number, uint64_t checksum);

// A copy says until when the real store has confirmed each entry, on clock_now_ns(). That clock
// starts again at a boot and may be offset in a container, so the text also says which it is.
bool confirmations_encode(const struct manifest *manifest, const uint64_t *valid_until_ns,
                          struct bytes *text, struct error *error);
// Zero for another clock's deadline, or an entry that is not there.
uint64_t confirmations_find(const struct bytes *text, uint64_t checksum, bool *is_there);

void snapshot_name_format(char name[SNAPSHOT_NAME_SIZE], const struct manifest_entry *entry);

// Sets all but the entry's ring name. False if this is not a snapshot's name.
bool snapshot_name_parse(const char *name, struct manifest_entry *entry);

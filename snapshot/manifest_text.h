// The manifest and the names of snapshots as a store holds them; see docs/formats.md.
#pragma once

#include "snapshot/manifest.h"

#define MANIFEST_NAME "manifest"

enum {
	SNAPSHOT_NAME_SIZE = 80
};

// One manifest has one text, so what was read can be written again for a compare-and-swap.
bool manifest_encode(const struct manifest *manifest, struct bytes *text, struct error *error);

void snapshot_name_format(char name[SNAPSHOT_NAME_SIZE], const struct manifest_entry *entry);

// Sets all but the entry's ring name. False if this is not a snapshot's name.
bool snapshot_name_parse(const char *name, struct manifest_entry *entry);

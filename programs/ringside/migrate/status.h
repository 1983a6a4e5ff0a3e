// What `ringside status` says of a ring's transition and health.
#pragma once

#include <jansson.h>

#include "snapshot/store.h"

// Keys to merge into the ring's object: "step", "transition", "down" and "resyncing". NULL without
// memory. docs/transitions.md lists them.
json_t *migrate_status(struct store *store, const struct snapshot *snapshot);

// Takes the merged object, with its "name". Prints nothing for a settled ring with every node up.
void migrate_print_status(const json_t *ring);

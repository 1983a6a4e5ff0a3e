// A saved plan is the next snapshot, exactly as it was reviewed, and the placement it starts from.
// docs/planning.md specifies its bytes.
#pragma once

#include "snapshot/store.h"

// `before` is NULL for a ring's first epoch.
bool saved_plan_write(const char *path, const struct snapshot *before, struct snapshot *after,
                      struct error *error);

// Loads the plan's snapshot and the store's current one, which is left zeroed if there is none.
// ERROR_REFUSED if the placement has moved on. Free both on failure too.
bool saved_plan_load(const char *path, struct store *store, struct snapshot *current,
                     struct snapshot *next, struct error *error);

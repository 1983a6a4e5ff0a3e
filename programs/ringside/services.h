// What the commands do about services.
#pragma once

#include <jansson.h>

#include "snapshot/manifest.h"

// Refuses a service that `next` adds and another ring of the store has.
bool services_check_unique(struct store *store, const struct snapshot *current,
                           const struct snapshot *next, struct error *error);

// Adds "services", and "flows" with each node's count over the appliances that report, to a ring's
// status.
bool services_describe(json_t *ring, const struct cluster *cluster, const json_t *followers);
void services_print(const json_t *ring);

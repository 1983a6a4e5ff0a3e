// What followers tell the store about themselves. Reports inform operators and `ringside recover`;
// no answer's safety rests on one.
#pragma once

#include <jansson.h>

#include "snapshot/follower.h"

#define REPORT_PREFIX "follower-"
// Followed by a checksum: a snapshot that a follower serves and the store's history lacks.
#define OFFER_PREFIX "offer-"

enum { REPORT_NAME_SIZE = 32 };

void report_name_format(char name[REPORT_NAME_SIZE], const char *follower);

// Writes on a thread and a connection of its own, so a store that takes no writes delays no read.
struct reporter;

struct reporter *reporter_start(const char *location, const char *name, const char *program,
                                struct error *error);

// Reports if something has changed, or it is time to. False while reports are failing.
bool reporter_update(struct reporter *reporter, const struct follower *follower, json_t *flows,
                     struct error *error);

// Says goodbye if that can be done quickly. False if its thread is stuck, and so left running.
bool reporter_stop(struct reporter *reporter);

// By name: {"name", "program", "version", "state", "silent_seconds", "rings": [{"name", "epoch",
// "checksum", "refusal"}]}, and from an appliance "flows": {ring: {node: [live, closing]}}. The
// state is current, behind, refusing, paused or gone.
json_t *reports_read(struct store *store, const struct manifest *manifest, struct error *error);

// Drops a follower's report, until it next writes one.
bool reports_forget(struct store *store, const char *follower, struct error *error);

// Drops those that have been silent for a week.
void reports_prune(struct store *store);

// The names that start with the prefix, as an array of strings.
json_t *store_names(struct store *store, const char *prefix, struct error *error);

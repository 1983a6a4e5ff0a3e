// From a snapshot's placements and health to the table that is served.
#pragma once

#include "control/transition/owners.h"

// Sets state.served and state.second, in time linear in the tokens.
bool serving_compile(struct snapshot *snapshot, struct error *error);

// Of a placement's owners, the one that is sure to have every acknowledged write, or NO_NODE if
// there are none: the first that never went down, or else the last to go. Nothing could be written
// while that one was away.
uint16_t serving_keeper(const struct snapshot *snapshot, const struct owners *owners);

// Adds owners that are read and up to a row of a settled ring, one for each that is down.
struct standins;
struct standins *standins_open(const struct snapshot *snapshot);
void standins_add(const struct standins *standins, uint32_t rank, struct owners *owners);
void standins_close(struct standins *standins);

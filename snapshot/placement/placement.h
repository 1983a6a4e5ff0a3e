// From a cluster to its table, and from one table to the next.
#pragma once

#include "snapshot/snapshot.h"

// Makes an unpublished snapshot (epoch 0) of a copy of the finished cluster. `previous` is the
// ring's current snapshot, or NULL; nodes that it has keep their numbers. `balanced` starts
// from its table, or else from the cluster's assignment.
bool placement_compile(struct snapshot *next, const struct cluster *cluster,
                       const struct snapshot *previous, struct error *error);

// Renumbers the nodes of `next`, in its rows too. Those that `previous` has keep their numbers. The
// others take, in order of id, the lowest that `previous` does not use.
bool placement_renumber(struct snapshot *next, const struct snapshot *previous,
                        struct error *error);

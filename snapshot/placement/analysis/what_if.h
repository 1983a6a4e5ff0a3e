// The two everyday changes, made up so that strategies can be compared on them. Each gives a
// finished cluster to free, on failure too.
#pragma once

#include "snapshot/snapshot.h"

// A node of the mean weight joins the lightest zone. *id points into `after`.
bool what_if_join(struct cluster *after, const struct cluster *cluster, const char **id,
                  struct error *error);

// The node *id leaves. If that is NULL, it is set to the last one that has any weight, which every
// strategy lets go.
bool what_if_leave(struct cluster *after, const struct cluster *cluster, const char **id,
                   struct error *error);

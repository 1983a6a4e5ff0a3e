// The `assignment` of a cluster file: the table that `balanced` starts from when no store has one.
#pragma once

#include <jansson.h>

#include "snapshot/config/document.h"

// Reads the value into cluster->assignment.
bool assignment_read(struct document *document, struct cluster *cluster);

// NULL without memory.
json_t *assignment_of(const struct snapshot *snapshot);

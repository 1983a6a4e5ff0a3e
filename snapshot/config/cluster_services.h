// The `services` of a cluster file, in both directions.
#pragma once

#include <jansson.h>

#include "snapshot/config/document.h"

// Reads one item of the list into the cluster.
document_value_fn service_read;

// NULL if there is none.
json_t *services_of(const struct cluster *cluster);

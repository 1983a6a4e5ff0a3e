// The cluster file, in both directions. docs/cluster-file.md describes it.
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "snapshot/snapshot.h"

// Gives a finished cluster, or an error with file, line and cause.
bool cluster_file_read(struct cluster *cluster, const char *path, struct error *error);

// Reads the file and compiles it; see placement_compile().
bool cluster_file_compile(struct snapshot *snapshot, const char *path, struct error *error);

// The cluster file that compiles to this snapshot, with every setting spelled out.
json_t *cluster_file_of(const struct snapshot *snapshot);

// Prints what cluster_file_of() gave, as YAML.
void cluster_file_print(FILE *out, const json_t *file);

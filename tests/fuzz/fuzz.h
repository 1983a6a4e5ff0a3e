// What the fuzz targets share. Each defines the first two functions.
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include "snapshot/snapshot.h"

// Called once. Adds the seeds.
void fuzz_start(void);

void fuzz_one(const uint8_t *data, size_t size);

#define require(condition) ((condition) ? (void)0 : stop(#condition, __FILE__, __LINE__))

// Stops with the message of the `error` in scope.
#define require_ok(call) ((call) ? (void)0 : stop(error.text, __FILE__, __LINE__))

_Noreturn void stop(const char *message, const char *file, int line);

void seed(const void *data, size_t size);

// Each file of the repository that matches the pattern, behind the prefix.
void seed_files(const char *prefix, const char *pattern);

// The path of a file in memory that holds these bytes, until the next call.
const char *file_of(const void *data, size_t size);

// Epoch 2 of a cluster file's text.
struct snapshot snapshot_of(const char *text);

// To free().
struct view *view_of(const struct snapshot *snapshot);

// Adds the ring, under the number of its slot.
struct view *catalog_add(struct catalog *catalog, struct snapshot *snapshot);

// A refusal says something, on one line.
void check_error(const struct error *error);

// The view agrees with a linear scan, and every owner is a known node that is listed once.
void check_lookups(const struct snapshot *snapshot);

// Its bytes decode to a snapshot with the same bytes.
void check_encoding(struct snapshot *snapshot);

// Its cluster file compiles to the same placement.
void check_export(const struct snapshot *snapshot);

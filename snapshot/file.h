#pragma once

#include "snapshot/snapshot.h"

// Reads a whole file or pipe, and adds a zero byte that `size` does not count. A missing file is
// ERROR_NOT_FOUND.
bool file_read(const char *path, size_t limit, struct bytes *contents, struct error *error);

// These two leave the cause of a failure in errno. The first makes the parents too, durably.
bool directory_create(const char *location);
bool directory_sync(const char *path);

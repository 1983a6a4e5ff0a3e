#pragma once

#include "snapshot/snapshot.h"

// Reads a whole file or pipe, and adds a zero byte that `size` does not count. A missing file is
// ERROR_NOT_FOUND.
bool file_read(const char *path, size_t limit, struct bytes *contents, struct error *error);

// The same for a file that the user named, where "-" is standard input.
static inline bool file_read_input(const char *path, size_t limit, struct bytes *contents,
                                   struct error *error)
{
	return file_read(strcmp(path, "-") ? path : "/dev/stdin", limit, contents, error);
}

// The file's first line, to free(); or NULL.
char *file_read_password(const char *path, struct error *error);

// The size of the UTF-8 byte-order mark that the text starts with, or 0.
static inline size_t byte_order_mark_size(const void *text, size_t size)
{
	return size >= 3 && !memcmp(text, "\xef\xbb\xbf", 3) ? 3 : 0;
}

// These two leave the cause of a failure in errno. The first makes the parents too, durably.
bool directory_create(const char *location);
bool directory_sync(const char *path);

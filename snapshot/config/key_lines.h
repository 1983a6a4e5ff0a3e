// Reads keys, one a line, in batches and in constant memory.
//
// A line is the key's bytes, less its LF or CRLF. A byte-order mark at the start is dropped and
// empty lines are passed over. In hex, where any key can be written, an empty line is the empty
// key.
#pragma once

#include "engine/error.h"
#include "engine/hash.h"

enum { MAX_KEY_LINE_BYTES = 1 << 20 };

struct key_lines {
	// The caller sets these three, and zeroes the rest.
	int fd;
	const char *name;
	bool hex;

	bool at_end;
	uint64_t line;
	size_t start, end;
	char buffer[MAX_KEY_LINE_BYTES + 2];
};

// Gives the keys that have arrived, waiting only if there is none; *count is zero at the end. They
// last until the next call.
bool key_lines_next(struct key_lines *lines, struct key *keys, size_t capacity, size_t *count,
                    struct error *error);

// Splits delimited text into rows of fields, through a buffer of fixed size. A row with a quoted
// field goes to libcsv. The others are only cut at their delimiters, in place, which is several
// times faster and gives what libcsv would.
#pragma once

#include <csv.h>

#include "engine/error.h"

enum {
	MAX_ROW_BYTES = 1 << 20,
	MAX_FIELDS = 64,
};

struct field {
	const char *text; // not terminated, and without the spaces around it
	size_t size;
};

struct row {
	struct field fields[MAX_FIELDS];
	unsigned count; // up to the last that is not empty; zero at the end of the file
	bool lone;      // it has no delimiter at all
	uint64_t line;  // where it starts, from 1
};

struct rows {
	int fd;
	uint64_t bytes_read, line;
	bool at_end, previewing;
	char stops[4]; // the line ends, then the delimiter
	size_t start, end;
	struct csv_parser parser;
	char buffer[2 * MAX_ROW_BYTES + 1], unquoted[2 * MAX_ROW_BYTES];
};

// Reads the first part of the file. Close the rows on failure too; the descriptor stays open.
bool rows_open(struct rows *rows, int fd, struct error *error);
void rows_close(struct rows *rows);

// Goes back to the first row. A preview ends with the first part of the file, and only a preview
// may be followed by another restart. With a zero delimiter, each row is one field.
void rows_restart(struct rows *rows, char delimiter, bool preview);

// Passes over rows that hold nothing. The fields last until the next call. row->line is set on
// failure too.
bool rows_next(struct rows *rows, struct row *row, struct error *error);

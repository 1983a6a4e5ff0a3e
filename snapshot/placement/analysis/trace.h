// Reads a trace: CSV or TSV of key, optional bytes and optional requests. docs/planning.md has the
// rules for delimiters, headers and titles.
#pragma once

#include "engine/hash.h"
#include "snapshot/placement/analysis/rows.h"

// The columns of a trace, and the measures of load that they give.
enum measure {
	MEASURE_KEYS,
	MEASURE_BYTES,
	MEASURE_REQUESTS,
	MEASURE_COUNT,
};

enum { NO_COLUMN = MAX_FIELDS };

struct trace_layout {
	char delimiter;
	unsigned columns[MEASURE_COUNT]; // each one's place, or NO_COLUMN
	unsigned field_count;            // the most that a row may have
	uint64_t header_line;            // rows up to here hold no keys; 0 if there is no header
	char unused[128];                // the header's other columns, joined by commas
};

struct trace {
	const char *name;
	struct trace_layout layout;
	double bytes, requests; // so far
	struct row row;
	struct rows rows;
};

struct trace_entry {
	struct key key; // lasts until the next entry; its bytes are NULL at the end
	double bytes, requests;
};

// `columns` names the fields in order, as in "-,key,bytes", or is NULL to go by the file.
struct trace *trace_open(int fd, const char *name, const char *columns, struct error *error);
void trace_close(struct trace *trace);

// A failure names the line and the cause.
bool trace_next(struct trace *trace, struct trace_entry *entry, struct error *error);

// Works the layout out from the first rows.
bool trace_layout_find(struct trace_layout *layout, struct rows *rows, const char *columns,
                       struct error *error);

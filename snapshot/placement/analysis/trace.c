#include "snapshot/placement/analysis/trace.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

struct trace *trace_open(int fd, const char *name, const char *columns, struct error *error)
{
	struct trace *trace = calloc(1, sizeof(*trace));

	if (!trace) {
		fail_memory(error);
		return NULL;
	}
	trace->name = name;
	if (!rows_open(&trace->rows, fd, error) ||
	    !trace_layout_find(&trace->layout, &trace->rows, columns, error)) {
		fail_within(error, "%s", name);
		trace_close(trace);
		return NULL;
	}
	rows_restart(&trace->rows, trace->layout.delimiter, false);
	return trace;
}

void trace_close(struct trace *trace)
{
	if (trace)
		rows_close(&trace->rows);
	free(trace);
}

// Takes what spreadsheets write for a whole number, such as 12.0 and 1.5E+06.
static bool read_real(struct field field, const char *what, double *value, struct error *error)
{
	const int shown = (int)min_u64(field.size, 40);
	char text[48] = "", *end;

	memcpy(text, field.text, shown);
	*value = strtod(text, &end);
	const char *point = strchr(text, '.');

	if (point && strlen(point) == 4 && strspn(point + 1, "0123456789") == 3)
		return fail(error, "%s \"%s\" could be thousands or a fraction; write digits only",
		            what, text);
	if (!*end && strspn(text, "+.0123456789eE") == field.size && *value == floor(*value) &&
	    *value < 0x1p63)
		return true;
	return fail(error,
	            "%s \"%s\" is not a whole number; if this column is something else, "
	            "name the columns in a header or with --columns",
	            what, text);
}

// Leaves the value as it is if the row has none.
ALWAYS_INLINE bool read_amount(const struct row *row, unsigned place, const char *what,
                               double *value, struct error *error)
{
	if (place >= row->count || !row->fields[place].size)
		return true;
	const struct field field = row->fields[place];
	uint64_t number = 0;
	bool plain = field.size <= 18;

	for (size_t i = 0; plain && i < field.size; i++) {
		const unsigned digit = (uint8_t)field.text[i] - '0';

		plain = digit < 10;
		number = number * 10 + digit;
	}
	*value = (double)(int64_t)number;
	return LIKELY(plain) || read_real(field, what, value, error);
}

static bool read_entry(const struct trace_layout *layout, const struct row *row,
                       struct trace_entry *entry, struct error *error)
{
	const unsigned *columns = layout->columns, key = columns[MEASURE_KEYS];

	if (row->count > layout->field_count)
		return fail(error,
		            "%u fields where %u are expected; quote a key that holds the "
		            "delimiter, or name the columns with --columns",
		            row->count, layout->field_count);
	if (row->lone && layout->field_count > 1)
		return fail(error, "one field, where other rows have more; is it a note, or is its "
		                   "delimiter another?");
	if (key >= row->count || !row->fields[key].size)
		return fail(error, "the key is empty");
	*entry = (struct trace_entry){{row->fields[key].text, row->fields[key].size}, 0, 1};
	return read_amount(row, columns[MEASURE_BYTES], "bytes", &entry->bytes, error) &&
	       read_amount(row, columns[MEASURE_REQUESTS], "requests", &entry->requests, error);
}

// A spreadsheet's last line: it says so, and holds the sum of the rows above.
static bool is_total(const struct trace *trace, const struct trace_entry *entry)
{
	const bool sums = trace->bytes > 0
	                          ? entry->bytes == trace->bytes
	                          : entry->requests == trace->requests && trace->requests > 1;

	return sums && entry->key.size == 5 && !strncasecmp(entry->key.bytes, "total", 5);
}

bool trace_next(struct trace *trace, struct trace_entry *entry, struct error *error)
{
	struct row *row = &trace->row;

	while (rows_next(&trace->rows, row, error)) {
		entry->key.bytes = NULL;
		if (!row->count)
			return true;
		if (row->line <= trace->layout.header_line)
			continue;
		if (!read_entry(&trace->layout, row, entry, error))
			break;
		if (is_total(trace, entry))
			continue;
		trace->bytes += entry->bytes;
		trace->requests += entry->requests;
		return true;
	}
	return fail_within(error, "%s:%" PRIu64, trace->name, row->line);
}

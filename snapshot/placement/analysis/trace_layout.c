// Finds a trace's delimiter, header and columns. Where the first rows can be read in two ways, it
// refuses.
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include "snapshot/placement/analysis/trace.h"

enum { PREVIEW_ROWS = 32 };

// In lower case and letters only, so that "Value Size" and "size (bytes)" are found too.
static const char *const column_names[MEASURE_COUNT] = {
	[MEASURE_KEYS] = " key keys keyname cachekey objectkey ",
	[MEASURE_BYTES] = " bytes size sizebytes sizeinbytes valuesize objectsize ",
	[MEASURE_REQUESTS] = " requests requestcount reqs count hits ops ",
};

// MEASURE_COUNT if the field names none.
static enum measure measure_named(struct field field)
{
	char word[32] = " ";
	size_t size = 1;
	enum measure measure = 0;

	for (size_t i = 0; i < field.size; i++) {
		const unsigned char c = field.text[i];

		if (size + 2 == sizeof(word) || (!isalpha(c) && !strchr(" _-()#", c)))
			return MEASURE_COUNT;
		if (isalpha(c))
			word[size++] = (char)tolower(c);
	}
	word[size] = ' ';
	while (measure < MEASURE_COUNT && !strstr(column_names[measure], word))
		measure++;
	return measure;
}

static bool is_numeric(struct field field)
{
	return field.size && isdigit((unsigned char)field.text[0]) &&
	       isdigit((unsigned char)field.text[field.size - 1]);
}

static bool has_amount(const struct row *row)
{
	for (unsigned i = 1; i < row->count; i++)
		if (is_numeric(row->fields[i]))
			return true;
	return false;
}

// Below the first row, a lone word "key" is a key.
static bool is_header(const struct row *row, bool is_first)
{
	bool names_key = false;

	for (unsigned i = 0; i < row->count; i++)
		names_key |= measure_named(row->fields[i]) == MEASURE_KEYS;
	return names_key && !has_amount(row) && (is_first || row->count > 1);
}

// What the first rows look like with one delimiter.
struct preview {
	char delimiter;
	unsigned rows, split_rows, numeric_rows, most_fields, first_fields;
	uint64_t first_line, header_line;
	bool first_is_numeric;
};

static struct preview preview_with(struct rows *rows, char delimiter)
{
	struct preview preview = {.delimiter = delimiter};
	struct error ignored; // the real reading meets it again
	struct row row;

	rows_restart(rows, delimiter, true);
	while (preview.rows < PREVIEW_ROWS && rows_next(rows, &row, &ignored) && row.count) {
		if (!preview.rows) {
			preview.first_line = row.line;
			preview.first_fields = row.count;
			preview.first_is_numeric = has_amount(&row);
		}
		// A title may hold a date, but two rows with numbers are data.
		if (!preview.header_line && preview.numeric_rows < 2 &&
		    is_header(&row, !preview.rows))
			preview.header_line = row.line;
		preview.rows++;
		preview.split_rows += row.count > 1;
		preview.numeric_rows += has_amount(&row);
		preview.most_fields = max_u64(preview.most_fields, row.count);
	}
	return preview;
}

static unsigned score(const struct preview *preview)
{
	const bool named = preview->header_line && preview->split_rows;

	if (!named && 2 * preview->split_rows < preview->rows)
		return 0;
	return (named ? 4 * PREVIEW_ROWS : 0) + preview->split_rows + preview->numeric_rows;
}

// Of equals the earlier wins, as keys and numbers hold commas more often than tabs.
static struct preview best_preview(struct rows *rows)
{
	struct preview best = preview_with(rows, ',');

	for (const char *delimiter = ";\t"; *delimiter; delimiter++) {
		const struct preview preview = preview_with(rows, *delimiter);

		if (score(&preview) && score(&preview) >= score(&best))
			best = preview;
	}
	return best;
}

static bool name_column(struct trace_layout *layout, unsigned place, struct field name,
                        struct error *error)
{
	const enum measure measure = measure_named(name);
	const size_t used = strlen(layout->unused);

	layout->field_count = place + 1;
	if (measure == MEASURE_COUNT) {
		if (name.size)
			snprintf(layout->unused + used, sizeof(layout->unused) - used, "%s%.*s",
			         used ? ", " : "", (int)name.size, name.text);
		return true;
	}
	if (layout->columns[measure] != NO_COLUMN)
		return fail(error, "columns %u and %u mean the same; choose one with --columns",
		            layout->columns[measure] + 1, place + 1);
	layout->columns[measure] = place;
	return true;
}

static bool read_header(struct trace_layout *layout, struct rows *rows, struct error *error)
{
	struct row row;

	rows_restart(rows, layout->delimiter, true);
	do {
		if (!rows_next(rows, &row, error))
			return false;
	} while (row.line < layout->header_line);
	for (unsigned i = 0; i < row.count; i++)
		if (!name_column(layout, i, row.fields[i], error))
			return fail_within(error, "line %" PRIu64, row.line);
	return true;
}

static bool read_option(struct trace_layout *layout, const char *list, struct error *error)
{
	for (unsigned place = 0; list; place++) {
		const char *comma = strchr(list, ',');
		const struct field name = {list, comma ? (size_t)(comma - list) : strlen(list)};
		const bool skipped = name.size == 1 && *list == '-';

		if (place == MAX_FIELDS || (!skipped && measure_named(name) == MEASURE_COUNT) ||
		    !name_column(layout, place, name, error))
			return fail_as(error, ERROR_USAGE,
			               "--columns takes key, bytes and requests, each once, and - "
			               "for a column to pass over");
		list = comma ? comma + 1 : NULL;
	}
	*layout->unused = 0;
	return layout->columns[MEASURE_KEYS] != NO_COLUMN ||
	       fail_as(error, ERROR_USAGE, "--columns names no key");
}

static bool lay_out_as_told(struct trace_layout *layout, const struct preview *preview,
                            const char *columns, struct error *error)
{
	if (!read_option(layout, columns, error))
		return false;
	if (layout->field_count == 1) {
		layout->delimiter = 0;
		return true;
	}
	layout->field_count = MAX_FIELDS;
	if (!layout->header_line && !preview->first_is_numeric && preview->numeric_rows)
		layout->header_line = preview->first_line; // with names of its own
	return true;
}

// "order 17" may be a key, or a key and its size.
static bool check_lone_keys(struct rows *rows, struct error *error)
{
	for (const char *delimiter = "| "; *delimiter; delimiter++) {
		const struct preview preview = preview_with(rows, *delimiter);

		if (2 * preview.numeric_rows > preview.rows)
			return fail(
				error,
				"line %" PRIu64
				": columns seem to be separated by \"%c\"; use commas, semicolons "
				"or tabs, or give --columns key if each line is one key",
				preview.first_line, *delimiter);
	}
	return true;
}

bool trace_layout_find(struct trace_layout *layout, struct rows *rows, const char *columns,
                       struct error *error)
{
	const struct preview preview = best_preview(rows);

	*layout = (struct trace_layout){
		.delimiter = preview.delimiter,
		.columns = {NO_COLUMN, NO_COLUMN, NO_COLUMN},
		.header_line = preview.header_line,
	};
	if (columns)
		return lay_out_as_told(layout, &preview, columns, error);
	if (layout->header_line)
		return read_header(layout, rows, error);
	if (!score(&preview)) {
		layout->columns[MEASURE_KEYS] = 0;
		layout->field_count = 1;
		return check_lone_keys(rows, error);
	}
	if (preview.first_fields == 1)
		return fail(error,
		            "line %" PRIu64 ": one field, where later rows have more. If it is a "
		            "title, remove it or put the header key,bytes,requests below it",
		            preview.first_line);
	for (unsigned place = 0; place < MEASURE_COUNT; place++)
		layout->columns[place] = place;
	layout->field_count = MEASURE_COUNT;
	return true;
}

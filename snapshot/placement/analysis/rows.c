#include "snapshot/placement/analysis/rows.h"

#include <errno.h>
#include <unistd.h>

#include "snapshot/file.h"

// Leaves at least MAX_ROW_BYTES in the buffer unless the file ends, so that a row is never cut.
static bool refill(struct rows *rows, struct error *error)
{
	const size_t capacity = sizeof(rows->buffer) - 1;

	rows->end -= rows->start;
	memmove(rows->buffer, rows->buffer + rows->start, rows->end);
	rows->start = 0;
	while (!rows->at_end && rows->end < capacity) {
		const ssize_t got = read(rows->fd, rows->buffer + rows->end, capacity - rows->end);

		if (got < 0 && errno == EINTR)
			continue;
		if (got < 0)
			return fail(error, "%m");
		rows->end += got;
		rows->bytes_read += got;
		rows->at_end = !got;
	}
	rows->buffer[rows->end] = 0;
	return true;
}

bool rows_open(struct rows *rows, int fd, struct error *error)
{
	rows->fd = fd;
	rows->bytes_read = rows->start = rows->end = 0;
	rows->at_end = false;
	csv_init(&rows->parser, CSV_STRICT | CSV_STRICT_FINI);
	return refill(rows, error);
}

void rows_close(struct rows *rows)
{
	csv_free(&rows->parser);
}

void rows_restart(struct rows *rows, char delimiter, bool preview)
{
	rows->start = byte_order_mark_size(rows->buffer, rows->end);
	rows->line = 1;
	rows->previewing = preview;
	memcpy(rows->stops, (char[]){'\n', '\r', delimiter, 0}, sizeof(rows->stops));
	csv_free(&rows->parser);
	csv_init(&rows->parser, CSV_STRICT | CSV_STRICT_FINI);
	csv_set_delim(&rows->parser, delimiter);
}

// Past MAX_FIELDS a field is only counted.
static void add_field(struct row *row, unsigned place, const char *text, size_t size)
{
	if (place < MAX_FIELDS)
		row->fields[place] = (struct field){text, size};
	row->lone = !place;
	if (size)
		row->count = place + 1;
}

static bool is_blank(char c)
{
	return c == ' ' || c == '\t';
}

// Returns where the row stops, or NULL if it has a quoted field.
static const char *split_plain(const struct rows *rows, const char *at, struct row *row)
{
	for (unsigned place = 0;; place++) {
		const char *stop = at + strcspn(at, rows->stops), *end = stop;

		while (at < end && is_blank(*at))
			at++;
		while (at < end && is_blank(end[-1]))
			end--;
		if (*at == '"')
			return NULL;
		add_field(row, place, at, end - at);
		if (!*stop || *stop != rows->stops[2])
			return stop;
		at = stop + 1;
	}
}

struct quoted {
	struct row *row;
	char *to;
	unsigned place;
	bool ended;
};

static void take_field(void *text, size_t size, void *context)
{
	struct quoted *quoted = context;

	add_field(quoted->row, quoted->place++, quoted->to, size);
	if (size)
		quoted->to = mempcpy(quoted->to, text, size);
}

static void take_end(int terminator, void *context)
{
	(void)terminator;
	((struct quoted *)context)->ended = true;
}

// Feeds libcsv a line at a time, as a quoted field may span several.
static const char *split_quoted(struct rows *rows, const char *at, struct row *row,
                                struct error *error)
{
	struct quoted quoted = {.row = row, .to = rows->unquoted};

	for (row->count = 0;; at++) {
		const size_t length = strcspn(at, "\n\r"), size = length + !!at[length];

		if (csv_parse(&rows->parser, at, size, take_field, take_end, &quoted) != size) {
			fail(error,
			     "a quote is out of place; inside a quoted field, write it twice");
			return NULL;
		}
		at += length;
		if (!*at && csv_fini(&rows->parser, take_field, take_end, &quoted)) {
			fail(error, "a quote opens here and is never closed");
			return NULL;
		}
		if (quoted.ended || !*at)
			return at;
		rows->line += *at == '\n' || at[1] != '\n';
	}
}

bool rows_next(struct rows *rows, struct row *row, struct error *error)
{
	for (row->count = 0; !row->count;) {
		row->line = rows->line;
		if (UNLIKELY(rows->end - rows->start <= MAX_ROW_BYTES + 1) && !rows->at_end) {
			if (rows->previewing)
				return true;
			if (!refill(rows, error))
				return false;
		}
		if (rows->start == rows->end)
			return true;
		const char *start = rows->buffer + rows->start;
		const char *stop = split_plain(rows, start, row);

		if (!stop && !(stop = split_quoted(rows, start, row, error)))
			return false;
		if (stop - start > MAX_ROW_BYTES)
			return fail(error, "longer than the limit of %d bytes", MAX_ROW_BYTES);
		if (!*stop && stop < rows->buffer + rows->end)
			return fail(error,
			            "holds a zero byte, so it is compressed, binary or UTF-16; "
			            "give it as plain UTF-8");
		if (row->count > MAX_FIELDS)
			return fail(error, "more fields than the limit of %d", MAX_FIELDS);
		rows->start = stop - rows->buffer + !!*stop + (*stop == '\r' && stop[1] == '\n');
		rows->line++;
	}
	return true;
}

#include "snapshot/config/key_lines.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "snapshot/config/text.h"
#include "snapshot/file.h"

// Input without a single LF that has a CR inside is one odd key, or many that end the old Mac way.
static bool check_line_ends(const struct key_lines *lines, struct error *error)
{
	const char *cr = lines->line ? NULL : memchr(lines->buffer, '\r', lines->end);

	return !cr || cr + 1 == lines->buffer + lines->end ||
	       fail(error, "%s: its lines end in CR alone; save it with LF or CRLF", lines->name);
}

static bool refill(struct key_lines *lines, struct error *error)
{
	lines->end -= lines->start;
	memmove(lines->buffer, lines->buffer + lines->start, lines->end);
	lines->start = 0;
	if (lines->end == sizeof(lines->buffer))
		return check_line_ends(lines, error) &&
		       fail(error, "%s:%" PRIu64 ": longer than the limit of %d bytes", lines->name,
		            lines->line + 1, MAX_KEY_LINE_BYTES);
	const ssize_t got =
		read(lines->fd, lines->buffer + lines->end, sizeof(lines->buffer) - lines->end);

	if (got < 0)
		return errno == EINTR || fail(error, "%s: %m", lines->name);
	lines->end += got;
	lines->at_end = !got;
	return true;
}

static bool line_to_key(const struct key_lines *lines, char *text, size_t length, struct key *key,
                        struct error *error)
{
	if (UNLIKELY(!lines->line)) {
		const size_t mark_size = byte_order_mark_size(text, length);

		if (length >= 2 && (load_u16(text) == 0xfeff || load_u16(text) == 0xfffe))
			return fail(error, "this is UTF-16; save it as UTF-8");
		text += mark_size;
		length -= mark_size;
	}
	length -= length && text[length - 1] == '\r';
	*key = (struct key){text, length};
	return !lines->hex || text_from_hex(text, length, &key->size, error);
}

bool key_lines_next(struct key_lines *lines, struct key *keys, size_t capacity, size_t *count,
                    struct error *error)
{
	for (*count = 0; *count < capacity;) {
		char *text = lines->buffer + lines->start;
		const size_t left = lines->end - lines->start;
		const char *newline = memchr(text, '\n', left);

		if (!newline && !(lines->at_end && left)) {
			if (*count || lines->at_end)
				break;
			if (!refill(lines, error))
				return false;
			continue;
		}
		if (!newline && !check_line_ends(lines, error))
			return false;
		const size_t length = newline ? (size_t)(newline - text) : left;

		// The keys before a bad line are given first; the next call meets it again.
		if (!line_to_key(lines, text, length, &keys[*count], error))
			return *count ||
			       fail_within(error, "%s:%" PRIu64, lines->name, lines->line + 1);
		*count += keys[*count].size || lines->hex;
		lines->start += length + !!newline;
		lines->line++;
	}
	return true;
}

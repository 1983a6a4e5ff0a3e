#include "snapshot/config/key_lines.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "snapshot/config/text.h"

static bool refill(struct key_lines *lines, struct error *error)
{
	lines->end -= lines->start;
	memmove(lines->buffer, lines->buffer + lines->start, lines->end);
	lines->start = 0;
	if (lines->end == sizeof(lines->buffer))
		return fail(error, "%s:%" PRIu64 ": longer than the limit of %d bytes", lines->name,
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
	if (UNLIKELY(!lines->line) && length >= 2 &&
	    (load_u16(text) == 0xfeff || load_u16(text) == 0xfffe))
		return fail(error, "this is UTF-16; save it as UTF-8");
	if (UNLIKELY(!lines->line) && length >= 3 && !memcmp(text, "\xef\xbb\xbf", 3)) {
		text += 3;
		length -= 3;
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

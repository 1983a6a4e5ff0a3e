#include "programs/ringside/output.h"

#include <math.h>

enum { MAX_COLUMNS = 16 };

static const char *bytes_text(char text[UNIT_TEXT_SIZE], double bytes)
{
	static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
	size_t i = 0;

	for (; bytes >= 1024 && i + 1 < COUNT_OF(units); i++)
		bytes /= 1024;
	snprintf(text, UNIT_TEXT_SIZE, i && bytes < 100 ? "%.3g %s" : "%.0f %s", bytes, units[i]);
	return text;
}

const char *unit_text(char text[UNIT_TEXT_SIZE], enum unit unit, double value)
{
	const double percent = 100 * value;

	if (unit == UNIT_BYTES)
		return bytes_text(text, value);
	if (unit == UNIT_FINE_SHARE && percent > 0 && percent < 10)
		snprintf(text, UNIT_TEXT_SIZE, "%#.3g%%", percent);
	else if (unit == UNIT_SHARE || unit == UNIT_FINE_SHARE)
		snprintf(text, UNIT_TEXT_SIZE, percent > 0 && percent < 1 ? "%#.2g%%" : "%.1f%%",
		         percent);
	else if (unit == UNIT_RATIO)
		snprintf(text, UNIT_TEXT_SIZE, "%.3fx", value);
	else if (unit == UNIT_TENTHS)
		snprintf(text, UNIT_TEXT_SIZE, "%.1f", value);
	else
		snprintf(text, UNIT_TEXT_SIZE, value == floor(value) ? "%.0f" : "%.6g", value);
	return text;
}

static const char *cell_text(char text[UNIT_TEXT_SIZE], const struct column *column,
                             const json_t *row, const char *missing)
{
	const json_t *value = json_at(row, column->path);

	if (json_is_string(value))
		return json_string_length(value) ? json_string_value(value) : missing;
	if (json_is_boolean(value))
		return json_is_true(value) ? "yes" : "no";
	return json_is_number(value) ? unit_text(text, column->unit, json_number_value(value))
	                             : missing;
}

static int character_count(const char *utf8)
{
	int count = 0;

	for (; *utf8; utf8++)
		count += (*utf8 & 0xc0) != 0x80;
	return count;
}

static void print_table(const struct column *columns, const json_t *rows, size_t count,
                        const char *missing)
{
	char buffer[UNIT_TEXT_SIZE];
	int widths[MAX_COLUMNS] = {0};

	for (size_t i = 0; columns[i].heading; i++) {
		for (size_t line = 0; line < count; line++)
			widths[i] = max_u64(
				widths[i],
				character_count(cell_text(buffer, &columns[i],
			                                  json_array_get(rows, line), missing)));
		if (widths[i] || *missing)
			widths[i] = max_u64(widths[i], strlen(columns[i].heading));
	}
	// Line 0 is the heading. Padding waits for the next text, so that no line ends in spaces.
	for (size_t line = 0; line <= count; line++) {
		for (int i = 0, padding = 0; columns[i].heading; i++) {
			if (!widths[i])
				continue;
			const char *text = line ? cell_text(buffer, &columns[i],
			                                    json_array_get(rows, line - 1), missing)
			                        : columns[i].heading;

			if (*text)
				printf("%*s%s", padding, "", text);
			padding = (*text ? 0 : padding) + widths[i] - character_count(text) + 2;
		}
		putchar('\n');
	}
}

void output_table(const struct column *columns, const json_t *rows)
{
	print_table(columns, rows, json_array_size(rows), "-");
}

void output_top(const struct column *columns, const json_t *rows, size_t limit)
{
	print_table(columns, rows, min_u64(limit, json_array_size(rows)), "");
}

void output_json(const json_t *result)
{
	json_dumpf(result, stdout, 0);
	putchar('\n');
}

bool output_close(FILE *file, const char *path, struct error *error)
{
	const bool failed = ferror(file);

	return !(fclose(file) || failed) || fail(error, "%s: %m", path);
}

bool output_result(json_t *result, bool as_json, void (*print_text)(const json_t *result),
                   struct error *error)
{
	if (!result)
		return fail_memory(error);
	(as_json ? output_json : print_text)(result);
	json_decref(result);
	return true;
}

static bool needs_escape(uint8_t c, char separator)
{
	return (c < ' ') | (c == 0x7f) | (c == '\\') | (c == (uint8_t)separator);
}

char *output_escaped(char *to, const void *text, size_t size, char separator)
{
	const uint8_t *end = (const uint8_t *)text + size;
	uint8_t any = 0;

	for (const uint8_t *c = text; c < end; c++) // without a branch, so that it is vectorised
		any |= needs_escape(*c, separator);
	if (LIKELY(!any))
		return size ? mempcpy(to, text, size) : to;
	for (const uint8_t *c = text; c < end; c++) {
		if (needs_escape(*c, separator))
			to = output_hex_bytes(stpcpy(to, "\\x"), c, 1);
		else
			*to++ = (char)*c;
	}
	return to;
}

char *output_json_string(char *to, const void *text, size_t size)
{
	uint8_t plain = 1;

	for (const uint8_t *c = text, *end = c + size; c < end; c++)
		plain &= (*c >= ' ') & (*c < 0x7f) & (*c != '"') & (*c != '\\');
	if (LIKELY(plain)) {
		*to++ = '"';
		return stpcpy(mempcpy(to, text, size), "\"");
	}
	json_t *string = json_stringn(text, size);

	to = string ? to + json_dumpb(string, to, ESCAPED_SIZE(size), JSON_ENCODE_ANY)
	            : stpcpy(to, "null");
	json_decref(string);
	return to;
}

char *output_hex(char *to, uint64_t value)
{
	value = __builtin_bswap64(value);
	return output_hex_bytes(to, &value, sizeof(value));
}

char *output_hex_bytes(char *to, const void *bytes, size_t size)
{
	for (const uint8_t *byte = bytes, *end = byte + size; byte < end; byte++) {
		*to++ = "0123456789abcdef"[*byte >> 4];
		*to++ = "0123456789abcdef"[*byte & 15];
	}
	return to;
}

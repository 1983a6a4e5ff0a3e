#include "programs/ringside/output.h"

#include <inttypes.h>

enum {
	MAX_COLUMNS = 16
};

const char *share_text(char text[SHARE_TEXT_SIZE], double share)
{
	snprintf(text, SHARE_TEXT_SIZE, share > 0 && share < 0.01 ? "%.2g%%" : "%.1f%%",
	         100 * share);
	return text;
}

static const char *cell_text(char text[SHARE_TEXT_SIZE], const struct column *column,
                             const json_t *row)
{
	const json_t *value = json_object_get(row, column->key);

	if (json_is_string(value))
		return json_string_length(value) ? json_string_value(value) : "-";
	if (json_is_boolean(value))
		return json_is_true(value) ? "yes" : "no";
	if (!json_is_number(value))
		return "-";
	if (column->is_share)
		return share_text(text, json_number_value(value));
	snprintf(text, SHARE_TEXT_SIZE, json_is_real(value) ? "%.6g" : "%.0f",
	         json_number_value(value));
	return text;
}

static int character_count(const char *utf8)
{
	int count = 0;

	for (; *utf8; utf8++)
		count += (*utf8 & 0xc0) != 0x80;
	return count;
}

void output_table(const struct column *columns, const json_t *rows)
{
	int widths[MAX_COLUMNS] = {0};

	// The first pass measures and the second prints. Line 0 is the heading.
	for (int printing = 0; printing < 2; printing++) {
		for (size_t line = 0; line <= json_array_size(rows); line++) {
			for (size_t i = 0; columns[i].heading; i++) {
				char buffer[SHARE_TEXT_SIZE];
				const char *text = line ? cell_text(buffer, &columns[i],
				                                    json_array_get(rows, line - 1))
				                        : columns[i].heading;
				const int width = character_count(text);

				if (!printing)
					widths[i] = width > widths[i] ? width : widths[i];
				else if (columns[i + 1].heading)
					printf("%s%*s", text, widths[i] - width + 2, "");
				else
					puts(text);
			}
		}
	}
}

bool output_result(json_t *result, bool as_json, void (*print_text)(const json_t *result),
                   struct error *error)
{
	if (!result)
		return fail_memory(error);
	if (as_json) {
		json_dumpf(result, stdout, 0);
		putchar('\n');
	} else {
		print_text(result);
	}
	json_decref(result);
	return true;
}

json_t *json_hex(uint64_t value)
{
	return json_sprintf("%016" PRIx64, value);
}

json_t *json_utc(uint64_t ms_since_1970)
{
	const time_t seconds = (time_t)(ms_since_1970 / 1000);
	char text[40] = "";
	struct tm time;

	if (gmtime_r(&seconds, &time))
		strftime(text, sizeof(text), "%FT%TZ", &time);
	return json_string(text);
}

char *output_escaped(char *to, const void *text, size_t size, char separator)
{
	for (const uint8_t *c = text, *end = c + size; c < end; c++) {
		if (LIKELY(*c >= ' ' && *c != 0x7f && *c != '\\' && *c != (uint8_t)separator))
			*to++ = (char)*c;
		else
			to = output_hex_bytes(stpcpy(to, "\\x"), c, 1);
	}
	return to;
}

char *output_json_string(char *to, const void *text, size_t size)
{
	bool plain = true;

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

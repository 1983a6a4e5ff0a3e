// A command builds its result once, as JSON. This layer prints that, or a table made from it.
#pragma once

#include <jansson.h>

#include "engine/error.h"

struct column {
	const char *heading; // NULL ends the list
	const char *key;
	bool is_share; // a fraction, shown as a percentage
};

// One row for each object of the array. A missing or null value is shown as "-".
void output_table(const struct column *columns, const json_t *rows);

// Prints the result as JSON or through `print_text`, and frees it. NULL means that memory ran out.
bool output_result(json_t *result, bool as_json, void (*print_text)(const json_t *result),
                   struct error *error);

// JSON numbers cannot hold 64 bits.
json_t *json_hex(uint64_t value);
json_t *json_utc(uint64_t ms_since_1970);

// With enough digits that a share above zero never reads as none. Returns `text`.
enum {
	SHARE_TEXT_SIZE = 24
};
const char *share_text(char text[SHARE_TEXT_SIZE], double share);

// The rest serves commands that stream millions of lines. Each appends to `to` and returns the end.
#define ESCAPED_SIZE(size) (6 * (size_t)(size) + 2)

// Control characters, backslashes and `separator` become \xNN, so that a line keeps its fields.
char *output_escaped(char *to, const void *text, size_t size, char separator);

// Appends null if the text is not UTF-8.
char *output_json_string(char *to, const void *text, size_t size);

char *output_hex(char *to, uint64_t value);
char *output_hex_bytes(char *to, const void *bytes, size_t size);

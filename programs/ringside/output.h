// A command builds its result once, as JSON. This layer prints that, or a table made from it.
#pragma once

#include "control/json.h"
#include "engine/error.h"

// How a number is shown.
enum unit {
	UNIT_PLAIN,
	UNIT_SHARE,      // a fraction, as a percentage
	UNIT_FINE_SHARE, // the same to three digits, where neighbours differ by little
	UNIT_RATIO,
	UNIT_BYTES,
	UNIT_TENTHS,
};

struct column {
	const char *heading; // NULL ends the list
	const char *path;    // see json_at()
	enum unit unit;
};

// One row for each object of the array. A missing or null value is shown as "-".
void output_table(const struct column *columns, const json_t *rows);

// The same for the first rows only. Missing values are left blank, and blank columns left out.
void output_top(const struct column *columns, const json_t *rows, size_t limit);

void output_json(const json_t *result);

// Prints the result as JSON or through `print_text`, and frees it. NULL means that memory ran out.
bool output_result(json_t *result, bool as_json, void (*print_text)(const json_t *result),
                   struct error *error);

// The value at a path of keys such as "least.copies_moved", or NULL; as a number, or 0; as a
// string, or "".
json_t *json_at(const json_t *object, const char *path);
double json_number_at(const json_t *object, const char *path);
const char *json_text_at(const json_t *object, const char *path);

// A new array of the same rows, by falling number at the path. Equal ones keep their order.
json_t *json_sorted(const json_t *rows, const char *path);

// Rounded, and an integer if it fits one.
json_t *json_whole(double value);

json_t *json_utc(uint64_t ms_since_1970);

// Returns `text`. A share above zero never reads as none.
enum { UNIT_TEXT_SIZE = 32 };
const char *unit_text(char text[UNIT_TEXT_SIZE], enum unit unit, double value);

// For printf(): the text lasts to the end of the block.
#define AS(unit, value) unit_text((char[UNIT_TEXT_SIZE]){0}, UNIT_##unit, value)

// Closes a file that was written, and reports any failure since it was opened.
bool output_close(FILE *file, const char *path, struct error *error);

// The rest serves commands that stream millions of lines. Each appends to `to` and returns the end.
#define ESCAPED_SIZE(size) (6 * (size_t)(size) + 2)

// Control characters, backslashes and `separator` become \xNN, so that a line keeps its fields.
char *output_escaped(char *to, const void *text, size_t size, char separator);

// Appends null if the text is not UTF-8.
char *output_json_string(char *to, const void *text, size_t size);

char *output_hex(char *to, uint64_t value);
char *output_hex_bytes(char *to, const void *bytes, size_t size);

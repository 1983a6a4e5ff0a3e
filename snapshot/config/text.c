#include "snapshot/config/text.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

static const struct {
	const char *name;
	uint32_t ms;
} units[] = {{"d", 86400000}, {"h", 3600000}, {"m", 60000}, {"s", 1000}, {"ms", 1}};

bool text_to_integer(const char *text, uint64_t min, uint64_t max, uint64_t *value,
                     struct error *error)
{
	const char *digits = text + (*text == '-');
	char *end;

	errno = 0;
	*value = strtoull(digits, &end, strncasecmp(digits, "0x", 2) ? 10 : 16);
	if (!isdigit((unsigned char)*digits) || *end)
		return fail(error, "\"%.40s\" is not a whole number", text);
	if (errno || digits != text || *value < min || *value > max)
		return fail(error, "\"%.40s\" is outside the limits of %" PRIu64 " to %" PRIu64,
		            text, min, max);
	return true;
}

bool text_to_u32(const char *text, uint32_t min, uint32_t max, uint32_t *field, struct error *error)
{
	uint64_t value;
	const bool ok = text_to_integer(text, min, max, &value, error);

	*field = (uint32_t)value;
	return ok;
}

bool text_to_u16(const char *text, uint16_t min, uint16_t max, uint16_t *field, struct error *error)
{
	uint64_t value;
	const bool ok = text_to_integer(text, min, max, &value, error);

	*field = (uint16_t)value;
	return ok;
}

// Returns where the number ends, or NULL. strtod() alone would take "nan" and "0x1p3".
static const char *read_real(const char *text, double *value)
{
	char *end;

	errno = 0;
	*value = strtod(text, &end) + 0.0; // never minus zero
	return errno || end == text || end > text + strspn(text, "+-.0123456789eE") ? NULL : end;
}

bool text_to_real(const char *text, double *value, struct error *error)
{
	const char *end = read_real(text, value);

	return (end && !*end) || fail(error, "\"%.40s\" is not a number", text);
}

bool text_to_duration(const char *text, uint32_t *ms, struct error *error)
{
	double value;
	const char *unit = read_real(text, &value);

	for (size_t i = 0; unit && i < COUNT_OF(units); i++) {
		if (strcasecmp(unit + strspn(unit, " "), units[i].name) != 0)
			continue;
		if (value < 0 || value * units[i].ms > 30.0 * units[0].ms)
			return fail(error, "\"%.40s\" is outside the limits of 0s to 30d", text);
		*ms = (uint32_t)round(value * units[i].ms);
		return true;
	}
	return fail(error, "\"%.40s\" is not a duration such as 500ms, 10s or 15m", text);
}

bool text_to_choice(const char *text, const char *const *choices, unsigned *index,
                    struct error *error)
{
	char list[512] = "";

	for (*index = 0; choices[*index]; ++*index)
		if (!strcasecmp(text, choices[*index]))
			return true;
	for (size_t i = 0, at = 0; choices[i] && at < sizeof(list); i++)
		at += snprintf(list + at, sizeof(list) - at, "%s%s", i ? ", " : "", choices[i]);
	return fail(error, "\"%.40s\" is not one of: %s", text, list);
}

static unsigned hex_digit(char c)
{
	return (c & 15) + (c > '9' ? 9 : 0);
}

bool text_from_hex(char *text, size_t length, size_t *size, struct error *error)
{
	size_t digits = 0;

	while (digits < length && isxdigit((unsigned char)text[digits]))
		digits++;
	if (digits < length || length % 2)
		return fail(error, "\"%.*s\" is not an even number of hex digits",
		            (int)min_u64(length, 40), text);
	*size = length / 2;
	for (size_t i = 0; i < *size; i++)
		text[i] = (char)(hex_digit(text[2 * i]) << 4 | hex_digit(text[2 * i + 1]));
	return true;
}

const char *text_of_real(char text[NUMBER_TEXT_SIZE], double value)
{
	static const char *const formats[] = {"%.15g", "%.16g", "%.17g"};

	for (size_t i = 0; i < COUNT_OF(formats); i++) {
		strfromd(text, NUMBER_TEXT_SIZE, formats[i], value);
		if (strtod(text, NULL) == value)
			break;
	}
	return text;
}

const char *text_of_duration(char text[NUMBER_TEXT_SIZE], uint32_t ms)
{
	size_t i = 0;

	while (i + 1 < COUNT_OF(units) && ms % units[i].ms)
		i++;
	snprintf(text, NUMBER_TEXT_SIZE, "%u%s", ms / units[i].ms, ms ? units[i].name : "s");
	return text;
}

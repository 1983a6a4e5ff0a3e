// A failure on its way to the person who can fix it. Functions that take one return false or NULL
// once they have filled it in.
#pragma once

#include "engine/base.h"

enum error_kind {
	ERROR_FAILED = 1, // these three are the programs' exit statuses
	ERROR_USAGE = 2,
	ERROR_REFUSED = 3, // possible, but not safe
	ERROR_NOT_FOUND,
	ERROR_TIMED_OUT,
	ERROR_CONFLICT, // a compare-and-swap that certainly changed nothing
};

struct error {
	enum error_kind kind;
	char text[1024];
};

// Control characters in the text become '?', so that quoted input cannot forge a log line.
PRINTF_LIKE(3)
void error_format(struct error *error, enum error_kind kind, const char *format, ...);

// Puts "<context>: " before the text.
PRINTF_LIKE(2) void error_prefix(struct error *error, const char *format, ...);

// Each is false, for `return fail(...)`. As macros they let the analyser see that too.
#define fail_as(error, kind, ...) (error_format(error, kind, __VA_ARGS__), error_false())
#define fail(error, ...) fail_as(error, ERROR_FAILED, __VA_ARGS__)
#define fail_memory(error) fail(error, "out of memory")
#define fail_within(error, ...) (error_prefix(error, __VA_ARGS__), error_false())

static inline bool error_false(void)
{
	return false;
}

static inline int error_exit_status(const struct error *error)
{
	if (error->kind == ERROR_NOT_FOUND || error->kind == ERROR_TIMED_OUT)
		return ERROR_FAILED;
	return error->kind == ERROR_CONFLICT ? ERROR_REFUSED : (int)error->kind;
}

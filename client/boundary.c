#include "client/boundary.h"

#include <stdio.h>

enum ringside_status error_publish(const struct error *error, struct ringside_error *out)
{
	static const enum ringside_status statuses[] = {
		[ERROR_FAILED] = RINGSIDE_FAILED,    [ERROR_USAGE] = RINGSIDE_INVALID,
		[ERROR_REFUSED] = RINGSIDE_REFUSED,  [ERROR_NOT_FOUND] = RINGSIDE_NOT_FOUND,
		[ERROR_CONFLICT] = RINGSIDE_REFUSED, [ERROR_TIMED_OUT] = RINGSIDE_TIMED_OUT,
	};

	if (out) {
		out->status = statuses[error->kind];
		snprintf(out->message, sizeof(out->message), "%.*s", (int)sizeof(out->message) - 1,
		         error->text);
	}
	return statuses[error->kind];
}

bool options_copy(void *copy, size_t size, const void *options, struct error *error)
{
	memset(copy, 0, size);
	if (!options)
		return true;
	const size_t given = *(const size_t *)options;

	if (given < sizeof(size_t))
		return fail_as(error, ERROR_USAGE, "set the `size` field to the sizeof its struct");
	for (size_t i = size; i < given; i++)
		if (((const uint8_t *)options)[i])
			return fail_as(error, ERROR_USAGE, "an option needs a later libringside");
	memcpy(copy, options, min_u64(size, given));
	return true;
}

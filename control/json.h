#pragma once

#include <inttypes.h>
#include <jansson.h>

// A hash, checksum or lineage. jansson's integers are signed, and many readers round them.
static inline json_t *json_hex(uint64_t value)
{
	return json_sprintf("%016" PRIx64, value);
}

#pragma once

#include <stdlib.h>

// Makes room for one more item in an array that only ever grows this way: it doubles whenever its
// count is a power of two. NULL without memory, which leaves the array as it was.
static inline void *array_make_room(void *items, size_t count, size_t item_size)
{
	return count & (count - 1) ? items : reallocarray(items, count ? 2 * count : 1, item_size);
}

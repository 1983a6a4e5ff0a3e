// A row taken apart, for the code that puts served rows together and reasons about them.
#pragma once

#include "snapshot/snapshot.h"

struct owners {
	unsigned count, flags;
	uint16_t numbers[MAX_ROW_WIDTH];
	uint8_t marks[MAX_ROW_WIDTH];
};

static inline void owners_add(struct owners *owners, uint16_t number, unsigned mark)
{
	owners->numbers[owners->count] = number;
	owners->marks[owners->count++] = (uint8_t)mark;
}

static inline void owners_read(struct owners *owners, const uint8_t *row, unsigned width)
{
	owners->count = 0;
	owners->flags = row_flags(row);
	for (unsigned i = 0; i < width && row_mark(row, i); i++)
		owners_add(owners, row_node(row, width, i), row_mark(row, i));
}

static inline bool owners_have(const struct owners *owners, uint16_t number)
{
	for (unsigned i = 0; i < owners->count; i++)
		if (owners->numbers[i] == number)
			return true;
	return false;
}

// The first owner that is read and up, on which writers run their commands, or NO_NODE.
static inline uint16_t owners_source(const struct owners *owners)
{
	for (unsigned i = 0; i < owners->count; i++)
		if (role_is_read(owners->marks[i]))
			return owners->numbers[i];
	return NO_NODE;
}

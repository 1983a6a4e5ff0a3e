// For rows that come from outside, in a snapshot or a reply.
#pragma once

#include "engine/row.h"

// Whether its owners have known roles, come first, and are each listed once, so that one machine
// cannot pass for two copies. The rest must be zero, padding too, as rows are joined whole. The
// caller checks that the nodes exist.
static inline bool row_is_well_formed(const uint8_t *row, unsigned width)
{
	const unsigned count = row_owner_count(row, width);

	for (unsigned i = 0; i < count; i++) {
		const unsigned role = row_mark(row, i) & MARK_ROLE;

		if (role == ROLE_NONE || role >= ROLE_COUNT)
			return false;
		for (unsigned j = 0; j < i; j++)
			if (row_node(row, width, j) == row_node(row, width, i))
				return false;
	}
	for (unsigned i = count; i < 2 * ROW_MARKS_SIZE(width) - 1; i++)
		if (row_mark(row, i) || (i < width && row_node(row, width, i)))
			return false;
	return true;
}

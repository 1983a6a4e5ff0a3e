// What table.c needs of search.c.
#pragma once

#include "engine/table.h"

static inline int16_t tree_suffix(uint64_t shifted_hash)
{
	return (int16_t)(shifted_hash ^ 0x8000);
}

// Sets the table's find functions.
void search_select(struct table *table, enum table_search search);

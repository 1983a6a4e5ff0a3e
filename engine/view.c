#include "engine/view.h"

void view_find_in_both(const struct view *view, const void *key, size_t size, uint8_t *row)
{
	const struct table *const tables[] = {&view->table, &view->second};
	const struct hasher *const hashers[] = {&view->hasher, &view->second_hasher};
	unsigned count = 0;

	memset(row, 0, view->row_size);
	for (int side = 0; side < 2; side++) {
		const uint8_t *found =
			table_find(tables[side], hasher_hash(hashers[side], key, size));
		const unsigned width = tables[side]->width, listed = count;

		if (!side)
			row_set_flags(row, row_flags(found));
		for (unsigned i = 0; i < width && row_mark(found, i); i++) {
			const uint16_t node = row_node(found, width, i);
			unsigned place = 0;

			while (place < listed && row_node(row, view->width, place) != node)
				place++;
			if (place < listed)
				continue;
			row_set_mark(row, count, row_mark(found, i));
			row_set_node(row, view->width, count++, node);
		}
	}
}

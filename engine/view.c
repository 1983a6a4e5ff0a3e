#include "engine/view.h"

enum { AT_ONCE = 64 };

// Appends to a row of `width` the owners of `found` that it does not have yet.
ALWAYS_INLINE unsigned add_owners(uint8_t *restrict row, unsigned width, unsigned listed,
                                  const uint8_t *restrict found, unsigned found_width)
{
	unsigned count = listed;

	for (unsigned i = 0; i < found_width && row_mark(found, i); i++) {
		const uint16_t node = row_node(found, found_width, i);
		unsigned place = 0;

		while (place < listed && row_node(row, width, place) != node)
			place++;
		if (place < listed)
			continue;
		row_set_mark(row, count, row_mark(found, i));
		row_set_node(row, width, count++, node);
	}
	return count;
}

void view_find_in_both(const struct view *view, const struct key *keys, size_t count, uint8_t *rows)
{
	const struct table first = view->table, second = view->second;
	const size_t row_size = view->row_size, width = view->width;
	uint64_t hashes[AT_ONCE];
	uint8_t firsts[AT_ONCE * MAX_ROW_SIZE], seconds[AT_ONCE * MAX_ROW_SIZE];

	memset(rows, 0, count * row_size);
	for (size_t start = 0; start < count; start += AT_ONCE) {
		const size_t part = min_u64(AT_ONCE, count - start);

		hasher_hash_batch(&view->hasher, keys + start, part, hashes);
		table_find_batch(&first, hashes, part, firsts);
		hasher_hash_batch(&view->second_hasher, keys + start, part, hashes);
		table_find_batch(&second, hashes, part, seconds);
		for (size_t i = 0; i < part; i++, rows += row_size) {
			const uint8_t *found = firsts + i * first.row_size;

			row_set_flags(rows, row_flags(found));
			add_owners(rows, width, add_owners(rows, width, 0, found, first.width),
			           seconds + i * second.row_size, second.width);
		}
	}
}

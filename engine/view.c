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

// Then the two rows join end to end, as they nearly always do.
ALWAYS_INLINE bool are_full_and_apart(const uint8_t *first, unsigned first_width,
                                      const uint8_t *second, unsigned second_width)
{
	bool shares = false;

	for (unsigned i = 0; i < first_width; i++)
		for (unsigned j = 0; j < second_width; j++)
			shares |= row_node(first, first_width, i) ==
			          row_node(second, second_width, j);
	return !shares && row_mark(first, first_width - 1);
}

ALWAYS_INLINE void join_rows(uint8_t *rows, const uint8_t *firsts, unsigned first_width,
                             const uint8_t *seconds, unsigned second_width, size_t count)
{
	const unsigned width = first_width + second_width;

	memset(rows, 0, count * ROW_SIZE(width));
	for (size_t i = 0; i < count; i++, rows += ROW_SIZE(width)) {
		const uint8_t *first = firsts + i * ROW_SIZE(first_width);
		const uint8_t *second = seconds + i * ROW_SIZE(second_width);

		if (first_width < 4 && second_width < 4 &&
		    are_full_and_apart(first, first_width, second, second_width)) {
			const uint32_t marks =
				load_u16(first) | load_u16(second) >> 4 << 4 * (1 + first_width);

			memcpy(rows, &marks, ROW_MARKS_SIZE(width));
			memcpy(mempcpy(rows + ROW_MARKS_SIZE(width), first + 2, 2 * first_width),
			       second + 2, 2 * second_width);
			continue;
		}
		row_set_flags(rows, row_flags(first));
		add_owners(rows, width, add_owners(rows, width, 0, first, first_width), second,
		           second_width);
	}
}

void view_find_in_both(const struct view *view, const struct key *keys, const uint64_t *hashes,
                       size_t count, uint8_t *rows)
{
	const struct table *first = &view->table, *second = &view->second;
	uint64_t second_hashes[AT_ONCE];
	uint8_t firsts[AT_ONCE * MAX_ROW_SIZE], seconds[AT_ONCE * MAX_ROW_SIZE];

	for (size_t start = 0; start < count; start += AT_ONCE) {
		const size_t part = min_u64(AT_ONCE, count - start);
		uint8_t *to = rows + start * view->row_size;

		table_find_batch(first, hashes + start, part, firsts);
		hasher_hash_batch(&view->second_hasher, keys + start, part, second_hashes);
		table_find_batch(second, second_hashes, part, seconds);
		if (first->width == 3 && second->width == 3) // the commonest, unrolled
			join_rows(to, firsts, 3, seconds, 3, part);
		else
			join_rows(to, firsts, first->width, seconds, second->width, part);
	}
}

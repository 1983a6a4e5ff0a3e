// A radix sort: stable, and linear however the tokens cluster.
#include <stdlib.h>

#include "snapshot/placement/strategy.h"

enum {
	DIGIT_BITS = 11,
	DIGITS = 1 << DIGIT_BITS,
};

static void sort_by_digit(const uint64_t *tokens, const uint16_t *nodes, size_t count,
                          unsigned shift, uint64_t *sorted_tokens, uint16_t *sorted_nodes)
{
	uint32_t next[DIGITS + 1] = {0};

	for (size_t i = 0; i < count; i++)
		next[(tokens[i] >> shift) % DIGITS + 1]++;
	for (size_t digit = 1; digit < DIGITS; digit++)
		next[digit] += next[digit - 1];
	for (size_t i = 0; i < count; i++) {
		const uint32_t place = next[(tokens[i] >> shift) % DIGITS]++;

		sorted_tokens[place] = tokens[i];
		sorted_nodes[place] = nodes[i];
	}
}

bool tokens_sort(uint64_t *tokens, uint16_t *nodes, size_t count, struct error *error)
{
	uint64_t *spare_tokens = calloc(count + 1, sizeof(*tokens) + sizeof(*nodes));

	if (!spare_tokens)
		return fail_memory(error);
	uint16_t *spare_nodes = (uint16_t *)(spare_tokens + count);

	for (unsigned shift = 0; shift < 64; shift += 2 * DIGIT_BITS) {
		sort_by_digit(tokens, nodes, count, shift, spare_tokens, spare_nodes);
		sort_by_digit(spare_tokens, spare_nodes, count, shift + DIGIT_BITS, tokens, nodes);
	}
	free(spare_tokens);
	return true;
}

// What a strategy is given, and the pieces that strategies share.
#pragma once

#include "snapshot/snapshot.h"

struct placing {
	const struct cluster *cluster;
	const struct snapshot *previous; // or NULL
	const uint16_t *zones;           // of each node, by index
	uint32_t zone_count;
};

// Fills in the ranges, whose rows name nodes by their index in the cluster. The caller frees them,
// on failure too.
typedef bool strategy_fn(const struct placing *placing, struct ranges *ranges, struct error *error);

strategy_fn ring_place;

// Writes a zeroed row: the first owner as primary, the others as replicas, and the flags.
void placing_write_row(const struct placing *placing, uint8_t *row, unsigned width,
                       const uint16_t *owners, unsigned count);

// Sorts tokens, and their nodes with them. Equal tokens keep their order.
bool tokens_sort(uint64_t *tokens, uint16_t *nodes, size_t count, struct error *error);

// What a strategy is given, and the pieces that strategies share.
#pragma once

#include "snapshot/placement/diversity.h"
#include "snapshot/snapshot.h"

struct placing {
	const struct cluster *cluster;     // its nodes' numbers are their indexes
	const struct snapshot *assignment; // or NULL
	const struct snapshot *previous;   // or NULL
	struct diversity diversity;        // at least one node has weight
};

// Fills in the ranges, whose rows name nodes by their index in the cluster. The caller frees them,
// on failure too.
typedef bool strategy_fn(const struct placing *placing, struct ranges *ranges, struct error *error);

strategy_fn ring_place, balanced_place, rendezvous_place, jump_place, maglev_place, ketama_place,
	cassandra_place, redis_place;

// The table that `balanced` starts from, or NULL.
const struct snapshot *balanced_start(const struct placing *placing);

// Writes every row by the rule of `ring`, given each token's node.
bool ring_write_rows(const struct placing *placing, struct ranges *ranges, const uint16_t *nodes,
                     struct error *error);

// One token for each partition, with zeroed rows.
bool placing_allocate_partitions(const struct placing *placing, struct ranges *ranges,
                                 struct error *error);

// Writes a zeroed row: the first owner as primary, the others as replicas, and the flags.
void placing_write_row(const struct placing *placing, uint8_t *row, unsigned width,
                       const uint16_t *owners, unsigned count);

// Sorts tokens, and their nodes with them. Equal tokens keep their order.
bool tokens_sort(uint64_t *tokens, uint16_t *nodes, size_t count, struct error *error);

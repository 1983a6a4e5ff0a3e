// From a partition's order of preference among nodes to its row, by the rule that `ring` has: the
// first node of every zone, then the second of every zone, and so on.
#pragma once

#include "snapshot/placement/strategy.h"

struct ranking {
	const struct diversity *diversity;
	uint64_t *keys; // by index in diversity.members
	double *weights;
	unsigned due; // the places in a row that particular zones must have
};

// Free it after a failure too.
bool ranking_init(struct ranking *ranking, const struct diversity *diversity, struct error *error);
void ranking_free(struct ranking *ranking);

// Gives the row of an order that starts with these nodes, or false if it depends on the rest.
bool ranking_row_of_front(const struct ranking *ranking, const uint16_t *front, unsigned count,
                          uint16_t *owners);

// The same where all other nodes follow in order of their rendezvous score for the key.
void ranking_row(const struct ranking *ranking, const uint16_t *front, unsigned count, uint64_t key,
                 uint16_t *owners);

// The yardstick, `hash % N`: a key's primary is that entry of a list of nodes, and its replicas are
// the entries after it. It knows neither weights nor zones, and leaves out nodes of weight 0.
//
// It gets the kindest order: nodes that stay keep theirs, and new ones go to the end.
#pragma once

#include "snapshot/placement/analysis/balance.h"

struct modulo {
	struct modulo_list {
		const struct node **nodes;
		uint32_t count, replicas;
	} before, after;
	double primaries_moved, copies_moved; // exact; as in struct diff
};

// The clusters must outlive it.
bool modulo_compare(struct modulo *modulo, const struct cluster *before,
                    const struct cluster *after, struct error *error);
void modulo_free(struct modulo *modulo);

// NULL if the list is empty.
static inline const struct node *modulo_primary(const struct modulo_list *list, uint64_t hash)
{
	return list->count ? list->nodes[hash % list->count] : NULL;
}

bool modulo_balance(struct balance *balance, const struct cluster *cluster, struct error *error);

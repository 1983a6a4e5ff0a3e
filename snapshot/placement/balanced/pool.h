// Nearly any node can take a copy, so the moves from a row are too many to list. A pool finds one
// at once instead: it keeps nodes sorted by class and zone, and steps over those removed.
#pragma once

#include "snapshot/placement/diversity.h"

struct span {
	uint32_t first, end;
};

struct pool {
	const struct diversity *diversity;
	uint32_t count;
	uint64_t *keys; // class, then 16 bits of zone
	uint16_t *nodes;
	uint32_t *skips;     // an entry's own index, or if it is removed a later one
	uint32_t *zone_ends; // the next entry with another key
	uint32_t *entry_of;  // by node index
};

// Free it after a failure too.
bool pool_init(struct pool *pool, const struct diversity *diversity);
void pool_free(struct pool *pool);

// To fill it: set `count` to 0, add nodes, and sort.
void pool_add(struct pool *pool, uint16_t node, uint64_t class);
bool pool_sort(struct pool *pool);

void pool_remove(struct pool *pool, uint16_t node);

struct span pool_class(const struct pool *pool, uint64_t class);
struct span pool_class_in_zone(const struct pool *pool, uint64_t class, uint16_t zone);
bool pool_is_empty(struct pool *pool, struct span span);

// A row that is to lose an owner in `zone`, and the nodes that are not to take its place.
struct vacancy {
	const uint16_t *owners;
	unsigned length;
	unsigned barred; // the owners, and those that follow them
	uint16_t zone;
};

static inline bool vacancy_admits_zone(const struct vacancy *vacancy,
                                       const struct diversity *diversity, uint16_t zone)
{
	return zone == vacancy->zone || diversity_count(diversity, vacancy->owners, vacancy->length,
	                                                zone) < diversity->zones[zone].most;
}

// A node of the span, at random, that the vacancy admits; or NO_NODE.
uint16_t pool_draw(struct pool *pool, struct span span, const struct vacancy *vacancy,
                   uint64_t *random);

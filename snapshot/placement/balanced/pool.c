#include "snapshot/placement/balanced/pool.h"

#include <stdlib.h>

#include "snapshot/placement/partitions.h"
#include "snapshot/placement/strategy.h"

bool pool_init(struct pool *pool, const struct diversity *diversity)
{
	const size_t size = diversity->cluster->node_count + 1;

	*pool = (struct pool){
		.diversity = diversity,
		.keys = calloc(size, sizeof(uint64_t)),
		.nodes = calloc(size, sizeof(uint16_t)),
		.skips = calloc(size, sizeof(uint32_t)),
		.zone_ends = calloc(size, sizeof(uint32_t)),
		.entry_of = calloc(size, sizeof(uint32_t)),
	};
	return pool->keys && pool->nodes && pool->skips && pool->zone_ends && pool->entry_of;
}

void pool_free(struct pool *pool)
{
	free(pool->keys);
	free(pool->nodes);
	free(pool->skips);
	free(pool->zone_ends);
	free(pool->entry_of);
}

void pool_add(struct pool *pool, uint16_t node, uint64_t class)
{
	pool->keys[pool->count] = class << 16 | pool->diversity->zone_of[node];
	pool->nodes[pool->count++] = node;
}

bool pool_sort(struct pool *pool)
{
	struct error error;

	if (!tokens_sort(pool->keys, pool->nodes, pool->count, &error))
		return false;
	pool->skips[pool->count] = pool->count;
	for (uint32_t i = pool->count; i-- > 0;) {
		const bool is_last = i + 1 == pool->count || pool->keys[i] != pool->keys[i + 1];

		pool->skips[i] = i;
		pool->zone_ends[i] = is_last ? i + 1 : pool->zone_ends[i + 1];
		pool->entry_of[pool->nodes[i]] = i;
	}
	return true;
}

void pool_remove(struct pool *pool, uint16_t node)
{
	const uint32_t entry = pool->entry_of[node];

	if (entry < pool->count && pool->nodes[entry] == node)
		pool->skips[entry] = entry + 1;
}

static uint32_t first_from(const struct pool *pool, uint64_t key)
{
	uint32_t low = 0, high = pool->count;

	while (low < high) {
		const uint32_t middle = (low + high) / 2;

		if (pool->keys[middle] < key)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct span pool_class(const struct pool *pool, uint64_t class)
{
	return (struct span){first_from(pool, class << 16), first_from(pool, (class + 1) << 16)};
}

struct span pool_class_in_zone(const struct pool *pool, uint64_t class, uint16_t zone)
{
	const uint64_t key = class << 16 | zone;

	return (struct span){first_from(pool, key), first_from(pool, key + 1)};
}

static uint32_t next_present(struct pool *pool, uint32_t entry)
{
	while (pool->skips[entry] != entry)
		entry = pool->skips[entry] = pool->skips[pool->skips[entry]];
	return entry;
}

bool pool_is_empty(struct pool *pool, struct span span)
{
	return next_present(pool, span.first) >= span.end;
}

static uint16_t first_admitted(struct pool *pool, uint32_t entry, uint32_t end,
                               const struct vacancy *vacancy)
{
	while ((entry = next_present(pool, entry)) < end) {
		if (!vacancy_admits_zone(vacancy, pool->diversity, (uint16_t)pool->keys[entry]))
			entry = pool->zone_ends[entry];
		else if (owners_include(vacancy->owners, vacancy->barred, pool->nodes[entry]))
			entry++;
		else
			return pool->nodes[entry];
	}
	return NO_NODE;
}

uint16_t pool_draw(struct pool *pool, struct span span, const struct vacancy *vacancy,
                   uint64_t *random)
{
	const uint32_t first = next_present(pool, span.first);

	if (first >= span.end)
		return NO_NODE;
	const uint32_t start = first + draw_below(random, span.end - first);
	const uint16_t node = first_admitted(pool, start, span.end, vacancy);

	return node != NO_NODE ? node : first_admitted(pool, first, start, vacancy);
}

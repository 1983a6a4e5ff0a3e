// `on_failure: skip`. Candidates are the first owners of other tokens, so weights count. On a ring
// of random tokens they are taken clockwise. Neighbouring partitions may follow a pattern, which
// would send all of a dead node's keys to one other, so there the tokens are drawn by hash.
#include <stdlib.h>

#include "control/transition/serving.h"

enum {
	MAX_CANDIDATES = 64 // for one place, which keeps the work linear however lopsided the ring
};

struct standins {
	const struct snapshot *snapshot;
	uint32_t *next_up; // by rank: the first at or after it whose first owner is up
	uint32_t up_count, up_zone_count;
	uint16_t up[MAX_NODES];
	uint16_t zones[UINT16_MAX + 1]; // by number; NO_NODE unless it is up and has weight
};

static bool list_nodes(struct standins *standins)
{
	const struct cluster *cluster = &standins->snapshot->cluster;
	uint32_t zone_count;
	uint16_t *zones = cluster_zone_indexes(cluster, &zone_count);
	bool *seen = calloc(zone_count + 1, sizeof(*seen));
	const bool ok = zones && seen;

	memset(standins->zones, 0xff, sizeof(standins->zones));
	for (uint32_t i = 0; ok && i < cluster->node_count; i++) {
		const struct node *node = &cluster->nodes[i];

		if (node->weight == 0 || snapshot_health(standins->snapshot, node->number))
			continue;
		standins->up[standins->up_count++] = node->number;
		standins->zones[node->number] = zones[i];
		standins->up_zone_count += !seen[zones[i]];
		seen[zones[i]] = true;
	}
	free(zones);
	free(seen);
	return ok;
}

// NO_NODE unless it is up.
static uint16_t first_owner(const struct standins *standins, uint32_t rank)
{
	const struct ranges *ranges = &standins->snapshot->ranges;
	const uint8_t *row = ranges_row(ranges, rank);
	const uint16_t number = row_node(row, ranges->width, 0);

	return row_mark(row, 0) && standins->zones[number] != NO_NODE ? number : NO_NODE;
}

struct standins *standins_open(const struct snapshot *snapshot)
{
	const uint32_t count = snapshot->ranges.count;
	struct standins *standins = calloc(1, sizeof(*standins));

	if (!standins)
		return NULL;
	standins->snapshot = snapshot;
	standins->next_up = calloc(count + 1, sizeof(uint32_t));
	if (!standins->next_up || !list_nodes(standins)) {
		standins_close(standins);
		return NULL;
	}
	for (uint32_t lap = 0, next = 0; lap < 2; lap++) {
		for (uint32_t rank = count; rank-- > 0;) {
			next = first_owner(standins, rank) == NO_NODE ? next : rank;
			standins->next_up[rank] = next;
		}
	}
	return standins;
}

void standins_close(struct standins *standins)
{
	if (standins)
		free(standins->next_up);
	free(standins);
}

static unsigned count_in_zone(const struct standins *standins, const struct owners *owners,
                              uint16_t number)
{
	unsigned count = 0;

	for (unsigned i = 0; i < owners->count; i++)
		count += standins->zones[owners->numbers[i]] == standins->zones[number];
	return count;
}

static uint32_t next_candidate(const struct standins *standins, uint64_t token, unsigned attempt,
                               uint32_t last)
{
	const struct snapshot *snapshot = standins->snapshot;

	if (!strategy_has_partitions(snapshot->cluster.strategy))
		return standins->next_up[(last + 1) % snapshot->ranges.count];
	const uint32_t drawn =
		XXH3_64bits_withSeed(&token, sizeof(token), attempt) % snapshot->ranges.count;

	// Drawing again is fair, but takes too long when nearly every node is down.
	return attempt < MAX_CANDIDATES / 2 ? drawn : standins->next_up[drawn];
}

// The first candidate from a zone with the fewest owners that are up.
static uint16_t choose(const struct standins *standins, uint32_t rank, const struct owners *owners,
                       unsigned up)
{
	const uint64_t token = standins->snapshot->ranges.tokens[rank];
	unsigned fewest = MAX_ROW_WIDTH;
	uint16_t best = NO_NODE;

	for (unsigned i = 0; i < MAX_CANDIDATES && fewest > up / standins->up_zone_count; i++) {
		rank = next_candidate(standins, token, i, rank);
		const uint16_t number = first_owner(standins, rank);

		if (number != NO_NODE && !owners_have(owners, number) &&
		    count_in_zone(standins, owners, number) < fewest) {
			best = number;
			fewest = count_in_zone(standins, owners, number);
		}
	}
	for (uint32_t i = 0; best == NO_NODE; i++)
		if (!owners_have(owners, standins->up[i]))
			best = standins->up[i];
	return best;
}

void standins_add(const struct standins *standins, uint32_t rank, struct owners *owners)
{
	const unsigned wanted = min_u64(owners->count, standins->up_count);
	unsigned up = 0;

	for (unsigned i = 0; i < owners->count; i++)
		up += !(owners->marks[i] & MARK_DOWN);
	for (; up < wanted; up++) {
		const uint16_t number = choose(standins, rank, owners, up);

		if (*standins->snapshot->cluster.nodes[0].zone &&
		    count_in_zone(standins, owners, number))
			owners->flags |= ROW_SHORT_OF_ZONES;
		owners_add(owners, number, ROLE_STANDIN);
	}
}

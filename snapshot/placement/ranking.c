#include "snapshot/placement/ranking.h"

#include <math.h>
#include <stdlib.h>

#include "snapshot/placement/partitions.h"

struct candidate {
	double score;   // the lowest is preferred
	unsigned round; // how many of its zone are preferred to it
	uint16_t node;
};

// The best few so far, in order.
struct shortlist {
	unsigned count, limit;
	struct candidate best[MAX_REPLICAS + 1];
};

static bool precedes(const struct candidate *a, const struct candidate *b)
{
	if (a->round != b->round)
		return a->round < b->round;
	return a->score != b->score ? a->score < b->score : a->node < b->node;
}

static void offer(struct shortlist *list, struct candidate candidate)
{
	unsigned place = list->count;

	for (; place && precedes(&candidate, &list->best[place - 1]); place--)
		list->best[place] = list->best[place - 1];
	list->best[place] = candidate;
	list->count += list->count < list->limit;
}

// -ln(1 - x), to nine digits. The C library's logarithm differs between machines in its last bit;
// these operations, in this order, do not.
static double exponential(double x)
{
	double rest = 1 - x, halvings = 0;

	while (rest <= 0.5) {
		rest *= 2;
		halvings++;
	}
	const double t = (1 - rest) / (1 + rest), square = t * t;
	double series = 0;

	for (int odd = 15; odd > 0; odd -= 2)
		series = series * square + 2.0 / odd;
	return halvings * M_LN2 + t * series;
}

bool ranking_init(struct ranking *ranking, const struct diversity *diversity, struct error *error)
{
	*ranking = (struct ranking){
		.diversity = diversity,
		.keys = calloc(diversity->member_count, sizeof(uint64_t)),
		.weights = calloc(diversity->member_count, sizeof(double)),
	};
	if (!ranking->keys || !ranking->weights)
		return fail_memory(error);
	for (uint32_t i = 0; i < diversity->member_count; i++) {
		ranking->keys[i] = node_key(diversity->cluster, diversity->members[i]);
		ranking->weights[i] = diversity->cluster->nodes[diversity->members[i]].weight;
	}
	for (uint32_t z = 0; z < diversity->zone_count; z++)
		ranking->due += diversity->zones[z].fewest;
	return true;
}

void ranking_free(struct ranking *ranking)
{
	free(ranking->keys);
	free(ranking->weights);
}

// Their scores are negative, below any that is drawn. True if no later node could enter the row.
static bool offer_front(const struct ranking *ranking, struct shortlist *row, const uint16_t *front,
                        unsigned count)
{
	const struct diversity *diversity = ranking->diversity;
	unsigned due = 0, open = 0;

	row->count = 0;
	row->limit = diversity->length;
	for (unsigned i = 0; i < count; i++) {
		const uint16_t z = diversity->zone_of[front[i]];
		const unsigned round = diversity_count(diversity, front, i, z);

		if (round >= diversity->zones[z].most)
			continue;
		offer(row, (struct candidate){(double)i - count, round, front[i]});
		++*(round < diversity->zones[z].fewest ? &due : &open);
		if (due == ranking->due && due + open >= row->limit)
			return true;
	}
	return false;
}

static void offer_zone(const struct ranking *ranking, struct shortlist *row, uint32_t z,
                       const uint16_t *front, unsigned count, uint64_t key)
{
	const struct diversity *diversity = ranking->diversity;
	const struct zone *zone = &diversity->zones[z];
	const unsigned first_round = diversity_count(diversity, front, count, z);
	const struct candidate *last = &row->best[row->limit - 1];
	struct shortlist list;

	if (first_round >= zone->most)
		return;
	list.count = 0;
	list.limit = zone->most - first_round;
	// A score is never below x / weight, so most nodes fail this without a logarithm.
	double bar =
		row->count == row->limit && last->round <= first_round ? last->score : INFINITY;

	for (uint32_t i = zone->first; bar >= 0 && i < zone->first + zone->size; i++) {
		const double x = (double)(int64_t)(mix(key ^ ranking->keys[i]) >> 11) * 0x1p-53;

		if (LIKELY(x * 0.999 > bar * ranking->weights[i]) ||
		    owners_include(front, count, diversity->members[i]))
			continue;
		offer(&list, (struct candidate){exponential(x) / ranking->weights[i], 0,
		                                diversity->members[i]});
		if (list.count == list.limit && list.best[list.limit - 1].score < bar)
			bar = list.best[list.limit - 1].score;
	}
	for (unsigned i = 0; i < list.count; i++) {
		list.best[i].round = first_round + i;
		offer(row, list.best[i]);
	}
}

static void list_owners(const struct shortlist *row, uint16_t *owners)
{
	for (unsigned i = 0; i < row->count; i++)
		owners[i] = row->best[i].node;
}

bool ranking_row_of_front(const struct ranking *ranking, const uint16_t *front, unsigned count,
                          uint16_t *owners)
{
	struct shortlist row;
	const bool is_whole = offer_front(ranking, &row, front, count);

	list_owners(&row, owners);
	return is_whole;
}

void ranking_row(const struct ranking *ranking, const uint16_t *front, unsigned count, uint64_t key,
                 uint16_t *owners)
{
	struct shortlist row;

	if (!offer_front(ranking, &row, front, count))
		for (uint32_t z = 0; z < ranking->diversity->zone_count; z++)
			offer_zone(ranking, &row, z, front, count, key);
	list_owners(&row, owners);
}

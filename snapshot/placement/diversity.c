#include "snapshot/placement/diversity.h"

#include <math.h>
#include <stdlib.h>

// Zones without weight lose their index, so that nothing has to step over them.
static void drop_empty_zones(struct diversity *diversity)
{
	const struct cluster *cluster = diversity->cluster;
	struct zone *zones = diversity->zones;
	uint32_t count = 0;

	for (uint32_t i = 0; i < cluster->node_count; i++)
		zones[diversity->zone_of[i]].size |= cluster->nodes[i].weight > 0;
	for (uint32_t z = 0; z < diversity->zone_count; z++) {
		zones[z].first = count;
		count += zones[z].size;
		zones[z].size = 0;
	}
	for (uint32_t i = 0; i < cluster->node_count; i++)
		diversity->zone_of[i] = (uint16_t)zones[diversity->zone_of[i]].first;
	diversity->zone_count = count;
}

static void group_members(struct diversity *diversity)
{
	const struct cluster *cluster = diversity->cluster;

	for (uint32_t i = 0; i < cluster->node_count; i++)
		diversity->zones[diversity->zone_of[i]].size += cluster->nodes[i].weight > 0;
	for (uint32_t z = 0; z < diversity->zone_count; z++) {
		diversity->zones[z].first = diversity->member_count;
		diversity->member_count += diversity->zones[z].size;
		diversity->zones[z].size = 0;
	}
	for (uint32_t i = 0; i < cluster->node_count; i++) {
		struct zone *zone = &diversity->zones[diversity->zone_of[i]];

		if (cluster->nodes[i].weight > 0)
			diversity->members[zone->first + zone->size++] = (uint16_t)i;
	}
}

// Deals places to the zones in rounds. Only in the last round may some go without.
static void bound_zones(struct diversity *diversity)
{
	struct zone *const end = diversity->zones + diversity->zone_count;
	uint32_t places = 0;

	while (places < diversity->length) {
		for (struct zone *zone = diversity->zones; zone < end; zone++) {
			zone->fewest = zone->most;
			places += zone->most < zone->size;
			zone->most += zone->most < zone->size;
		}
	}
	for (struct zone *zone = diversity->zones; places == diversity->length && zone < end;
	     zone++)
		zone->fewest = zone->most;
}

bool diversity_init(struct diversity *diversity, const struct cluster *cluster, struct error *error)
{
	*diversity = (struct diversity){.cluster = cluster};
	diversity->zone_of = cluster_zone_indexes(cluster, &diversity->zone_count);
	diversity->members = calloc(cluster->node_count + 1, sizeof(uint16_t));
	diversity->zones = calloc(diversity->zone_count + 1, sizeof(struct zone));
	if (!diversity->zone_of || !diversity->members || !diversity->zones)
		return fail_memory(error);
	drop_empty_zones(diversity);
	group_members(diversity);
	diversity->length = min_u64(cluster->replicas, diversity->member_count);
	bound_zones(diversity);
	return true;
}

void diversity_free(struct diversity *diversity)
{
	free(diversity->zone_of);
	free(diversity->members);
	free(diversity->zones);
}

static double clamp(double value, double low, double high)
{
	return value < low ? low : value > high ? high : value;
}

// A unit of weight gets 1 / `price` of all keys. Dividing cannot overflow where weights are tiny.
static double node_share(const struct diversity *diversity, uint16_t node, double price)
{
	return clamp(diversity->cluster->nodes[node].weight / price, 0, 1);
}

static double zone_share(const struct diversity *diversity, const struct zone *zone, double price)
{
	double sum = 0;

	for (uint32_t i = zone->first; i < zone->first + zone->size; i++)
		sum += node_share(diversity, diversity->members[i], price);
	return sum;
}

static double clamped_total(const struct diversity *diversity, double price)
{
	double sum = 0;

	for (uint32_t z = 0; z < diversity->zone_count; z++) {
		const struct zone *zone = &diversity->zones[z];

		sum += clamp(zone_share(diversity, zone, price), zone->fewest, zone->most);
	}
	return sum;
}

// The highest price at which a zone, or with NULL the cluster, holds `wanted`. Positive doubles are
// ordered as their bits are, so this finds it bit by bit.
static double find_price(const struct diversity *diversity, const struct zone *zone, double wanted)
{
	union {
		uint64_t bits;
		double price;
	} found = {0}, trial;

	for (uint64_t bit = UINT64_C(1) << 62; bit; bit /= 2) {
		trial.bits = found.bits | bit;
		if (isfinite(trial.price) &&
		    (zone ? zone_share(diversity, zone, trial.price)
		          : clamped_total(diversity, trial.price)) >= wanted)
			found = trial;
	}
	return found.price;
}

void diversity_share_copies(const struct diversity *diversity, double *copies)
{
	const double price = find_price(diversity, NULL, diversity->length);

	memset(copies, 0, diversity->cluster->node_count * sizeof(*copies));
	for (uint32_t z = 0; z < diversity->zone_count; z++) {
		const struct zone *zone = &diversity->zones[z];
		const double share = zone_share(diversity, zone, price);
		const double allowed = clamp(share, zone->fewest, zone->most);
		const double own = share == allowed ? price : find_price(diversity, zone, allowed);

		for (uint32_t i = zone->first; i < zone->first + zone->size; i++)
			copies[diversity->members[i]] =
				node_share(diversity, diversity->members[i], own);
	}
}

// Any owner may be the primary, and no clamp leaves a node fewer keys than this.
void diversity_share_primaries(const struct diversity *diversity, double *primaries)
{
	const struct cluster *cluster = diversity->cluster;
	double total = 0;

	for (uint32_t i = 0; i < cluster->node_count; i++)
		total += cluster->nodes[i].weight;
	for (uint32_t i = 0; i < cluster->node_count; i++)
		primaries[i] = total > 0 ? cluster->nodes[i].weight / total : 0;
}

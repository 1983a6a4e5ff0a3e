#include "snapshot/placement/shares.h"

#include <math.h>
#include <stdlib.h>

#include "snapshot/placement/balanced/layout.h"
#include "snapshot/placement/imported/imported.h"

bool shares_fair(const struct cluster *cluster, double *copies, double *primaries,
                 struct error *error)
{
	struct diversity diversity;
	const bool ok = diversity_init(&diversity, cluster, error);

	if (ok) {
		diversity_share_copies(&diversity, copies);
		diversity_share_primaries(&diversity, primaries);
	}
	diversity_free(&diversity);
	if (ok && cluster->strategy == STRATEGY_REDIS)
		redis_share_primaries(cluster, primaries);
	if (ok && cluster->strategy == STRATEGY_CASSANDRA)
		return cassandra_share_copies(cluster, copies, error);
	return ok;
}

// In units. Every primary that is lost or in excess must move, and every one that is lacking; and
// one move can serve both.
static uint64_t least_primaries(const struct layout *layout, const struct quota *quotas,
                                int64_t *led)
{
	uint64_t to_give = 0, to_take = 0;

	for (uint32_t piece = 0; piece < layout->count; piece++) {
		const uint16_t node = *layout_old_owners(layout, piece);

		if (node == NO_NODE)
			to_give += layout->pieces[piece].size;
		else
			led[node] += layout->pieces[piece].size;
	}
	for (uint32_t i = 0; i < layout->diversity->cluster->node_count; i++) {
		to_give += led[i] > quotas[i].ceiling ? led[i] - quotas[i].ceiling : 0;
		to_take += led[i] < quotas[i].floor ? quotas[i].floor - led[i] : 0;
	}
	return max_u64(to_give, to_take);
}

static uint64_t new_copies(const struct layout *layout)
{
	uint64_t units = 0;

	for (uint32_t piece = 0; piece < layout->count; piece++)
		for (unsigned i = 0; i < layout->length; i++)
			if (!owners_include(layout_old_owners(layout, piece), layout->old_length,
			                    layout_owners(layout, piece)[i]))
				units += layout->pieces[piece].size;
	return units;
}

// Keys that had no owner have nothing to move.
static double moved_share(const struct layout *layout, uint64_t units, unsigned places)
{
	return fmax(0, (double)units / (double)(layout->units * places) - layout->unowned);
}

// `balanced` moves the least possible, so this balances the table and counts.
static bool measure(struct least_movement *least, struct layout *layout, uint32_t grain,
                    struct error *error)
{
	struct quota *copies = layout_quotas(layout, DUTY_COPIES, grain);
	struct quota *primaries = layout_quotas(layout, DUTY_PRIMARIES, grain);
	int64_t *led = calloc(layout->diversity->cluster->node_count, sizeof(*led));
	const bool ok = copies && primaries && led && layout_fill(layout, copies) &&
	                layout_balance(layout, DUTY_COPIES, copies, primaries);

	if (ok) {
		least->primaries = moved_share(layout, least_primaries(layout, primaries, led), 1);
		least->copies = moved_share(layout, new_copies(layout), layout->length);
	}
	free(copies);
	free(primaries);
	free(led);
	return ok || fail_memory(error);
}

bool shares_least_movement(struct least_movement *least, const struct snapshot *before,
                           const struct cluster *after, struct error *error)
{
	// Without partitions to round to, shares are rounded to 2^-28 of all keys.
	const bool is_rounded = strategy_has_partitions(after->strategy);
	const uint32_t partitions = is_rounded ? after->partitions : 1 << 12;
	struct diversity diversity;
	struct layout layout = {0};

	*least = (struct least_movement){0};
	if (!before->ranges.count)
		return true;
	if (!hasher_equal(&before->cluster.hasher, &after->hasher)) {
		*least = (struct least_movement){1, 1};
		return true;
	}
	bool ok = diversity_init(&diversity, after, error);

	if (ok && diversity.length)
		ok = layout_load(&layout, &diversity, partitions, before, error) &&
		     measure(least, &layout, is_rounded ? PARTITION_UNITS : 1, error);
	else
		least->primaries = 1;
	layout_free(&layout);
	diversity_free(&diversity);
	return ok;
}

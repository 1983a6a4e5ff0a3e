#include "snapshot/placement/analysis/outage.h"

#include <stdlib.h>

#include "snapshot/placement/diff.h"

static void walk(struct outage *outage, const struct ranges *ranges, const uint16_t *indexes,
                 const bool *down, double *inherited)
{
	for (struct stretch s = stretch_start(ranges, ranges); stretch_next(&s);) {
		const unsigned count = row_owner_count(s.rows[0], ranges->width);
		const double share = stretch_share(&s);
		unsigned down_count = 0;

		for (unsigned i = 0; i < count; i++) {
			const uint16_t index = indexes[row_node(s.rows[0], ranges->width, i)];

			if (down[index])
				down_count++;
			else if (i && down_count == i)
				inherited[index] += share;
		}
		if (!down_count)
			continue;
		outage->copy_down += share;
		outage->majority_down += 2 * down_count >= count ? share : 0;
		outage->all_down += down_count == count ? share : 0;
	}
}

bool outage_measure(struct outage *outage, const struct snapshot *snapshot,
                    const struct balance *balance, const bool *down, struct error *error)
{
	const double *own = balance->loads[DUTY_PRIMARIES].shares;
	uint16_t *indexes = cluster_index_by_number(&snapshot->cluster);
	double *inherited = calloc(balance->node_count + 1, sizeof(*inherited));
	const bool ok = indexes && inherited;

	*outage = (struct outage){.hardest_hit = NO_NODE, .growth = 1};
	if (ok)
		walk(outage, &snapshot->ranges, indexes, down, inherited);
	for (uint32_t i = 0; ok && i < balance->node_count; i++) {
		outage->heir_count += inherited[i] > 0;
		if (own[i] > 0 && 1 + inherited[i] / own[i] > outage->growth) {
			outage->growth = 1 + inherited[i] / own[i];
			outage->hardest_hit = i;
		}
	}
	free(indexes);
	free(inherited);
	return ok || fail_memory(error);
}

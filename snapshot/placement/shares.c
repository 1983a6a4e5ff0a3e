#include "snapshot/placement/shares.h"

#include <math.h>
#include <stdlib.h>

#include "snapshot/placement/diff.h"
#include "snapshot/placement/diversity.h"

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
	return ok;
}

bool shares_least_movement(struct least_movement *least, const struct snapshot *before,
                           const struct cluster *after, struct error *error)
{
	const size_t count = after->node_count, numbers = UINT16_MAX + 1;
	double *copies = calloc(2 * (count + numbers), sizeof(double));

	if (!copies)
		return fail_memory(error);
	double *primaries = copies + count, *held = primaries + count, *led = held + numbers;
	const bool ok = shares_fair(after, copies, primaries, error);
	double total = 0;

	for (struct stretch s = stretch_start(&before->ranges, &before->ranges);
	     stretch_next(&s);) {
		for (unsigned i = row_owner_count(s.rows[0], before->ranges.width); i-- > 0;) {
			held[row_node(s.rows[0], before->ranges.width, i)] += stretch_share(&s);
			led[row_node(s.rows[0], before->ranges.width, i)] +=
				i ? 0 : stretch_share(&s);
		}
	}
	*least = (struct least_movement){0};
	for (size_t i = 0; ok && i < count; i++) {
		const struct node *old = cluster_find_node(&before->cluster, after->nodes[i].id);

		least->copies += fmax(0, copies[i] - (old ? held[old->number] : 0));
		least->primaries += fmax(0, primaries[i] - (old ? led[old->number] : 0));
		total += copies[i];
	}
	least->copies /= fmax(total, 1);
	free(copies);
	return ok;
}

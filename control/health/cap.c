#include "control/health/cap.h"

#include <stdlib.h>

#define ROUNDING 1e-9

bool cap_counts(const struct snapshot *snapshot, const struct node *node)
{
	if (node->weight > 0 || !snapshot->state.target)
		return node->weight > 0;
	const struct node *later = cluster_find_node(&snapshot->state.target->cluster, node->id);

	return later && later->number == node->number && later->weight > 0;
}

bool cap_measure(struct cap *cap, const struct snapshot *snapshot, double share,
                 struct error *error)
{
	const struct cluster members = snapshot_members(snapshot);
	uint32_t zone_count, largest = 0;
	uint16_t *zones = cluster_zone_indexes(&members, &zone_count);
	uint32_t *sizes = calloc(members.node_count + 1, sizeof(*sizes));
	const bool ok = zones && sizes;

	*cap = (struct cap){0};
	for (uint32_t i = 0; ok && i < members.node_count; i++) {
		if (!cap_counts(snapshot, &members.nodes[i]))
			continue;
		cap->nodes++;
		cap->down += node_is_down(snapshot, &members.nodes[i]);
		largest = max_u64(largest, ++sizes[zones[i]]);
	}
	if (cap->nodes) {
		const uint32_t by_share = (uint32_t)(share * cap->nodes + ROUNDING);

		cap->limit = min_u64(max_u64(by_share, largest < cap->nodes ? largest : 1),
		                     cap->nodes - 1);
	}
	free(zones);
	free(sizes);
	return ok || fail_memory(error);
}

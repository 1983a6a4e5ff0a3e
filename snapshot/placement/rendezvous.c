// The `rendezvous` strategy: every node draws a score for every partition, and the best own it.
// Its output is frozen; the rule is in docs/placement.md.
#include "snapshot/placement/partitions.h"
#include "snapshot/placement/ranking.h"

enum { MAX_SCORES = 1 << 30 };

bool rendezvous_place(const struct placing *placing, struct ranges *ranges, struct error *error)
{
	const struct cluster *cluster = placing->cluster;
	const struct diversity *diversity = &placing->diversity;
	struct ranking ranking;

	if ((uint64_t)diversity->member_count * cluster->partitions > MAX_SCORES)
		return fail(
			error,
			"strategy rendezvous: %u nodes times %u partitions is more than the limit "
			"of %d; lower partitions, or use `balanced`",
			diversity->member_count, cluster->partitions, MAX_SCORES);
	const bool ok = ranking_init(&ranking, diversity, error) &&
	                placing_allocate_partitions(placing, ranges, error);

	for (uint32_t partition = 0; ok && partition < ranges->count; partition++) {
		uint16_t owners[MAX_REPLICAS];

		ranking_row(&ranking, NULL, 0, partition_key(cluster, partition), owners);
		placing_write_row(placing, ranges_row(ranges, partition), ranges->width, owners,
		                  diversity->length);
	}
	ranking_free(&ranking);
	return ok;
}

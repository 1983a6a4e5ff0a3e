// What the original does without telling anyone.
#include <stdlib.h>

#include "snapshot/config/import/importer.h"
#include "snapshot/placement/diff.h"
#include "snapshot/placement/imported/imported.h"

enum { MAX_NOTES_OF_A_KIND = 10 };

static void note_rest(const struct importer *importer, size_t count, const char *what)
{
	if (count > MAX_NOTES_OF_A_KIND)
		importer_note(importer, "and %zu more %s", count - MAX_NOTES_OF_A_KIND, what);
}

static void note_ties(const struct importer *importer, const struct points *points)
{
	const struct node *nodes = importer->cluster.nodes;
	size_t count = 0;

	for (size_t i = 1, first = 0; i < points->count; i++) {
		if (points->values[i] != points->values[first])
			first = i;
		if (points->nodes[i] != points->nodes[first] && count++ < MAX_NOTES_OF_A_KIND)
			importer_note(importer,
			              "%s and %s tie for point %u; as in %s, the former has it",
			              nodes[points->nodes[first]].id, nodes[points->nodes[i]].id,
			              (uint32_t)points->values[i],
			              strategy_names[importer->cluster.strategy]);
	}
	note_rest(importer, count, "ties");
}

static bool note_pointless(const struct importer *importer, const struct points *points)
{
	const struct cluster *cluster = &importer->cluster;
	bool *has_points = calloc(cluster->node_count, sizeof(*has_points));
	size_t count = 0;

	if (!has_points)
		return fail_memory(importer->error);
	for (size_t i = 0; i < points->count; i++)
		has_points[points->nodes[i]] = true;
	for (uint32_t i = 0; i < cluster->node_count; i++)
		if (!has_points[i] && count++ < MAX_NOTES_OF_A_KIND)
			importer_note(importer,
			              "%s owns no keys: its weight of %.0f rounds to no points",
			              cluster->nodes[i].id, cluster->nodes[i].weight);
	note_rest(importer, count, "servers with no points");
	free(has_points);
	return true;
}

static void note_unowned(const struct importer *importer, const struct ranges *ranges)
{
	const unsigned shift = 64 - REDIS_SLOT_BITS;
	const bool is_redis = importer->cluster.strategy == STRATEGY_REDIS;
	size_t count = 0;
	double share = 0;

	for (struct stretch s = stretch_start(ranges, ranges); stretch_next(&s);) {
		if (row_owner_count(s.rows[0], ranges->width) || s.first == NGINX_EMPTY_KEY_HASH)
			continue;
		share += stretch_share(&s);
		if (is_redis && count++ < MAX_NOTES_OF_A_KIND)
			importer_note(importer,
			              "slots %u-%u are unassigned, so their keys have no owner",
			              (unsigned)(s.first >> shift), (unsigned)(s.last >> shift));
	}
	note_rest(importer, count, "unassigned ranges");
	if (share > 0 && !is_redis)
		importer_note(importer,
		              "%.3g%% of keys have no owner: so many servers are down that nginx "
		              "sends them by round robin",
		              100 * share);
}

bool importer_report(struct importer *importer, const struct snapshot *snapshot)
{
	const struct cluster *cluster = &importer->cluster;
	struct points points;

	note_unowned(importer, &snapshot->ranges);
	if (!strategy_is_ketama(cluster->strategy))
		return true;
	if (hasher_bits(&cluster->hasher) < 32)
		importer_note(
			importer,
			"the ring is skewed: this hash has %u bits but points have 32, so keys "
			"reach only %u of them; see `ringside analyze`",
			hasher_bits(&cluster->hasher), snapshot->ranges.count);
	const bool ok = ketama_points(&points, cluster, importer->error) &&
	                note_pointless(importer, &points);

	if (ok)
		note_ties(importer, &points);
	points_free(&points);
	return ok;
}

// A scene's size follows the picture, not the table: past what the eye can tell apart, the circle
// is cut into equal slices.
#include <math.h>
#include <stdlib.h>

#include "programs/ringside/page/page.h"
#include "snapshot/placement/analysis/modulo.h"

enum {
	MAX_ARCS = 1440,
	SLICES = 360, // for what moves
	SAMPLE_KEYS = 40,
};

static json_t *rounded(double value)
{
	return json_real(round(value * 1e5) / 1e5);
}

// From 0 to 1, clockwise.
static double turn_of(uint64_t hash)
{
	return (double)hash * 0x1p-64;
}

// The index of the hash's primary, or -1.
static int primary_of(const struct ranges *ranges, const uint16_t *indexes, uint64_t hash)
{
	const uint8_t *row = ranges->count ? ranges_row(ranges, ranges_find(ranges, hash)) : NULL;

	return row && row_mark(row, 0) ? indexes[row_node(row, ranges->width, 0)] : -1;
}

// Each arc's primary. If the arcs are the table's own ranges, "ends" says where they end.
static json_t *describe_arcs(const struct ranges *ranges, const uint16_t *indexes)
{
	json_t *owners = json_array(), *ends = ranges->count <= MAX_ARCS ? json_array() : NULL;

	for (struct stretch s = stretch_start(ranges, ranges); ends && stretch_next(&s);) {
		json_array_append_new(owners, json_integer(primary_of(ranges, indexes, s.last)));
		json_array_append_new(ends, rounded(turn_of(s.last)));
	}
	for (uint64_t i = 0; !ends && i < MAX_ARCS; i++) {
		const uint64_t middle = UINT64_MAX / MAX_ARCS / 2 * (2 * i + 1);

		json_array_append_new(owners, json_integer(primary_of(ranges, indexes, middle)));
	}
	return json_pack("{so so*}", "owners", owners, "ends", ends);
}

static void add_move(void *context, const struct move *move)
{
	double *slices = context;
	const double from = turn_of(move->stretch->first) * SLICES;
	const double to = from + stretch_share(move->stretch) * SLICES;

	for (int i = (int)from; i < SLICES && i < to; i++)
		slices[i] += fmin(to, i + 1) - fmax(from, i);
}

// For each slice, the part of it whose owners change.
static bool add_moved(json_t *scene, const struct snapshot *before, const struct snapshot *after,
                      struct error *error)
{
	double slices[SLICES] = {0};
	struct diff diff;

	if (!diff_walk(&diff, before, after, add_move, slices, error))
		return false;
	json_t *moved = json_array();

	for (int i = 0; i < SLICES; i++)
		json_array_append_new(moved, rounded(slices[i]));
	return json_put(scene, "moved", moved) || fail_memory(error);
}

static uint64_t sample_hash(const struct cluster *cluster, int sample)
{
	char key[24];

	return hasher_hash(&cluster->hasher, key, sprintf(key, "user:%d", sample + 1));
}

// "was" names the earlier primary, if that was another.
static json_t *describe_sample(const struct cluster *cluster, int sample, const struct node *old,
                               const struct node *node)
{
	const bool moved = old && (!node || strcmp(old->id, node->id) != 0);

	// clang-format off
	return json_pack("{so so si ss*}",
		"key", json_sprintf("user:%d", sample + 1),
		"at", rounded(turn_of(sample_hash(cluster, sample))),
		"owner", node ? (int)(node - cluster->nodes) : -1,
		"was", moved ? old->id : NULL);
	// clang-format on
}

static const struct node *sample_primary(const struct snapshot *snapshot, const uint16_t *indexes,
                                         int sample)
{
	const int index =
		primary_of(&snapshot->ranges, indexes, sample_hash(&snapshot->cluster, sample));

	return index < 0 ? NULL : &snapshot->cluster.nodes[index];
}

json_t *scene_loads(const struct balance *balance)
{
	json_t *loads = json_object();

	for (int duty = 0; duty < DUTY_COUNT; duty++) {
		json_t *ratios = json_array();

		for (uint32_t i = 0; i < balance->node_count; i++)
			json_array_append_new(ratios,
			                      rounded(load_over_fair(&balance->loads[duty], i)));
		json_put(loads, duty_names[duty], ratios);
	}
	return loads;
}

json_t *scene_of(const struct snapshot *before, const struct snapshot *after,
                 const struct balance *balance, struct error *error)
{
	uint16_t *old_indexes =
		cluster_index_by_number(before ? &before->cluster : &after->cluster);
	uint16_t *indexes = cluster_index_by_number(&after->cluster);
	json_t *scene = NULL;

	if (old_indexes && indexes) {
		json_t *keys = json_array();

		for (int i = 0; i < SAMPLE_KEYS; i++)
			json_array_append_new(
				keys,
				describe_sample(&after->cluster, i,
			                        before ? sample_primary(before, old_indexes, i)
			                               : NULL,
			                        sample_primary(after, indexes, i)));
		scene = json_pack("{so so so}", "arcs", describe_arcs(&after->ranges, indexes),
		                  "keys", keys, "loads", scene_loads(balance));
	}
	free(old_indexes);
	free(indexes);
	if ((scene || fail_memory(error)) && (!before || add_moved(scene, before, after, error)))
		return scene;
	json_decref(scene);
	return NULL;
}

json_t *scene_of_modulo(const struct cluster *before, const struct cluster *after,
                        const struct balance *balance, struct error *error)
{
	struct modulo modulo;

	if (!modulo_compare(&modulo, before, after, error))
		return NULL;
	json_t *keys = json_array();

	for (int i = 0; i < SAMPLE_KEYS; i++)
		json_array_append_new(
			keys,
			describe_sample(after, i,
		                        modulo_primary(&modulo.before, sample_hash(before, i)),
		                        modulo_primary(&modulo.after, sample_hash(after, i))));
	// What moves is spread evenly, so one slice stands for all.
	json_t *scene = json_pack("{so so s[o]}", "keys", keys, "loads", scene_loads(balance),
	                          "moved", rounded(modulo.primaries_moved));

	modulo_free(&modulo);

	if (!scene)
		fail_memory(error);
	return scene;
}

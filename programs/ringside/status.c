#include <stdlib.h>

#include "programs/ringside/command.h"
#include "programs/ringside/output.h"
#include "snapshot/placement/diff.h"

static void print_text(const json_t *result)
{
	static const struct column columns[] = {
		{"RING", "name", UNIT_PLAIN},
		{"NUMBER", "number", UNIT_PLAIN},
		{"EPOCH", "epoch", UNIT_PLAIN},
		{"STRATEGY", "strategy", UNIT_PLAIN},
		{"CHANGES", "changes", UNIT_PLAIN},
		{"REPLICAS", "replicas", UNIT_PLAIN},
		{"NODES", "nodes", UNIT_PLAIN},
		{"ZONES", "zones", UNIT_PLAIN},
		{"TOKENS", "tokens", UNIT_PLAIN},
		{"UNDER-REPLICATED", "under_replicated", UNIT_SHARE},
		{"ACTIVATED", "activated", UNIT_PLAIN},
		{0},
	};

	output_table(columns, json_object_get(result, "rings"));
}

static double share_flagged(const struct ranges *ranges, enum row_flag flag)
{
	double share = 0;

	for (struct stretch stretch = stretch_start(ranges, ranges); stretch_next(&stretch);)
		if (row_flags(stretch.rows[0]) & flag)
			share += stretch_share(&stretch);
	return share < 1 ? share : 1;
}

static json_t *describe(const struct snapshot *snapshot)
{
	const struct cluster *cluster = &snapshot->cluster;
	uint32_t zone_count;

	free(cluster_zone_indexes(cluster, &zone_count));
	// clang-format off
	return json_pack("{ss si sI so so so so ss ss si si si si sf sf}",
		"name", cluster->name,
		"number", cluster->number,
		"epoch", (json_int_t)snapshot->record.epoch,
		"lineage", json_hex(snapshot->lineage),
		"checksum", json_hex(snapshot->record.checksum),
		"digest", json_hex(snapshot_digest(snapshot)),
		"activated", json_utc(snapshot->record.activated_ms),
		"strategy", strategy_names[cluster->strategy],
		"changes", changes_names[cluster->changes],
		"replicas", cluster->replicas,
		"nodes", cluster->node_count,
		"zones", zone_count,
		"tokens", snapshot->ranges.count,
		"under_replicated", share_flagged(&snapshot->ranges, ROW_UNDER_REPLICATED),
		"short_of_zones", share_flagged(&snapshot->ranges, ROW_SHORT_OF_ZONES));
	// clang-format on
}

static bool describe_rings(struct store *store, const char *only, json_t *rings,
                           struct error *error)
{
	struct manifest manifest;

	if (!manifest_read(store, &manifest, error) ||
	    (only && !manifest_find(&manifest, only, error)))
		return false;
	for (uint32_t i = 0; i < manifest.count; i++) {
		struct snapshot snapshot;

		if (only && strcmp(only, manifest.entries[i].name) != 0)
			continue;
		if (!store_load(store, &manifest.entries[i], &snapshot, error))
			return false;
		const bool ok = !json_array_append_new(rings, describe(&snapshot));

		snapshot_free(&snapshot);
		if (!ok)
			return fail_memory(error);
	}
	return true;
}

static bool run(const struct arguments *arguments, struct error *error)
{
	struct store *store = source_open_store(arguments, error);
	json_t *rings = json_array();
	const bool ok = store && describe_rings(store, arguments->ring, rings, error) &&
	                output_result(json_pack("{sO}", "rings", rings), arguments->json,
	                              print_text, error);

	json_decref(rings);
	store_close(store);
	return ok;
}

const struct command status_command = {
	.name = "status",
	.usage = "--store DIRECTORY",
	.summary = "check and describe the current epoch of every ring",
	.options = (const struct option_spec[]){STORE_OPTION, RING_OPTION, JSON_OPTION, {0}},
	.run = run,
};

#include <stdlib.h>

#include "control/health/ledger.h"
#include "control/stores/reports.h"
#include "programs/ringside/command.h"
#include "programs/ringside/fleet/followers.h"
#include "programs/ringside/migrate/status.h"
#include "programs/ringside/output.h"
#include "programs/ringside/services.h"
#include "snapshot/manifest_text.h"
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

	const json_t *rings = json_object_get(result, "rings");

	output_table(columns, rings);
	for (size_t i = 0; i < json_array_size(rings); i++) {
		const json_t *ring = json_array_get(rings, i);
		const char *name = json_text_at(ring, "name");

		migrate_print_status(ring);
		services_print(ring);
		if (*json_text_at(ring, "alarm"))
			printf("\nRing %s: ALARM: %s\n", name, json_text_at(ring, "alarm"));
		if (json_is_true(json_at(ring, "disputed")))
			printf("\nRing %s: a follower holds a later epoch than the store. "
			       "Run `ringside recover`.\n",
			       name);
	}
	if (json_is_true(json_object_get(result, "is_copy")))
		puts("\nThis is a follower's copy, which may be behind its store.");
	followers_print(json_object_get(result, "followers"));
}

static double share_flagged(const struct ranges *ranges, enum row_flag flag)
{
	double share = 0;

	for (struct stretch stretch = stretch_start(ranges, ranges); stretch_next(&stretch);)
		if (row_flags(stretch.rows[0]) & flag)
			share += stretch_share(&stretch);
	return share < 1 ? share : 1;
}

static json_t *describe(const struct snapshot *snapshot, const struct bytes *disputes,
                        const json_t *ledger)
{
	const struct cluster *cluster = &snapshot->cluster;
	uint32_t zone_count;

	free(cluster_zone_indexes(cluster, &zone_count));
	// clang-format off
	return json_pack("{ss si sI so so so so ss ss si si si si sf sf sO? sb}",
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
		"under_replicated", share_flagged(snapshot_served(snapshot), ROW_UNDER_REPLICATED),
		"short_of_zones", share_flagged(snapshot_served(snapshot), ROW_SHORT_OF_ZONES),
		"alarm", json_at(ledger, "alarm"),
		"disputed", disputes_hold(disputes, cluster->number, snapshot->record.checksum));
	// clang-format on
}

static bool describe_rings(struct store *store, const struct manifest *manifest, const char *only,
                           const json_t *followers, json_t *rings, struct error *error)
{
	struct bytes disputes;
	bool ok = store_get_optional(store, DISPUTES_NAME, &disputes, error);

	for (uint32_t i = 0; ok && i < manifest->count; i++) {
		struct snapshot snapshot;

		if (only && strcmp(only, manifest->entries[i].name) != 0)
			continue;
		ok = store_load(store, &manifest->entries[i], &snapshot, error);
		if (!ok)
			break;
		json_t *ledger = ledger_read_live(store, &snapshot, error);
		json_t *ring = ledger ? describe(&snapshot, &disputes, ledger) : NULL;

		ok = ledger && ((!json_array_append_new(rings, ring) &&
		                 !json_object_update_new(ring, migrate_status(store, &snapshot)) &&
		                 services_describe(ring, &snapshot.cluster, followers)) ||
		                fail_memory(error));
		json_decref(ledger);
		snapshot_free(&snapshot);
	}
	free(disputes.data);
	return ok;
}

static bool run(const struct arguments *arguments, struct error *error)
{
	struct store *store = source_open_store(arguments, error);
	json_t *rings = json_array(), *followers = NULL;
	struct manifest manifest;
	const bool ok =
		store && manifest_read(store, &manifest, error) &&
		(!arguments->ring || manifest_find(&manifest, arguments->ring, error)) &&
		(followers = reports_read(store, &manifest, error)) &&
		describe_rings(store, &manifest, arguments->ring, followers, rings, error) &&
		output_result(json_pack("{sO sO sb}", "rings", rings, "followers", followers,
	                                "is_copy", manifest.is_copy),
	                      arguments->json, print_text, error);

	json_decref(rings);
	json_decref(followers);
	store_close(store);
	return ok;
}

const struct command status_command = {
	.name = "status",
	.usage = "--store STORE",
	.summary = "describe the current epoch of every ring, and who follows it",
	.options = (const struct option_spec[]){STORE_OPTION, RING_OPTION, JSON_OPTION, {0}},
	.run = run,
};

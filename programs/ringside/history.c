#include "programs/ringside/command.h"
#include "programs/ringside/output.h"

static void print_text(const json_t *result)
{
	static const struct column columns[] = {
		{"EPOCH", "epoch", UNIT_PLAIN},       {"ACTIVATED", "activated", UNIT_PLAIN},
		{"NODES", "nodes", UNIT_PLAIN},       {"KEYS MOVED", "keys_moved", UNIT_SHARE},
		{"RESTORES", "restores", UNIT_PLAIN}, {"KEPT", "kept", UNIT_PLAIN},
		{"CHECKSUM", "checksum", UNIT_PLAIN}, {0},
	};

	output_table(columns, json_object_get(result, "epochs"));
}

static json_t *describe(const struct epoch_record *record, const struct snapshot *current)
{
	// clang-format off
	return json_pack("{sI so si sf so? sb so}",
		"epoch", (json_int_t)record->epoch,
		"activated", json_utc(record->activated_ms),
		"nodes", record->node_count,
		"keys_moved", record->moved_ppm / 1e6,
		"restores", record->restores ? json_integer((json_int_t)record->restores) : NULL,
		"kept", store_keeps_epoch(current, record->epoch),
		"checksum", json_hex(record->checksum));
	// clang-format on
}

static bool run(const struct arguments *arguments, struct error *error)
{
	struct snapshot snapshot;

	if (!source_load(arguments, &snapshot, error))
		return false;
	json_t *epochs = json_array();

	for (uint32_t i = 0; i < snapshot.history_count; i++)
		json_array_append_new(epochs, describe(&snapshot.history[i], &snapshot));
	json_array_append_new(epochs, describe(&snapshot.record, &snapshot));
	json_t *result = json_pack("{ss so}", "ring", snapshot.cluster.name, "epochs", epochs);

	snapshot_free(&snapshot);
	return output_result(result, arguments->json, print_text, error);
}

const struct command history_command = {
	.name = "history",
	.usage = "--store STORE",
	.summary = "list a ring's epochs",
	.options = (const struct option_spec[]){STORE_OPTION, RING_OPTION, JSON_OPTION, {0}},
	.run = run,
};

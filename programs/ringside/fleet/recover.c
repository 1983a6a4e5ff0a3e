// `recover`: brings a fleet back together after its store was restored or lost.
#include <stdlib.h>

#include "control/stores/reports.h"
#include "programs/ringside/fleet/recovery.h"
#include "programs/ringside/output.h"
#include "snapshot/placement/diff.h"

enum { DEFAULT_WAIT_MS = 3000 };

struct recover_arguments {
	struct arguments common;
	struct name_list copies;
	const char *use, *forget;
	uint32_t wait_ms;
};

static void print_ring(const json_t *ring, bool is_published)
{
	static const struct column columns[] = {
		{"EPOCH", "epoch", UNIT_PLAIN},
		{"CHECKSUM", "checksum", UNIT_PLAIN},
		{"ACTIVATED", "activated", UNIT_PLAIN},
		{"NODES", "nodes", UNIT_PLAIN},
		{"STEP", "step", UNIT_PLAIN},
		{"CHOSEN", "chosen", UNIT_PLAIN},
		{"KEYS THAT MOVE", "keys_moved", UNIT_SHARE},
		{"HELD BY", "held_by", UNIT_PLAIN},
		{0},
	};

	printf("ring %s: %s epoch %.0f\n\n", json_text_at(ring, "name"),
	       is_published ? "recovered as" : "would be recovered as",
	       json_number_at(ring, "epoch"));
	output_table(columns, json_at(ring, "versions"));
	putchar('\n');
}

static void print_text(const json_t *result)
{
	const json_t *rings = json_at(result, "rings"), *doubts = json_at(result, "doubts");

	for (size_t i = 0; i < json_array_size(rings); i++)
		print_ring(json_array_get(rings, i), json_is_true(json_at(result, "published")));
	for (size_t i = 0; i < json_array_size(doubts); i++)
		printf("Note: %s.\n", json_string_value(json_array_get(doubts, i)));
	if (!json_array_size(rings))
		puts("Nothing to recover: no one offers an epoch that the store lacks.");
}

static json_t *summarize(const json_t *holders)
{
	const size_t count = json_array_size(holders);
	const char *first = json_string_value(json_array_get(holders, 0));

	if (count > 2)
		return json_sprintf("%s and %zu others", first, count - 1);
	if (count == 2)
		return json_sprintf("%s, %s", first, json_string_value(json_array_get(holders, 1)));
	return json_string(first ? first : "");
}

// By the owners that are read, which in a transition may be its target's.
static bool measure(const struct snapshot *from, const struct snapshot *to, double *keys_moved,
                    struct error *error)
{
	struct diff diff = {0};
	const bool ok =
		diff_snapshots(&diff, snapshot_read_side(from), snapshot_read_side(to), error);

	*keys_moved =
		diff.keys_moved > diff.primaries_moved ? diff.keys_moved : diff.primaries_moved;
	return ok;
}

// Sets *differs if a holder of some version will see other answers than it gives now.
static bool describe(const struct recovery *recovery, const struct repair *repair, json_t *rings,
                     bool *differs, struct error *error)
{
	json_t *versions = json_array();

	json_array_append_new(rings, json_pack("{ss sI so}", "name", repair->ring, "epoch",
	                                       (json_int_t)repair->epoch, "versions", versions));
	FOR_EACH_VERSION(version, recovery, repair->ring) {
		const struct snapshot *snapshot = &version->snapshot;
		double keys_moved = 0;

		if (repair->chosen &&
		    !measure(snapshot, &repair->chosen->snapshot, &keys_moved, error))
			return false;
		*differs |= version != repair->chosen;
		// clang-format off
		json_array_append_new(versions, json_pack("{sI so so so si ss sb so? sO so}",
			"epoch", (json_int_t)snapshot->record.epoch,
			"checksum", json_hex(snapshot->record.checksum),
			"lineage", json_hex(snapshot->lineage),
			"activated", json_utc(snapshot->record.activated_ms),
			"nodes", snapshot->cluster.node_count,
			"step", step_names[snapshot->state.step],
			"chosen", version == repair->chosen,
			"keys_moved", repair->chosen ? json_real(keys_moved) : NULL,
			"holders", version->holders,
			"held_by", summarize(version->holders)));
		// clang-format on
	}
	return true;
}

static bool check_accepted(const struct recovery *recovery, bool differs, bool yes,
                           struct error *error)
{
	for (uint32_t i = 0; i < recovery->repair_count; i++)
		if (!recovery->repairs[i].chosen)
			return fail_as(error, ERROR_REFUSED,
			               "ring %s has versions that went separate ways; name the one "
			               "that matches where the data is with --use CHECKSUM. "
			               "Nothing was published",
			               recovery->repairs[i].ring);
	return yes || (!differs && !json_array_size(recovery->doubts)) ||
	       fail_as(error, ERROR_REFUSED, "%s; to go ahead, add --yes. Nothing was published",
	               differs ? "holders of the versions not chosen will change their answers"
	                       : "the chosen version may not be the latest");
}

static bool recover(struct recovery *recovery, const struct recover_arguments *arguments,
                    struct error *error)
{
	// Followers need a poll or two to notice a store that has only just come back.
	recovery_sleep(arguments->wait_ms ? arguments->wait_ms : DEFAULT_WAIT_MS);
	json_t *rings = json_array();
	bool differs = false;
	bool ok = recovery_gather(recovery, &arguments->copies, error) &&
	          recovery_plan(recovery, arguments->use, error);

	for (uint32_t i = 0; ok && i < recovery->repair_count; i++)
		ok = describe(recovery, &recovery->repairs[i], rings, &differs, error);
	if (ok) {
		const bool is_published =
			recovery->repair_count &&
			check_accepted(recovery, differs, arguments->common.yes, error) &&
			recovery_publish(recovery, error);

		ok = output_result(json_pack("{sO sO sb}", "rings", rings, "doubts",
		                             recovery->doubts, "published", is_published),
		                   arguments->common.json, print_text, error) &&
		     (is_published || !recovery->repair_count);
		fflush(stdout); // before any refusal
	}
	json_decref(rings);
	return ok;
}

static void print_forgotten(const json_t *result)
{
	printf("Forgot %s.\n", json_text_at(result, "forgotten"));
}

static bool run(const struct arguments *common, struct error *error)
{
	const struct recover_arguments *arguments = (const struct recover_arguments *)common;
	struct recovery recovery = {.store = source_open_store(common, error)};
	bool ok = recovery.store;

	if (ok && arguments->forget)
		ok = reports_forget(recovery.store, arguments->forget, error) &&
		     output_result(json_pack("{ss}", "forgotten", arguments->forget), common->json,
		                   print_forgotten, error);
	else if (ok)
		ok = recover(&recovery, arguments, error);
	recovery_free(&recovery);
	store_close(recovery.store);
	return ok;
}

#define FIELD(name) offsetof(struct recover_arguments, name)

// clang-format off
const struct command recover_command = {
	.name = "recover",
	.usage = "--store STORE",
	.summary = "bring followers back together after a store was restored or lost",
	.options = (const struct option_spec[]){
		STORE_OPTION,
		{"from", "DIRECTORY", "also consider this local copy; may be repeated", option_name, FIELD(copies)},
		{"use", "CHECKSUM,...", "the version to keep, where they went separate ways", option_text, FIELD(use)},
		OPTION("yes", NULL, option_switch, yes, "accept what a run without it showed"),
		{"wait", "TIME", "how long followers get to speak up (3s)", option_duration, FIELD(wait_ms)},
		{"forget", "NAME", "only drop this follower from `status`", option_text, FIELD(forget)},
		JSON_OPTION,
		{0}},
	.arguments_size = sizeof(struct recover_arguments),
	.run = run,
};
// clang-format on

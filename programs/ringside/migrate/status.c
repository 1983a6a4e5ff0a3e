#include "programs/ringside/migrate/status.h"

#include <stdlib.h>

#include "control/transition/lease.h"
#include "control/transition/progress.h"
#include "control/transition/survey.h"
#include "programs/ringside/output.h"

enum { MAX_PRINTED_NODES = 10 };

static const char *const joining_names[STEP_COUNT] = {
	[STEP_ANNOUNCE] = "joining", [STEP_COPY] = "copying",  [STEP_CATCH_UP] = "catching_up",
	[STEP_CUT_OVER] = "active",  [STEP_FINISH] = "active", [STEP_TURN_BACK] = "draining",
	[STEP_WITHDRAW] = "removed",
};

static const char *leaving_name(enum step step)
{
	return step == STEP_FINISH ? "removed" : step > STEP_FINISH ? "active" : "draining";
}

static json_t *describe_member(const struct node *node, const char *state)
{
	return json_pack("{ss ss ss*}", "id", node->id, "address", node->address, "state", state);
}

// Those that have keys under only one of the two placements.
static json_t *describe_movers(const struct snapshot *snapshot)
{
	const struct cluster *sides[] = {&snapshot->state.target->cluster, &snapshot->cluster};
	const enum step step = snapshot->state.step;
	json_t *nodes = json_array();

	for (int side = 0; side < 2; side++) {
		for (uint32_t i = 0; i < sides[side]->node_count; i++) {
			const struct node *node = &sides[side]->nodes[i];
			const struct node *other = cluster_find_node(sides[!side], node->id);

			if (node->weight == 0 ||
			    (other && other->number == node->number && other->weight > 0))
				continue;
			json_array_append_new(nodes,
			                      describe_member(node, side ? leaving_name(step)
			                                                 : joining_names[step]));
		}
	}
	return nodes;
}

static json_t *describe_unhealthy(const struct snapshot *snapshot, enum condition condition)
{
	const struct cluster members = snapshot_members(snapshot);
	json_t *nodes = json_array();

	for (uint32_t i = 0; i < members.node_count; i++) {
		const struct health *health = snapshot_health(snapshot, members.nodes[i].number);

		if (!health || health->condition != condition)
			continue;
		json_t *node = describe_member(&members.nodes[i], NULL);

		json_object_set_new(node, "since_epoch", json_whole((double)health->changed_epoch));
		json_object_set_new(node, "by_operator", json_boolean(health->by_operator));
		json_array_append_new(nodes, node);
	}
	return nodes;
}

// Until a coordinator reports on the epoch, all of its work is still to do.
static json_t *describe_backlog(const struct snapshot *snapshot)
{
	const enum step step = snapshot->state.step;
	const enum work work = step == STEP_SETTLED    ? WORK_RESYNC
	                       : step <= STEP_CATCH_UP ? WORK_FILL
	                                               : WORK_CLEAN_UP;
	static const char *const passes[] = {
		[WORK_RESYNC] = "resync", [WORK_FILL] = "copy", [WORK_CLEAN_UP] = "clean_up"};
	struct survey *survey = malloc(sizeof(*survey));

	if (!survey)
		return NULL;
	survey_make(survey, snapshot, work, true);
	const json_int_t count = (json_int_t)survey->range_count;

	free(survey);
	return json_pack("{ss sI sI}", "pass", step == STEP_CATCH_UP ? "verify" : passes[work],
	                 "ranges_total", count, "ranges_left", count);
}

static json_t *describe_work(struct store *store, const struct snapshot *snapshot)
{
	char name[PROGRESS_NAME_SIZE], holder[LEASE_HOLDER_SIZE];
	struct error error;

	progress_lease_name(name, snapshot->cluster.number);
	json_t *progress =
		progress_read(store, snapshot->cluster.number, snapshot->lineage, &error);
	json_t *report = json_object_get(progress, "report");
	const bool ok = progress && lease_read_holder(store, name, holder, &error);
	const bool paused = json_is_true(json_object_get(progress, "paused"));
	json_t *work = describe_backlog(snapshot);
	const char *wait = !ok        ? error.text
	                   : paused   ? "`ringside migrate resume`"
	                   : !*holder ? "`ringside migrate run`"
	                              : NULL;

	if (json_number_at(report, "epoch") == (double)snapshot->record.epoch)
		json_object_update(work, report);
	if (json_at(report, "reported_s"))
		json_object_set_new(
			work, "reported",
			json_utc((uint64_t)json_number_at(report, "reported_s") * 1000));
	json_object_del(work, "reported_s");
	json_object_update_new(work, json_pack("{sb ss? ss*}", "paused", paused, "coordinator",
	                                       ok && *holder ? holder : NULL, "waits_for", wait));
	json_decref(progress);
	return work;
}

json_t *migrate_status(struct store *store, const struct snapshot *snapshot)
{
	const struct ring_state *state = &snapshot->state;
	json_t *resyncing = describe_unhealthy(snapshot, CONDITION_RESYNCING);
	json_t *work =
		state->target || json_array_size(resyncing) ? describe_work(store, snapshot) : NULL;

	if (state->target)
		json_object_update_new(work, json_pack("{sI so}", "began_epoch",
		                                       (json_int_t)state->began_epoch, "nodes",
		                                       describe_movers(snapshot)));
	return json_pack("{ss so? so so}", "step", step_names[state->step], "transition", work,
	                 "down", describe_unhealthy(snapshot, CONDITION_DOWN), "resyncing",
	                 resyncing);
}

static void print_nodes(const char *label, const json_t *nodes)
{
	const size_t count = json_array_size(nodes);

	for (size_t i = 0; i < min_u64(count, MAX_PRINTED_NODES); i++) {
		const json_t *node = json_array_get(nodes, i);

		printf(i ? ", " : "  %s: ", label);
		fputs(json_text_at(node, "id"), stdout);
		if (json_at(node, "state"))
			printf(" (%s)", json_text_at(node, "state"));
	}
	if (count > MAX_PRINTED_NODES)
		printf(" and %zu more", count - MAX_PRINTED_NODES);
	if (count)
		putchar('\n');
}

void migrate_print_status(const json_t *ring)
{
	const json_t *work = json_at(ring, "transition");

	if (!json_is_object(work) && !json_array_size(json_at(ring, "down")))
		return;
	printf("\nring %s: %s", json_text_at(ring, "name"), json_text_at(ring, "step"));
	if (json_at(work, "began_epoch"))
		printf(", in a transition since epoch %.0f", json_number_at(work, "began_epoch"));
	putchar('\n');
	print_nodes("nodes", json_at(work, "nodes"));
	print_nodes("down", json_at(ring, "down"));
	print_nodes("resyncing", json_at(ring, "resyncing"));
	if (json_number_at(work, "ranges_total") > 0)
		printf("  backlog: %.0f of %.0f ranges to %s; %s moved\n",
		       json_number_at(work, "ranges_left"), json_number_at(work, "ranges_total"),
		       json_text_at(work, "pass"), AS(BYTES, json_number_at(work, "bytes_moved")));
	if (*json_text_at(work, "coordinator"))
		printf("  coordinator: %s, last heard %s\n", json_text_at(work, "coordinator"),
		       json_at(work, "reported") ? json_text_at(work, "reported") : "never");
	if (*json_text_at(work, "waits_for"))
		printf("  waits for: %s\n", json_text_at(work, "waits_for"));
}

// Places the same nodes by every strategy and at every vnode count, and puts each through the same
// changes. What cannot be compiled gets an "error" in its row, and the rest goes on.
#include "programs/ringside/analyze/analyze.h"
#include "programs/ringside/page/page.h"
#include "snapshot/placement/analysis/modulo.h"
#include "snapshot/placement/analysis/sweep.h"
#include "snapshot/placement/analysis/what_if.h"
#include "snapshot/placement/placement.h"

struct what_if {
	const char *name;
	const struct cluster *before, *after;
};

struct trials {
	struct analysis *analysis;
	struct cluster joined, left;
	struct what_if changes[3];
	unsigned change_count;
};

struct trial {
	const struct trials *trials;
	enum strategy strategy;
	uint32_t vnodes;
	bool compared; // in the comparison of strategies, and not in the sweep
	json_t *row;
	json_t *scenes; // for the page, by change and for "none"; or NULL
};

static bool is_placed_as(const struct cluster *cluster, const struct trial *trial)
{
	return cluster->strategy == trial->strategy &&
	       (trial->strategy != STRATEGY_RING || cluster->vnodes == trial->vnodes);
}

static bool compile_as(struct snapshot *snapshot, const struct cluster *cluster,
                       const struct trial *trial, const struct snapshot *previous,
                       struct error *error)
{
	struct cluster variant = *cluster;

	variant.strategy = trial->strategy;
	variant.vnodes = trial->vnodes;
	return placement_compile(snapshot, &variant, previous, error);
}

// The real table if it is placed this way, as it may have a history; otherwise one made in `spare`.
static const struct snapshot *placed_as(const struct snapshot *real, const struct trial *trial,
                                        struct snapshot *spare, struct error *error)
{
	if (is_placed_as(&real->cluster, trial))
		return real;
	return compile_as(spare, &real->cluster, trial, NULL, error) ? spare : NULL;
}

static void put_error(json_t *row, const struct error *error)
{
	json_t *text =
		json_string(error->text); // a name in it may have been cut within a character

	json_put(row, "error", text ? text : json_string("cannot be compiled"));
}

// Adds the table's balance to `result`, and its scene to the trial.
static bool add_table(const struct trial *trial, const char *name, json_t *result,
                      const struct snapshot *before, const struct snapshot *after,
                      struct error *error)
{
	struct balance balance;
	bool ok = balance_measure(&balance, after, error) &&
	          (json_put(result, "balance", describe_balance(&balance, &after->cluster)) ||
	           fail_memory(error));

	if (ok && trial->scenes) {
		json_t *scene = scene_of(before, after, &balance, error);

		json_object_set(scene, "figures", result);
		ok = scene && (json_put(trial->scenes, name, scene) || fail_memory(error));
	}
	balance_free(&balance);
	return ok;
}

static bool can_predict(const struct trial *trial, const struct what_if *change,
                        struct error *error)
{
	return !strategy_is_mirror(trial->strategy) ||
	       change->after == &trial->trials->analysis->ring->cluster ||
	       fail(error, "%s decides for itself what moves", strategy_names[trial->strategy]);
}

static json_t *try_change(const struct trial *trial, const struct what_if *change,
                          const struct snapshot *table)
{
	const struct analysis *analysis = trial->trials->analysis;
	struct snapshot spare = {0}, after = {0};
	struct error error;
	struct balance old = {0};
	struct diff diff;
	json_t *result = NULL;
	const struct snapshot *before =
		change->before == &analysis->ring->cluster
			? table
			: placed_as(analysis->before, trial, &spare, &error);

	if (!before || !can_predict(trial, change, &error) ||
	    !compile_as(&after, change->after, trial, before, &error) ||
	    !diff_snapshots(&diff, before, &after, &error) ||
	    !balance_measure(&old, before, &error) ||
	    !(result = describe_movement(&diff, before, &old, &after.cluster, trial->compared,
	                                 &error)) ||
	    !add_table(trial, change->name, result, before, &after, &error)) {
		json_decref(result);
		put_error(result = json_object(), &error);
		if (trial->scenes)
			json_put(trial->scenes, change->name, json_pack("{sO}", "figures", result));
	}
	balance_free(&old);
	snapshot_free(&spare);
	snapshot_free(&after);
	return result;
}

static bool add_cost(json_t *row, const struct snapshot *table, struct error *error)
{
	struct table_cost cost;

	// clang-format off
	return table_cost_measure(&cost, table, error) &&
	       (!json_object_update_new(row, json_pack("{si sI sI sf}",
			"tokens", table->ranges.count,
			"snapshot_bytes", (json_int_t)cost.snapshot_bytes,
			"table_bytes", (json_int_t)cost.table_bytes,
			"lookup_ns", cost.lookup_ns)) || fail_memory(error));
	// clang-format on
}

static json_t *start_view(const struct analysis *analysis, const char *kind, json_t *row)
{
	json_t *scenes = analysis->pictures ? json_object() : NULL;

	if (scenes && json_array_append_new(
			      json_at(analysis->pictures, "views"),
			      json_pack("{ss sO so}", "kind", kind, "row", row, "scenes", scenes)))
		return NULL;
	return scenes;
}

// Adds a row to the report's list `kind`.
static void run_trial(const struct trials *trials, const char *kind, enum strategy strategy,
                      uint32_t vnodes)
{
	const struct analysis *analysis = trials->analysis;
	const bool compared = !strcmp(kind, "strategies");
	struct trial trial = {trials, strategy, vnodes, compared, json_object(), NULL};
	struct snapshot spare = {0};
	struct error error;

	json_put(trial.row, "strategy", json_string(strategy_names[strategy]));
	if (strategy == STRATEGY_RING)
		json_put(trial.row, "vnodes", json_integer(vnodes));
	json_put(trial.row, "current",
	         json_boolean(is_placed_as(&analysis->ring->cluster, &trial)));
	trial.scenes = start_view(analysis, kind, trial.row);
	const struct snapshot *table = placed_as(analysis->ring, &trial, &spare, &error);

	if (!table || !add_cost(trial.row, table, &error) ||
	    !add_table(&trial, "none", trial.row, NULL, table, &error)) {
		put_error(trial.row, &error);
	} else if (compared || trial.scenes) {
		json_t *results = json_object();

		for (unsigned i = 0; i < trials->change_count; i++)
			json_put(results, trials->changes[i].name,
			         try_change(&trial, &trials->changes[i], table));
		if (compared)
			json_object_set(trial.row, "changes", results);
		json_decref(results);
	}
	json_array_append_new(json_at(analysis->report, kind), trial.row);
	snapshot_free(&spare);
}

static bool add_modulo_table(json_t *result, json_t *scenes, const struct what_if *change,
                             struct error *error)
{
	struct balance balance;
	bool ok = modulo_balance(&balance, change->after, error);

	if (ok)
		json_put(result, "balance", describe_balance(&balance, change->after));
	if (ok && scenes) {
		json_t *scene = scene_of_modulo(change->before, change->after, &balance, error);

		json_object_set(scene, "figures", result);
		ok = scene && (json_put(scenes, change->name, scene) || fail_memory(error));
	}
	balance_free(&balance);
	return ok;
}

static bool add_modulo(const struct trials *trials, struct error *error)
{
	const struct analysis *analysis = trials->analysis;
	const struct what_if none = {"none", &analysis->ring->cluster, &analysis->ring->cluster};
	json_t *row = json_pack("{ss sb s{}}", "strategy", "hash % N", "current", false, "changes");

	if (json_array_append_new(json_at(analysis->report, "strategies"), row))
		return fail_memory(error);
	json_t *scenes = start_view(analysis, "modulo", row);
	bool ok = add_modulo_table(row, scenes, &none, error);

	for (unsigned i = 0; ok && i < trials->change_count; i++) {
		const struct what_if *change = &trials->changes[i];
		json_t *result = describe_modulo(change->before, change->after, error);

		ok = (json_put(json_at(row, "changes"), change->name, result) ||
		      fail_memory(error)) &&
		     add_modulo_table(result, scenes, change, error);
	}
	return ok;
}

static json_t *describe_members(const struct cluster *cluster)
{
	json_t *members = json_array();

	for (uint32_t i = 0; i < cluster->node_count; i++)
		json_array_append_new(members, json_pack("{ss ss}", "id", cluster->nodes[i].id,
		                                         "zone", cluster->nodes[i].zone));
	return members;
}

static void add_change(struct trials *trials, struct what_if change, const char *node,
                       json_t *summary)
{
	const struct analysis *analysis = trials->analysis;

	trials->changes[trials->change_count++] = change;
	json_array_append_new(
		json_at(analysis->report, "changes"),
		json_pack("{ss ss? so}", "name", change.name, "node", node, "summary", summary));
	if (analysis->pictures)
		json_put(json_at(analysis->pictures, "members"), change.name,
		         describe_members(change.after));
}

// A ring at its limit of nodes has no join to try, and an empty one no leave.
static bool choose_changes(struct trials *trials, struct error *error)
{
	const struct analysis *analysis = trials->analysis;
	const struct cluster *cluster = &analysis->ring->cluster;
	const char *joiner, *leaver = analysis->arguments->remove;
	struct error ignored;

	if (leaver && !cluster_find_node(cluster, leaver))
		return fail(error, "--remove: ring %s has no node \"%s\"", cluster->name, leaver);
	if (analysis->before)
		add_change(trials, (struct what_if){"given", &analysis->before->cluster, cluster},
		           NULL, json_string("This file is applied"));
	if (what_if_join(&trials->joined, cluster, &joiner, &ignored))
		add_change(trials, (struct what_if){"join", cluster, &trials->joined}, joiner,
		           json_string("A node joins"));
	if (what_if_leave(&trials->left, cluster, &leaver, &ignored))
		add_change(trials, (struct what_if){"leave", cluster, &trials->left}, leaver,
		           json_sprintf("%s leaves", leaver));
	return true;
}

bool analysis_add_trials(struct analysis *analysis, struct error *error)
{
	const struct cluster *cluster = &analysis->ring->cluster;
	struct trials trials = {.analysis = analysis};
	uint32_t steps[MAX_SWEEP_STEPS];
	const unsigned step_count = sweep_steps(cluster, steps);

	if (json_object_update_new(analysis->report,
	                           json_pack("{s[] s[] s[]}", "sweep", "changes", "strategies")) ||
	    (analysis->pictures &&
	     json_object_update_new(analysis->pictures,
	                            json_pack("{s[] s{}}", "views", "members"))))
		return fail_memory(error);
	bool ok = choose_changes(&trials, error);

	for (unsigned i = 0; ok && i < step_count; i++)
		run_trial(&trials, "sweep", STRATEGY_RING, steps[i]);
	// Other strategies need what only their own files give, such as tokens.
	for (enum strategy strategy = 0; ok && strategy < STRATEGY_COUNT; strategy++)
		if (strategy == STRATEGY_RING || strategy_has_partitions(strategy) ||
		    strategy == cluster->strategy)
			run_trial(&trials, "strategies", strategy, cluster->vnodes);
	ok = ok && add_modulo(&trials, error);
	cluster_free(&trials.joined);
	cluster_free(&trials.left);
	return ok;
}

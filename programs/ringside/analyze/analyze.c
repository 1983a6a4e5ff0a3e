#include "programs/ringside/analyze/analyze.h"

#include "programs/ringside/page/page.h"

static json_t *describe_nodes(const struct analysis *analysis)
{
	const struct cluster *cluster = &analysis->ring->cluster;
	json_t *nodes = json_array();

	for (uint32_t i = 0; i < cluster->node_count; i++) {
		json_t *node = json_pack("{ss}", "id", cluster->nodes[i].id);

		json_object_update_new(node, describe_node(&analysis->balance, cluster, i));
		json_array_append_new(nodes, node);
	}
	return nodes;
}

static bool start_report(struct analysis *analysis, struct error *error)
{
	const struct snapshot *ring = analysis->ring;

	if (!balance_measure(&analysis->balance, ring, error))
		return false;
	// clang-format off
	analysis->report = json_pack("{ss sI ss si si si s{so} so}",
		"ring", ring->cluster.name,
		"epoch", (json_int_t)ring->record.epoch,
		"strategy", strategy_names[ring->cluster.strategy],
		"replicas", ring->cluster.replicas,
		"nodes", ring->cluster.node_count,
		"tokens", ring->ranges.count,
		"balance", "hash_space", describe_balance(&analysis->balance, &ring->cluster),
		"by_node", describe_nodes(analysis));
	// clang-format on
	if (analysis->arguments->html)
		analysis->pictures =
			json_pack("{ss sO}", "command", "analyze", "report", analysis->report);
	return (analysis->report && (analysis->pictures || !analysis->arguments->html)) ||
	       fail_memory(error);
}

static bool analyze(struct analysis *analysis, struct error *error)
{
	const struct arguments *arguments = analysis->arguments;

	// The trace may take a while, so it waits until every option has proved good.
	if (!start_report(analysis, error) || !analysis_add_outages(analysis, error) ||
	    !analysis_add_trials(analysis, error) ||
	    !analysis_add_recommendation(analysis, error) ||
	    (arguments->trace && !analysis_add_traffic(analysis, error)) ||
	    (arguments->html &&
	     !page_write(arguments->html, json_incref(analysis->pictures), error)))
		return false;
	if (arguments->json)
		output_json(analysis->report);
	else
		analysis_print(analysis->report, arguments->top);
	return true;
}

static bool load(const struct arguments *arguments, struct snapshot *before, struct snapshot *ring,
                 struct error *error)
{
	if (arguments->columns && !arguments->trace)
		return fail_as(error, ERROR_USAGE, "--columns needs --trace");
	if (arguments->operands.count && (arguments->ring || arguments->epoch))
		return fail_as(error, ERROR_USAGE, "FILE goes with neither --ring nor --epoch");
	if (arguments->operands.count)
		return source_load_change(arguments, arguments->operands.words[0], before, ring,
		                          error);
	if (!arguments->store || arguments->from)
		return fail_as(error, ERROR_USAGE, "usage: ringside analyze %s",
		               analyze_command.usage);
	return source_load(arguments, ring, error);
}

// A snapshot keeps only what its own strategy uses. For the others to see just the change, the rest
// is taken from the file.
static void fill_in(struct cluster *before, const struct cluster *after)
{
	if (!strategy_has_partitions(before->strategy))
		before->partitions = after->partitions;
	for (uint32_t i = 0; !strategy_has_order(before->strategy) && i < before->node_count; i++) {
		const struct node *node = cluster_find_node(after, before->nodes[i].id);

		before->nodes[i].position = node ? node->position : after->node_count + 1 + i;
	}
}

static bool run(const struct arguments *arguments, struct error *error)
{
	struct snapshot before = {0}, ring = {0};
	struct analysis analysis = {.arguments = arguments, .ring = &ring};
	bool ok = source_check_output(arguments, arguments->html, error) &&
	          load(arguments, &before, &ring, error);

	if (ok && unless_zeroed(&before) && snapshot_digest(&before) != snapshot_digest(&ring)) {
		fill_in(&before.cluster, &ring.cluster);
		analysis.before = &before;
	}
	ok = ok && analyze(&analysis, error);
	json_decref(analysis.pictures);
	json_decref(analysis.report);
	balance_free(&analysis.balance);
	snapshot_free(&before);
	snapshot_free(&ring);
	return ok;
}

static bool option_target(void *field, const char *text, struct error *error)
{
	return option_real(field, text, error) &&
	       (*(double *)field > 1 || fail(error, "is a ratio above 1, such as 1.05"));
}

static const struct option_spec options[] = {
	STORE_OPTION,
	RING_OPTION,
	EPOCH_OPTION,
	FROM_OPTION,
	OPTION("trace", "FILE", option_text, trace,
               "replay CSV or TSV of key, bytes, requests; - for standard input"),
	OPTION("columns", "LIST", option_text, columns, "the trace's columns, such as -,key,bytes"),
	OPTION("down", "NODE", option_name, down, "see what happens with it down; may be repeated"),
	OPTION("down-zone", "ZONE", option_name, down_zones, "the same for a zone"),
	OPTION("remove", "NODE", option_text, remove,
               "the node that leaves in the comparison (the last)"),
	OPTION("target", "RATIO", option_target, target,
               "the fullest node over its share, to recommend for (1.05)"),
	TOP_OPTION,
	HTML_OPTION,
	JSON_OPTION,
	{0},
};

const struct command analyze_command = {
	.name = "analyze",
	.usage = "FILE [--store STORE | --from FILE] | --store STORE",
	.summary =
		"measure balance, replay a trace, try failures, and compare vnodes and strategies",
	.max_operands = 1,
	.options = options,
	.run = run,
};

// Reads the sweep and the comparison, and says what to do about balance.
#include "programs/ringside/analyze/analyze.h"

#define DEFAULT_TARGET 1.05

static double fullest_of(const json_t *row)
{
	return json_number_at(row, "balance.copies.max_over_fair");
}

static bool meets(const json_t *row, double target)
{
	return fullest_of(row) > 0 && fullest_of(row) <= target;
}

// The fewest vnodes from which on every step meets the target, so that one lucky draw does not
// count.
static const json_t *fewest_vnodes(const json_t *sweep, double target)
{
	const json_t *fewest = NULL;

	for (size_t i = json_array_size(sweep); i-- > 0 && meets(json_array_get(sweep, i), target);)
		fewest = json_array_get(sweep, i);
	return fewest;
}

static const json_t *find_row(const json_t *rows, const char *strategy)
{
	const json_t *row;
	size_t index;

	json_array_foreach(rows, index, row)
		if (!strcmp(json_text_at(row, "strategy"), strategy))
			return row;
	return NULL;
}

static json_t *describe_option(const json_t *row)
{
	const double vnodes = json_number_at(row, "vnodes");
	char setting[64];

	if (vnodes)
		snprintf(setting, sizeof(setting), "ring with vnodes: %.0f", vnodes);
	else
		snprintf(setting, sizeof(setting), "strategy: %s", json_text_at(row, "strategy"));
	return json_sprintf("%s (%s, a snapshot of %s, %s ns a lookup)", setting,
	                    AS(RATIO, fullest_of(row)),
	                    AS(BYTES, json_number_at(row, "snapshot_bytes")),
	                    AS(TENTHS, json_number_at(row, "lookup_ns")));
}

static json_t *word(enum strategy strategy, const json_t *current, const json_t *best,
                    const json_t *other, double target)
{
	if (!best && strategy_is_mirror(strategy))
		return json_sprintf(
			"The fullest node has %s its share. This ring only mirrors %s, so "
			"rebalance there and import again.",
			AS(RATIO, fullest_of(current)), strategy_names[strategy]);
	if (!best)
		return json_sprintf("Nothing tried keeps every node within %gx of its share.",
		                    target);
	if (best == current)
		return json_sprintf(
			"Keep this placement: the fullest node has %s its share, within %gx.",
			AS(RATIO, fullest_of(current)), target);
	json_t *first = describe_option(best), *second = other ? describe_option(other) : NULL;
	json_t *text = json_sprintf(
		"To keep every node within %gx of its share, use %s%s%s. That moves data, so "
		"see `ringside plan` first.",
		target, json_string_value(first), second ? ", or " : "",
		second ? json_string_value(second) : "");

	json_decref(first);
	json_decref(second);
	return text;
}

bool analysis_add_recommendation(struct analysis *analysis, struct error *error)
{
	const double target =
		analysis->arguments->target ? analysis->arguments->target : DEFAULT_TARGET;
	const json_t *strategies = json_at(analysis->report, "strategies");
	const json_t *current = find_row(strategies, json_text_at(analysis->report, "strategy"));
	const enum strategy strategy = analysis->ring->cluster.strategy;
	// From an imported ring `balanced` moves only the excess, and new tokens nearly everything.
	const json_t *ring = strategy_is_imported(strategy)
	                             ? NULL
	                             : fewest_vnodes(json_at(analysis->report, "sweep"), target);
	const json_t *best = find_row(strategies, strategy_names[STRATEGY_BALANCED]), *other = ring;

	if (!meets(best, target) || strategy_is_mirror(strategy))
		best = NULL;
	// Of two ways to the target, the smaller snapshot is the better.
	if (ring && (!best || json_number_at(ring, "snapshot_bytes") <
	                              json_number_at(best, "snapshot_bytes"))) {
		other = best;
		best = ring;
	}
	if (meets(current, target))
		best = current;
	// clang-format off
	return json_put(analysis->report, "recommendation", json_pack("{sf sb sO? sO? so}",
		"target", target,
		"keep", best && best == current,
		"strategy", json_at(best, "strategy"),
		"vnodes", json_at(best == current && json_at(best, "vnodes") ? best : ring, "vnodes"),
		"text", word(strategy, current, best, other, target))) || fail_memory(error);
	// clang-format on
}

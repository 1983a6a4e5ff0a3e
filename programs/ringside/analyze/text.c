// An analysis for people, made from its JSON.
#include "programs/ringside/analyze/analyze.h"

// With one replica every copy is a primary, and columns about primaries would only repeat others.
static void print_table(const json_t *report, const struct column *columns, const json_t *rows,
                        size_t top)
{
	struct column shown[16] = {0}, *next = shown;

	for (; columns->heading; columns++)
		if (json_number_at(report, "replicas") > 1 || !strstr(columns->path, "primar"))
			*next++ = *columns;
	output_top(shown, rows, top);
}

// A copy of the row that says under `key` what it is.
static json_t *labelled(const json_t *row, const char *key, const char *label)
{
	json_t *copy = json_copy((json_t *)row);

	json_put(copy, key, json_string(label));
	return copy;
}

static void print_balance(const json_t *report)
{
	static const struct column columns[] = {
		{"BY", "by", UNIT_PLAIN},
		{"MAX/FAIR", "copies.max_over_fair", UNIT_RATIO},
		{"CV", "copies.cv", UNIT_SHARE},
		{"FULLEST", "copies.fullest", UNIT_PLAIN},
		{"PRIMARIES: MAX/FAIR", "primaries.max_over_fair", UNIT_RATIO},
		{"CV", "primaries.cv", UNIT_SHARE},
		{"FULLEST", "primaries.fullest", UNIT_PLAIN},
		{0},
	};
	json_t *rows = json_array(), *balance;
	const char *name;

	json_object_foreach(json_at(report, "balance"), name, balance)
		json_array_append_new(
			rows,
			labelled(balance, "by", strcmp(name, "hash_space") ? name : "hash space"));
	puts("\nBalance");
	print_table(report, columns, rows, SIZE_MAX);
	json_decref(rows);
}

static void print_nodes(const json_t *report, size_t top)
{
	static const struct column columns[] = {
		{"NODE", "id", UNIT_PLAIN},
		{"ZONE", "zone", UNIT_PLAIN},
		{"WEIGHT", "weight", UNIT_PLAIN},
		{"HASH SPACE", "share", UNIT_FINE_SHARE},
		{"OVER FAIR", "over_fair", UNIT_RATIO},
		{"AS PRIMARY", "primary_share", UNIT_FINE_SHARE},
		{"KEYS", "keys.share", UNIT_FINE_SHARE},
		{"BYTES", "bytes.share", UNIT_FINE_SHARE},
		{"REQUESTS", "requests.share", UNIT_FINE_SHARE},
		{0},
	};
	const bool by_requests = json_at(report, "balance.requests");
	json_t *rows = json_sorted(json_at(report, "by_node"),
	                           by_requests ? "requests.over_fair" : "over_fair");

	printf("\nNodes, %s first\n", by_requests ? "busiest" : "fullest");
	print_table(report, columns, rows, top);
	if (json_array_size(rows) > top)
		printf("and %zu more (see --top)\n", json_array_size(rows) - top);
	json_decref(rows);
}

static void print_trace(const json_t *trace)
{
	static const struct column columns[] = {
		{"REQUESTS", "requests", UNIT_PLAIN}, {"AT MOST", "at_most", UNIT_PLAIN},
		{"SHARE", "share", UNIT_FINE_SHARE},  {"PRIMARY", "primary", UNIT_PLAIN},
		{"KEY", "label", UNIT_PLAIN},         {0},
	};
	json_t *rows = json_deep_copy(json_at(trace, "hottest")), *key;
	size_t index;

	json_array_foreach(rows, index, key) {
		if (json_equal(json_at(key, "requests"), json_at(key, "at_most")))
			json_object_del(key, "at_most");
		if (json_is_true(json_at(key, "cut")))
			json_put(key, "label", json_sprintf("%s...", json_text_at(key, "label")));
	}
	if (json_array_size(rows)) {
		puts("\nHottest keys");
		output_top(columns, rows, SIZE_MAX);
	}
	json_decref(rows);
}

static void print_outages(const json_t *report)
{
	static const struct column columns[] = {
		{"DOWN", "down", UNIT_PLAIN},
		{"KEYS THAT LOSE: A COPY", "copy_down", UNIT_SHARE},
		{"THEIR MAJORITY", "majority_down", UNIT_SHARE},
		{"EVERY COPY", "all_down", UNIT_SHARE},
		{"HEIRS", "heirs", UNIT_PLAIN},
		{"HARDEST HIT", "hardest_hit", UNIT_PLAIN},
		{"ITS LOAD", "growth", UNIT_RATIO},
		{0},
	};

	puts("\nOutages");
	output_top(columns, json_at(report, "outages"), SIZE_MAX);
}

static void print_errors(const json_t *rows)
{
	const json_t *row;
	size_t index;

	json_array_foreach(rows, index, row)
		if (json_at(row, "error"))
			printf("%s: %s\n", json_text_at(row, "strategy"),
			       json_text_at(row, "error"));
}

static void print_trials(const json_t *report, const char *title, struct column first,
                         const json_t *trials)
{
	const struct column columns[] = {
		{"", "mark", UNIT_PLAIN},
		first,
		{"TOKENS", "tokens", UNIT_PLAIN},
		{"MAX/FAIR", "balance.copies.max_over_fair", UNIT_RATIO},
		{"CV", "balance.copies.cv", UNIT_SHARE},
		{"PRIMARIES", "balance.primaries.max_over_fair", UNIT_RATIO},
		{"SNAPSHOT", "snapshot_bytes", UNIT_BYTES},
		{"NS/LOOKUP", "lookup_ns", UNIT_TENTHS},
		{0},
	};
	json_t *rows = json_array(), *row;
	size_t index;

	json_array_foreach(trials, index, row)
		json_array_append_new(
			rows,
			labelled(row, "mark", json_is_true(json_at(row, "current")) ? "*" : ""));
	printf("\n%s\n", title);
	print_table(report, columns, rows, SIZE_MAX);
	print_errors(rows);
	json_decref(rows);
}

static void print_change(const json_t *report, const json_t *change)
{
	static const struct column columns[] = {
		{"STRATEGY", "strategy", UNIT_PLAIN},
		{"COPIES MOVED", "copies_moved", UNIT_FINE_SHARE},
		{"LEAST: IF EVEN", "least_from_even.copies_moved", UNIT_FINE_SHARE},
		{"TO BE EVEN", "least.copies_moved", UNIT_FINE_SHARE},
		{"PRIMARIES MOVED", "primaries_moved", UNIT_FINE_SHARE},
		{"MAX/FAIR AFTER", "balance.copies.max_over_fair", UNIT_RATIO},
		{0},
	};
	json_t *rows = json_array(), *row;
	size_t index;

	json_array_foreach(json_at(report, "strategies"), index, row)
		json_array_append_new(rows, labelled(json_at(json_at(row, "changes"),
		                                             json_text_at(change, "name")),
		                                     "strategy", json_text_at(row, "strategy")));
	printf("\n%s\n", json_text_at(change, "summary"));
	print_table(report, columns, rows, SIZE_MAX);
	print_errors(rows);
	json_decref(rows);
}

void analysis_print(const json_t *report, size_t top)
{
	const json_t *trace = json_at(report, "trace"), *change;
	size_t index;

	printf("ring %s: strategy %s, %.0f nodes, %.0f tokens, replicas: %.0f\n",
	       json_text_at(report, "ring"), json_text_at(report, "strategy"),
	       json_number_at(report, "nodes"), json_number_at(report, "tokens"),
	       json_number_at(report, "replicas"));
	if (trace)
		printf("trace: %.0f rows, %s%.0f keys, %s, %.0f requests\n",
		       json_number_at(trace, "rows"),
		       json_is_true(json_at(trace, "keys_estimated")) ? "about " : "",
		       json_number_at(trace, "keys"),
		       json_at(trace, "bytes") ? AS(BYTES, json_number_at(trace, "bytes"))
		                               : "no sizes",
		       json_number_at(trace, "requests"));
	if (!json_is_object(json_at(report, "balance.hash_space.copies"))) {
		puts("No key has an owner.");
		return;
	}
	print_balance(report);
	print_nodes(report, top);
	if (trace)
		print_trace(trace);
	print_outages(report);
	if (json_array_size(json_at(report, "sweep")))
		print_trials(report, "Virtual nodes",
		             (struct column){"VNODES", "vnodes", UNIT_PLAIN},
		             json_at(report, "sweep"));
	print_trials(report, "Strategies", (struct column){"STRATEGY", "strategy", UNIT_PLAIN},
	             json_at(report, "strategies"));
	json_array_foreach(json_at(report, "changes"), index, change)
		print_change(report, change);
	printf("\n%s\n", json_text_at(report, "recommendation.text"));
}

// A change for people, made from its JSON.
#include <math.h>

#include "programs/ringside/change.h"

static bool is_first(const json_t *report)
{
	return json_is_null(json_at(report, "balance.before"));
}

static bool is_published(const json_t *report)
{
	return json_at(report, "checksum");
}

static bool starts_transition(const json_t *report)
{
	return json_is_true(json_at(report, "starts_transition"));
}

static void print_heading(const json_t *report)
{
	const double previous = json_number_at(report, "previous_epoch");
	const double nodes = json_number_at(report, "nodes");

	printf("ring %s", json_text_at(report, "ring"));
	if (json_is_false(json_at(report, "changed")) && previous)
		printf(", epoch %.0f", previous);
	else if (previous)
		printf(", epoch %.0f -> %.0f", previous, previous + 1);
	else if (is_first(report))
		printf(", epoch 1");
	if (json_is_false(json_at(report, "changed")))
		puts(": nothing to change");
	else if (is_first(report))
		printf(": %.0f nodes, %.0f tokens\n", nodes, json_number_at(report, "tokens"));
	else
		printf(": %.0f nodes (%.0f added, %.0f removed, %.0f changed)\n", nodes,
		       json_number_at(report, "nodes_added"),
		       json_number_at(report, "nodes_removed"),
		       json_number_at(report, "nodes_changed"));
}

static void print_settings(const json_t *report)
{
	const json_t *setting;
	size_t index;

	json_array_foreach(json_at(report, "settings_changed"), index, setting) {
		printf("%s: ", json_text_at(setting, "name"));
		json_dumpf(json_at(setting, "before"), stdout, JSON_ENCODE_ANY);
		fputs(" -> ", stdout);
		json_dumpf(json_at(setting, "after"), stdout, JSON_ENCODE_ANY);
		putchar('\n');
	}
}

static const char *field_text(char text[UNIT_TEXT_SIZE], const json_t *side, const char *key)
{
	const json_t *value = json_at(side, key);

	return json_is_number(value) ? unit_text(text, UNIT_PLAIN, json_number_value(value))
	                             : json_text_at(side, key);
}

// "a", or "a -> b" where the field changes.
static json_t *field_cell(const json_t *member, const char *key)
{
	const json_t *before = json_at(member, "before"), *after = json_at(member, "after");
	char texts[2][UNIT_TEXT_SIZE];
	const char *old = field_text(texts[0], json_is_null(before) ? after : before, key);
	const char *new = field_text(texts[1], json_is_null(after) ? before : after, key);

	return strcmp(old, new) ? json_sprintf("%s -> %s", *old ? old : "-", *new ? new : "-")
	                        : json_string(new);
}

static json_t *share_cell(const json_t *report, double before, double after, const char *suffix)
{
	if (is_first(report))
		return json_sprintf("%s%s", AS(FINE_SHARE, after), suffix);
	return json_sprintf("%s -> %s%s", AS(FINE_SHARE, before), AS(FINE_SHARE, after), suffix);
}

static json_t *member_row(const json_t *report, const json_t *member)
{
	const char *change = json_text_at(member, "change");
	const bool changed = !strcmp(change, "changed");
	const bool readdressed = changed && !json_equal(json_at(member, "before.address"),
	                                                json_at(member, "after.address"));

	// clang-format off
	return json_pack("{ss sO so so so so*}",
		"mark", changed ? "~" : strcmp(change, "added") ? "-" : "+",
		"id", json_at(member, "id"),
		"zone", field_cell(member, "zone"),
		"weight", field_cell(member, "weight"),
		"share", share_cell(report, json_number_at(member, "before.share"),
		                    json_number_at(member, "after.share"), ""),
		"address", readdressed ? field_cell(member, "address") : NULL);
	// clang-format on
}

// Nodes that share one row.
struct group {
	unsigned count;
	double before, after;
};

static void add_group_row(json_t *rows, const json_t *report, const struct group *group,
                          const char *noun)
{
	const unsigned count = group->count;

	if (count)
		json_array_append_new(
			rows,
			json_pack("{so so}", "id", json_sprintf("%u %s", count, noun), "share",
		                  share_cell(report, group->before / count, group->after / count,
		                             count > 1 ? " on average" : "")));
}

static void print_members(const json_t *report, size_t top)
{
	static const struct column columns[] = {
		{"", "mark", UNIT_PLAIN},
		{"NODE", "id", UNIT_PLAIN},
		{"ZONE", "zone", UNIT_PLAIN},
		{"WEIGHT", "weight", UNIT_PLAIN},
		{"SHARE", "share", UNIT_PLAIN},
		{"ADDRESS", "address", UNIT_PLAIN},
		{0},
	};
	struct group same = {0}, unlisted = {0};
	json_t *rows = json_array(), *member;
	size_t index;

	json_array_foreach(json_at(report, "by_node"), index, member) {
		struct group *group =
			strcmp(json_text_at(member, "change"), "same") ? &unlisted : &same;

		if (group == &unlisted && json_array_size(rows) < top) {
			json_array_append_new(rows, member_row(report, member));
			continue;
		}
		group->count++;
		group->before += json_number_at(member, "before.share");
		group->after += json_number_at(member, "after.share");
	}
	add_group_row(rows, report, &unlisted, "more (see --top)");
	add_group_row(rows, report, &same, "unchanged");
	if (json_array_size(rows)) {
		putchar('\n');
		output_top(columns, rows, SIZE_MAX);
	}
	json_decref(rows);
}

static void print_transfers(const json_t *report, size_t top)
{
	static const struct column columns[] = {
		{"FROM", "from", UNIT_PLAIN},
		{"TO", "to", UNIT_PLAIN},
		{"KEYS", "share", UNIT_FINE_SHARE},
		{"BYTES", "bytes", UNIT_BYTES},
		{0},
	};
	const json_t *transfers = json_at(report, "transfers");
	const size_t shown = min_u64(top, json_array_size(transfers));
	const size_t count = (size_t)json_number_at(report, "transfer_count");

	if (!count)
		return;
	putchar('\n');
	output_top(columns, transfers, top);
	if (count > shown)
		printf("and %zu smaller transfers\n", count - shown);
}

static void print_moved(const json_t *report, const char *verb, const char *what, const char *key)
{
	const bool uneven = json_is_true(json_at(report, "stays_uneven"));
	const double least =
		json_number_at(json_at(report, uneven ? "least_from_even" : "least"), key);
	char bytes_key[32];

	snprintf(bytes_key, sizeof(bytes_key), "%s_bytes", key);
	printf("%s %s of %s", verb, AS(SHARE, json_number_at(report, key)), what);
	if (json_at(report, bytes_key))
		printf(", %s", AS(BYTES, json_number_at(report, bytes_key)));
	// A random strategy can move less than the least, by leaving a node short of its share.
	printf(" (least possible %s%s, hash %% N %s).\n", AS(SHARE, least),
	       json_number_at(report, key) < 0.99 * least ? " for even shares" : "",
	       AS(SHARE, json_number_at(json_at(report, "modulo"), key)));
}

static void print_fullest(const json_t *report, const char *label, enum duty duty)
{
	const json_t *before = json_at(json_at(report, "balance.before"), duty_names[duty]);
	const json_t *after = json_at(json_at(report, "balance.after"), duty_names[duty]);

	if (!json_is_object(after))
		return;
	printf("%s: %s, %s its share", label, json_text_at(after, "fullest"),
	       AS(RATIO, json_number_at(after, "max_over_fair")));
	if (json_is_object(before))
		printf(" (before: %s)", AS(RATIO, json_number_at(before, "max_over_fair")));
	puts(".");
}

static void print_summary(const json_t *report)
{
	const char *verb = is_published(report) && !starts_transition(report) ? "Moved" : "Moves";
	const bool replicated = json_number_at(report, "replicas") > 1 ||
	                        fabs(json_number_at(report, "primaries_moved") -
	                             json_number_at(report, "copies_moved")) > 1e-9;

	putchar('\n');
	if (json_is_true(json_at(report, "rehashed")))
		puts("The hash changes, so every key counts as moved and all nodes exchange data.");
	if (!is_first(report))
		print_moved(report, verb, replicated ? "primaries" : "keys", "primaries_moved");
	if (!is_first(report) && replicated)
		print_moved(report, verb, "all copies", "copies_moved");
	if (json_is_true(json_at(report, "stays_uneven")) &&
	    json_is_object(json_at(report, "least")))
		printf("The table is uneven already; evening it out as well would move %s.\n",
		       AS(SHARE, json_number_at(report, "least.copies_moved")));
	print_fullest(report, "Fullest node", DUTY_COPIES);
	if (replicated)
		print_fullest(report, "Most primaries", DUTY_PRIMARIES);
	if (!json_is_object(json_at(report, "balance.after.copies")))
		puts("No key has an owner.");
}

void change_print(const json_t *report, const struct arguments *arguments)
{
	if (arguments->json) {
		output_json(report);
		return;
	}
	print_heading(report);
	if (json_is_false(json_at(report, "changed")))
		return;
	print_settings(report);
	print_members(report, arguments->top);
	print_transfers(report, arguments->top);
	print_summary(report);
	if (json_is_true(json_at(report, "replaces_machines")))
		puts("A node with a new address counts as an empty machine; --same-data says "
		     "otherwise.");
	if (starts_transition(report) && is_published(report))
		puts("A transition has begun, and reads stay where they are. Next: ringside "
		     "migrate run");
	else if (starts_transition(report))
		puts("The ring is staged, so this starts a transition for `ringside migrate run`.");
}

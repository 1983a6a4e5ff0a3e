// `plan`: all that `apply` does, but for publishing.
#include "programs/ringside/change.h"
#include "programs/ringside/page/page.h"
#include "programs/ringside/saved_plan.h"

// The line is there to be pasted into a shell, where a path must stay one word of text.
static void print_word(const char *word)
{
	static const char plain[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.,/:@";

	if (!word[strspn(word, plain)]) {
		printf(" %s", word);
		return;
	}
	fputs(" '", stdout);
	for (; *word; word++)
		printf(*word == '\'' ? "'\\''" : "%c", *word);
	putchar('\'');
}

static void print_next_step(const struct change *change, const struct arguments *arguments)
{
	bool possible = true, needs_yes = false;
	const json_t *guard;
	size_t index;

	json_array_foreach(change->guards, index, guard) {
		const char *option = json_text_at(guard, "option");

		printf("Apply would refuse: %s.\n", json_text_at(guard, "message"));
		possible &= *option != 0;
		needs_yes |= !strcmp(option, "--yes");
	}
	fputs("Nothing has changed yet.", stdout);
	if (possible) {
		fputs(arguments->save ? " Next: ringside apply --plan" : " Next: ringside apply",
		      stdout);
		print_word(arguments->save ? arguments->save : arguments->operands.words[0]);
		fputs(" --store", stdout);
		print_word(arguments->store ? arguments->store : "STORE");
		// In brackets, so that accepting takes more than a paste.
		printf("%s%s", arguments->same_data ? " --same-data" : "",
		       needs_yes ? " [--yes]" : "");
	}
	putchar('\n');
}

static bool write_page(const char *path, const struct change *change, json_t *report,
                       struct error *error)
{
	json_t *scene = scene_of(change->before, change->after, &change->new_balance, error);

	return scene && page_write(path,
	                           json_pack("{ss sO so}", "command", "plan", "report", report,
	                                     "scene", scene),
	                           error);
}

static bool run(const struct arguments *arguments, struct error *error)
{
	struct snapshot before = {0}, after = {0};
	struct change change = {0};
	json_t *report = NULL;

	if (arguments->save && !arguments->store)
		return fail_as(error, ERROR_USAGE, "--save needs the --store that the plan is for");
	const bool ok =
		source_check_output(arguments, arguments->save, error) &&
		source_check_output(arguments, arguments->html, error) &&
		source_load_change(arguments, arguments->operands.words[0], &before, &after,
	                           error) &&
		change_measure(&change, unless_zeroed(&before), &after, arguments->same_data,
	                       error) &&
		(report = change_report(&change, arguments, true, error)) &&
		(!arguments->save ||
	         saved_plan_write(arguments->save, unless_zeroed(&before), &after, error)) &&
		(!arguments->html || write_page(arguments->html, &change, report, error));

	if (ok)
		change_print(report, arguments);
	if (ok && change.changed && !arguments->json)
		print_next_step(&change, arguments);
	json_decref(report);
	change_free(&change);
	snapshot_free(&before);
	snapshot_free(&after);
	return ok;
}

static const struct option_spec options[] = {
	STORE_OPTION,
	FROM_OPTION,
	REPORT_OPTIONS,
	OPTION("save", "PLAN", option_text, save, "keep this very change for `apply --plan`"),
	HTML_OPTION,
	JSON_OPTION,
	{0},
};

const struct command plan_command = {
	.name = "plan",
	.usage = "FILE [--store STORE | --from FILE]",
	.summary = "show what applying a cluster file would move, and the balance after",
	.min_operands = 1,
	.max_operands = 1,
	.options = options,
	.run = run,
};

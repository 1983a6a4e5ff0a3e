// `apply` and `rollback`: two ways to choose the next placement.
#include "programs/ringside/change.h"
#include "programs/ringside/saved_plan.h"
#include "snapshot/config/text.h"
#include "snapshot/placement/placement.h"

static bool run_apply(const struct arguments *arguments, struct error *error)
{
	if (!arguments->plan == !arguments->operands.count)
		return fail_as(error, ERROR_USAGE, "usage: ringside apply %s", apply_command.usage);
	struct store *store = source_open_store(arguments, error);
	struct snapshot current = {0}, next = {0};
	const bool ok =
		store &&
		(arguments->plan ? saved_plan_load(arguments->plan, store, &current, &next, error)
	                         : source_load_change(arguments, arguments->operands.words[0],
	                                              &current, &next, error)) &&
		change_publish(arguments, store, unless_zeroed(&current), &next, error);

	snapshot_free(&current);
	snapshot_free(&next);
	store_close(store);
	return ok;
}

static bool restore(const struct arguments *arguments, struct store *store,
                    const struct snapshot *current, uint64_t epoch, struct error *error)
{
	struct snapshot next;

	if (!epoch)
		return fail(error, "ring %s has no earlier epoch", current->cluster.name);
	if (!store_load_epoch(store, current, epoch, &next, error))
		return false;
	next.record.restores = epoch;
	const bool ok = placement_renumber(&next, current, error) &&
	                change_publish(arguments, store, current, &next, error);

	snapshot_free(&next);
	return ok;
}

static bool run_rollback(const struct arguments *arguments, struct error *error)
{
	struct snapshot current = {0};
	uint64_t epoch = 0;

	if (arguments->operands.count &&
	    !text_to_integer(arguments->operands.words[0], 1, INT64_MAX, &epoch, error)) {
		error->kind = ERROR_USAGE;
		return fail_within(error, "EPOCH");
	}
	struct store *store = source_open_store(arguments, error);
	const bool ok = store && store_load_current(store, arguments->ring, &current, error) &&
	                restore(arguments, store, &current,
	                        epoch ? epoch : current.record.epoch - 1, error);

	snapshot_free(&current);
	store_close(store);
	return ok;
}

const struct command apply_command = {
	.name = "apply",
	.usage = "(FILE | --plan PLAN) --store DIRECTORY",
	.summary = "publish a cluster file as the ring's next epoch",
	.max_operands = 1,
	.options =
		(const struct option_spec[]){STORE_OPTION,
                                             OPTION("plan", "PLAN", option_text, plan,
                                                    "what `plan --save` wrote, in place of FILE"),
                                             CHANGE_OPTIONS,
                                             JSON_OPTION,
                                             {0}},
	.run = run_apply,
};

const struct command rollback_command = {
	.name = "rollback",
	.usage = "[EPOCH] --store DIRECTORY",
	.summary = "publish an earlier placement, by default the last, as a new epoch",
	.max_operands = 1,
	.options =
		(const struct option_spec[]){
			STORE_OPTION, RING_OPTION, CHANGE_OPTIONS, JSON_OPTION, {0}},
	.run = run_rollback,
};

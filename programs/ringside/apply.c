// `apply` and `rollback`: two ways to choose the next placement.
#include <inttypes.h>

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

// Epochs of health and of transitions lie between one settled placement and the next.
static bool load_last_placement(struct store *store, const struct snapshot *current,
                                struct snapshot *earlier, struct error *error)
{
	const uint64_t digest = snapshot_digest(current);

	for (uint64_t epoch = current->record.epoch - 1; epoch; epoch--) {
		if (!store_keeps_epoch(current, epoch))
			continue;
		if (!store_load_epoch(store, current, epoch, earlier, error))
			return false;
		if (!earlier->state.target && snapshot_digest(earlier) != digest)
			return true;
		snapshot_free(earlier);
	}
	return fail(error, "ring %s has no earlier epoch with another placement",
	            current->cluster.name);
}

static bool load_placement(struct store *store, const struct snapshot *current, uint64_t epoch,
                           struct snapshot *earlier, struct error *error)
{
	// The current epoch stands in during a transition, which is then refused as an apply is.
	if (current->state.target)
		return snapshot_copy(earlier, current, error);
	if (!epoch)
		return load_last_placement(store, current, earlier, error);
	return store_load_epoch(store, current, epoch, earlier, error) &&
	       (!earlier->state.target ||
	        fail_as(error, ERROR_REFUSED,
	                "epoch %" PRIu64 " was a step of a transition; the ring was last settled "
	                "before it at epoch %" PRIu64,
	                epoch, earlier->state.began_epoch - 1));
}

static bool restore(const struct arguments *arguments, struct store *store,
                    const struct snapshot *current, uint64_t epoch, struct error *error)
{
	struct snapshot next = {0};
	bool ok = load_placement(store, current, epoch, &next, error);

	ring_state_free(&next.state);
	next.record.restores = next.record.epoch;
	ok = ok && placement_renumber(&next, current, error) &&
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
	                restore(arguments, store, &current, epoch, error);

	snapshot_free(&current);
	store_close(store);
	return ok;
}

const struct command apply_command = {
	.name = "apply",
	.usage = "(FILE | --plan PLAN) --store STORE",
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
	.usage = "[EPOCH] --store STORE",
	.summary = "publish an earlier placement, by default the last, as a new epoch",
	.max_operands = 1,
	.options =
		(const struct option_spec[]){
			STORE_OPTION, RING_OPTION, CHANGE_OPTIONS, JSON_OPTION, {0}},
	.run = run_rollback,
};

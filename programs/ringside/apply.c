// `apply` and `rollback`: two ways to choose the next placement.
#include "programs/ringside/change.h"
#include "snapshot/config/cluster_file.h"
#include "snapshot/config/text.h"
#include "snapshot/placement/placement.h"

static bool apply_cluster(const struct arguments *arguments, struct store *store,
                          const struct cluster *cluster, struct error *error)
{
	struct snapshot loaded, next = {0};
	const struct snapshot *current =
		store_load_current(store, cluster->name, &loaded, error) ? &loaded : NULL;
	const bool ok = (current || error->kind == ERROR_NOT_FOUND) &&
	                (placement_compile(&next, cluster, current, error) ||
	                 fail_within(error, "%s", arguments->operands.words[0])) &&
	                change_publish(arguments, store, current, &next, error);

	snapshot_free(&loaded);
	snapshot_free(&next);
	return ok;
}

static bool run_apply(const struct arguments *arguments, struct error *error)
{
	struct store *store = source_open_store(arguments, error);
	struct cluster cluster = {0};
	const bool ok = store && cluster_file_read(&cluster, arguments->operands.words[0], error) &&
	                apply_cluster(arguments, store, &cluster, error);

	cluster_free(&cluster);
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
	.usage = "FILE --store DIRECTORY",
	.summary = "publish a cluster file as the ring's next epoch",
	.min_operands = 1,
	.max_operands = 1,
	.options = (const struct option_spec[]){STORE_OPTION, CHANGE_OPTIONS, JSON_OPTION, {0}},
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

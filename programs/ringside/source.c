// Where a command finds its ring.
#include <sys/stat.h>

#include "control/stores/stores.h"
#include "programs/ringside/command.h"
#include "snapshot/config/cluster_file.h"
#include "snapshot/placement/placement.h"

struct store *source_open_store(const struct arguments *arguments, struct error *error)
{
	if (arguments->store)
		return store_open(arguments->store, error);
	fail_as(error, ERROR_USAGE, "--store is missing; see --help");
	return NULL;
}

static void note_if_from_scratch(const struct snapshot *snapshot, const char *path)
{
	if (snapshot->from_scratch)
		fprintf(stderr,
		        "ringside: %s is a %s ring with no assignment, so its answers may differ "
		        "from a live ring's; use --store, or a file from `ringside export`\n",
		        path, strategy_names[snapshot->cluster.strategy]);
}

static bool compile_file(struct snapshot *snapshot, const char *path, struct error *error)
{
	if (!cluster_file_compile(snapshot, path, error))
		return false;
	note_if_from_scratch(snapshot, path);
	return true;
}

static bool load_file(const struct arguments *arguments, struct snapshot *snapshot,
                      struct error *error)
{
	if (arguments->store || arguments->epoch)
		return fail_as(error, ERROR_USAGE, "--file goes with neither --store nor --epoch");
	if (!compile_file(snapshot, arguments->file, error))
		return false;
	if (!arguments->ring || !strcmp(arguments->ring, snapshot->cluster.name))
		return true;
	fail(error, "%s describes ring %s, not %s", arguments->file, snapshot->cluster.name,
	     arguments->ring);
	snapshot_free(snapshot);
	return false;
}

bool source_load(const struct arguments *arguments, struct snapshot *snapshot, struct error *error)
{
	*snapshot = (struct snapshot){0};
	if (arguments->file)
		return load_file(arguments, snapshot, error);
	struct store *store = source_open_store(arguments, error);
	bool ok = store && store_load_current(store, arguments->ring, snapshot, error);

	if (ok && arguments->epoch) {
		struct snapshot current = *snapshot;

		ok = store_load_epoch(store, &current, arguments->epoch, snapshot, error);
		snapshot_free(&current);
	}
	store_close(store);
	return ok;
}

static bool load_before(const struct arguments *arguments, const char *ring,
                        struct snapshot *before, struct error *error)
{
	if (arguments->from)
		return compile_file(before, arguments->from, error);
	if (!arguments->store)
		return true;
	struct store *store = source_open_store(arguments, error);
	const bool ok = store && (store_load_current(store, ring, before, error) ||
	                          error->kind == ERROR_NOT_FOUND);

	store_close(store);
	return ok;
}

bool source_load_change(const struct arguments *arguments, const char *path,
                        struct snapshot *before, struct snapshot *after, struct error *error)
{
	struct cluster cluster = {0};

	*before = *after = (struct snapshot){0};
	if (arguments->store && arguments->from)
		return fail_as(error, ERROR_USAGE, "give --store or --from, not both");
	const bool ok = cluster_file_read(&cluster, path, error) &&
	                load_before(arguments, cluster.name, before, error) &&
	                (placement_compile(after, &cluster, unless_zeroed(before), error) ||
	                 fail_within(error, "%s", path));

	cluster_free(&cluster);
	if (ok && !arguments->store && !arguments->from)
		note_if_from_scratch(after, path);
	return ok;
}

bool source_check_output(const struct arguments *arguments, const char *path, struct error *error)
{
	const char *const inputs[] = {arguments->operands.count ? *arguments->operands.words : NULL,
	                              arguments->from, arguments->trace};
	struct stat output, input;

	if (!path || stat(path, &output))
		return true;
	for (size_t i = 0; i < COUNT_OF(inputs); i++)
		if (inputs[i] && !stat(inputs[i], &input) && input.st_dev == output.st_dev &&
		    input.st_ino == output.st_ino)
			return fail_as(error, ERROR_USAGE,
			               "%s is an input, and would be overwritten", path);
	return true;
}

bool option_name(void *field, const char *text, struct error *error)
{
	struct name_list *list = field;

	if (list->count == MAX_LISTED_NAMES)
		return fail(error, "is given more often than the limit of %d", MAX_LISTED_NAMES);
	return option_text(&list->names[list->count++], text, error);
}

// Where a command finds its ring.
#include "programs/ringside/command.h"
#include "snapshot/config/cluster_file.h"

struct store *source_open_store(const struct arguments *arguments, struct error *error)
{
	if (arguments->store)
		return store_open_directory(arguments->store, error);
	fail_as(error, ERROR_USAGE, "--store is missing; see --help");
	return NULL;
}

static bool load_file(const struct arguments *arguments, struct snapshot *snapshot,
                      struct error *error)
{
	if (arguments->store || arguments->epoch)
		return fail_as(error, ERROR_USAGE, "--file goes with neither --store nor --epoch");
	if (!cluster_file_compile(snapshot, arguments->file, error))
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

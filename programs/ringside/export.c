#include "programs/ringside/command.h"
#include "programs/ringside/output.h"
#include "snapshot/config/cluster_file.h"

static void print_text(const json_t *file)
{
	cluster_file_print(stdout, file);
}

static bool run(const struct arguments *arguments, struct error *error)
{
	struct snapshot snapshot;
	const bool ok =
		source_load(arguments, &snapshot, error) &&
		output_result(cluster_file_of(&snapshot), arguments->json, print_text, error);

	snapshot_free(&snapshot);
	return ok;
}

const struct command export_command = {
	.name = "export",
	.usage = "--store STORE",
	.summary = "print a ring as a cluster file",
	.options =
		(const struct option_spec[]){
			STORE_OPTION, RING_OPTION, EPOCH_OPTION, JSON_OPTION, {0}},
	.run = run,
};

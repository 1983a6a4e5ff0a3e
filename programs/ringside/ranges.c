#include <stdlib.h>

#include "programs/ringside/command.h"
#include "programs/ringside/output.h"
#include "snapshot/placement/diff.h"

static char *append_id(char *to, const char *id, bool as_json)
{
	return as_json ? output_json_string(to, id, strlen(id))
	               : output_escaped(to, id, strlen(id), ',');
}

static void print_range(const struct snapshot *snapshot, const struct stretch *range,
                        const uint16_t *index_by_number, bool as_json)
{
	const unsigned width = snapshot->ranges.width,
		       count = row_owner_count(range->rows[0], width);
	char line[64 + MAX_ROW_WIDTH * (ESCAPED_SIZE(MAX_ID_BYTES) + 1)], *at = line;

	if (as_json)
		at = stpcpy(output_hex(stpcpy(at, "{\"first\": \""), range->first),
		            "\", \"last\": \"");
	at = stpcpy(output_hex(at, range->last), as_json ? "\", \"owners\": [" : "\t");
	for (unsigned i = 0; i < count; i++) {
		const uint16_t index = index_by_number[row_node(range->rows[0], width, i)];

		if (i)
			*at++ = ',';
		at = append_id(at, snapshot->cluster.nodes[index].id, as_json);
	}
	at = stpcpy(at, as_json ? "]}\n" : "\n");
	fwrite(line, 1, at - line, stdout);
}

static bool run(const struct arguments *arguments, struct error *error)
{
	struct snapshot snapshot;

	if (!source_load(arguments, &snapshot, error))
		return false;
	const struct snapshot *read = snapshot_read_side(&snapshot);
	struct stretch range = stretch_start(&read->ranges, &read->ranges);
	uint16_t *index_by_number = cluster_index_by_number(&read->cluster);
	const bool ok = index_by_number || fail_memory(error);

	while (ok && stretch_next(&range))
		print_range(read, &range, index_by_number, arguments->json);
	free(index_by_number);
	snapshot_free(&snapshot);
	return ok;
}

const struct command ranges_command = {
	.name = "ranges",
	.usage = "--store STORE | --file FILE",
	.summary = "list every range: its last hash, then its owners",
	.options =
		(const struct option_spec[]){
			STORE_OPTION, FILE_OPTION, RING_OPTION, EPOCH_OPTION, JSON_OPTION, {0}},
	.run = run,
};

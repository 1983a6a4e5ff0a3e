#include "snapshot/snapshot.h"

#include <stdlib.h>

bool ranges_allocate(struct ranges *ranges, size_t count, unsigned width, struct error *error)
{
	if (count > MAX_TOKENS)
		return fail(error, "%zu tokens are more than the limit of %d", count, MAX_TOKENS);
	*ranges = (struct ranges){
		.tokens = calloc(count + 1, sizeof(uint64_t)),
		.rows = calloc(count + 1, ROW_SIZE(width)),
		.count = (uint32_t)count,
		.width = width,
	};
	if (ranges->tokens && ranges->rows)
		return true;
	ranges_free(ranges);
	return fail_memory(error);
}

void ranges_free(struct ranges *ranges)
{
	free(ranges->tokens);
	free(ranges->rows);
	*ranges = (struct ranges){0};
}

void snapshot_free(struct snapshot *snapshot)
{
	cluster_free(&snapshot->cluster);
	ranges_free(&snapshot->ranges);
	ring_state_free(&snapshot->state);
	free(snapshot->history);
	*snapshot = (struct snapshot){0};
}

// By way of its bytes, so that no section can be forgotten.
bool snapshot_copy(struct snapshot *copy, const struct snapshot *snapshot, struct error *error)
{
	struct snapshot original = *snapshot;
	struct bytes file = {0};

	*copy = (struct snapshot){0};
	const bool ok = snapshot_encode(&original, &file, error) &&
	                snapshot_decode(copy, file.data, file.size, error);

	free(file.data);
	return ok;
}

const struct epoch_record *snapshot_find_epoch(const struct snapshot *snapshot, uint64_t epoch)
{
	if (epoch == snapshot->record.epoch)
		return &snapshot->record;
	for (uint32_t i = snapshot->history_count; i-- > 0;)
		if (snapshot->history[i].epoch == epoch)
			return &snapshot->history[i];
	return NULL;
}

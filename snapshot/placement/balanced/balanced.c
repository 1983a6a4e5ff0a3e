// The `balanced` strategy: from the table there is, the fewest new copies that give every node its
// fair share; then, among each row's owners, the fewest new primaries that do the same.
#include <stdlib.h>

#include "snapshot/placement/balanced/layout.h"
#include "snapshot/placement/strategy.h"

// Within these, an exported assignment fits in a cluster file.
enum {
	MAX_RANGES = 1 << 21,
	MAX_COPIES = 1 << 22,
};

static bool check_size(uint64_t ranges, unsigned length, struct error *error)
{
	if (ranges <= MAX_RANGES && ranges * length <= MAX_COPIES)
		return true;
	return fail(
		error,
		"strategy balanced: %u ranges of %u owners are more than the limits of %d ranges "
		"and %d owners in all; lower partitions, or vnodes before leaving `ring`",
		(unsigned)ranges, length, MAX_RANGES, MAX_COPIES);
}

// The partitions, and the ranges that end inside one.
static uint64_t count_pieces(const struct snapshot *start, uint32_t partitions)
{
	uint64_t count = partitions;

	for (uint32_t rank = 0; start && rank < start->ranges.count; rank++)
		count += !hash_ends_part(start->ranges.tokens[rank], partitions);
	return count;
}

static bool joins_next(const struct layout *layout, uint32_t piece)
{
	return !hash_ends_part(layout->pieces[piece].last, layout->partitions) &&
	       !memcmp(layout_owners(layout, piece),
	               layout_owners(layout, layout->pieces[piece].next),
	               layout->length * sizeof(uint16_t));
}

static bool write_ranges(const struct placing *placing, const struct layout *layout,
                         struct ranges *ranges, struct error *error)
{
	uint32_t count = 0;

	for (uint32_t piece = 0; piece < layout->count; piece++)
		count += !joins_next(layout, piece);
	if (!check_size(count, layout->length, error) ||
	    !ranges_allocate(ranges, count, placing->cluster->replicas, error))
		return false;
	for (uint32_t piece = 0, rank = 0; rank < count; piece = layout->pieces[piece].next) {
		if (joins_next(layout, piece))
			continue;
		ranges->tokens[rank] = layout->pieces[piece].last;
		placing_write_row(placing, ranges_row(ranges, rank++), ranges->width,
		                  layout_owners(layout, piece), layout->length);
	}
	return true;
}

static bool balance(struct layout *layout, struct error *error)
{
	struct quota *copies = layout_quotas(layout, DUTY_COPIES, PARTITION_UNITS);
	struct quota *primaries = layout_quotas(layout, DUTY_PRIMARIES, PARTITION_UNITS);
	bool ok = copies && primaries && layout_fill(layout, copies) &&
	          layout_balance(layout, DUTY_COPIES, copies, primaries);

	if (ok && layout->length > 1) {
		layout_restore_primaries(layout);
		ok = layout_balance(layout, DUTY_PRIMARIES, primaries, primaries);
	}
	free(copies);
	free(primaries);
	return ok || fail_memory(error);
}

const struct snapshot *balanced_start(const struct cluster *cluster,
                                      const struct snapshot *previous)
{
	// The store says where the data is now; a file says where it was when it was exported.
	return previous && previous->ranges.count ? previous : cluster->assignment;
}

bool balanced_place(const struct placing *placing, struct ranges *ranges, struct error *error)
{
	const uint32_t partitions = placing->cluster->partitions;
	const struct snapshot *start = balanced_start(placing->cluster, placing->previous);
	struct layout layout = {0};
	const bool ok =
		check_size(count_pieces(start, partitions), placing->diversity.length, error) &&
		layout_load(&layout, &placing->diversity, partitions, start, error) &&
		balance(&layout, error) && write_ranges(placing, &layout, ranges, error);

	layout_free(&layout);
	return ok;
}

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

static bool fits(uint64_t ranges, unsigned length)
{
	return ranges <= MAX_RANGES && ranges * length <= MAX_COPIES;
}

static bool check_size(uint64_t ranges, unsigned length, struct error *error)
{
	if (fits(ranges, length))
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
	if (!ranges_allocate(ranges, count, placing->cluster->replicas, error))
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

static bool place_from(const struct placing *placing, const struct snapshot *start,
                       struct ranges *ranges, struct error *error)
{
	struct layout layout;
	const bool ok = layout_load(&layout, &placing->diversity, placing->cluster->partitions,
	                            start, error) &&
	                balance(&layout, error) && write_ranges(placing, &layout, ranges, error);

	layout_free(&layout);
	return ok;
}

// The leading zeros of the range's size, or 0 if it must stay because it ends a partition.
static unsigned thinness(uint64_t previous, uint64_t last, uint32_t partitions)
{
	return hash_ends_part(last, partitions) ? 0 : __builtin_clzll(last - previous);
}

// Gives about the thinnest sixteenth of the ranges to the owners of the ranges after them.
static void drop_slivers(struct ranges *ranges, uint32_t partitions)
{
	uint32_t counts[64] = {0}, left = ranges->count / 16, kept = 0;
	uint64_t previous = UINT64_MAX;
	unsigned bar = 63;

	for (uint32_t rank = 0; rank < ranges->count; previous = ranges->tokens[rank++])
		counts[thinness(previous, ranges->tokens[rank], partitions)]++;
	for (; bar > 1 && counts[bar] < left; bar--)
		left -= counts[bar];
	for (uint32_t rank = 0; rank < ranges->count; rank++) {
		const unsigned thin = thinness(previous, ranges->tokens[rank], partitions);

		previous = ranges->tokens[rank];
		if (thin == bar && left) {
			left--;
		} else if (thin <= bar) {
			ranges->tokens[kept] = previous;
			memmove(ranges_row(ranges, kept++), ranges_row(ranges, rank),
			        ROW_SIZE(ranges->width));
		}
	}
	ranges->count = kept;
}

// Every change splits some unequal ranges. Rather than refuse for good once there are too many,
// this moves a little more than the least.
static bool coarsen(const struct placing *placing, struct ranges *ranges, struct error *error)
{
	struct snapshot coarse = {.cluster = *placing->cluster, .ranges = *ranges};

	*ranges = (struct ranges){0};
	drop_slivers(&coarse.ranges, placing->cluster->partitions);
	const bool ok = place_from(placing, &coarse, ranges, error);

	ranges_free(&coarse.ranges);
	return ok && check_size(ranges->count, placing->diversity.length, error);
}

// The store says where the data is now; a file says where it was when it was exported.
const struct snapshot *balanced_start(const struct placing *placing)
{
	const struct snapshot *previous = placing->previous;

	// The ranges of a wider hash would end inside this one's values.
	if (previous &&
	    hasher_bits(&previous->cluster.hasher) > hasher_bits(&placing->cluster->hasher))
		previous = NULL;
	return previous && previous->ranges.count ? previous : placing->assignment;
}

bool balanced_place(const struct placing *placing, struct ranges *ranges, struct error *error)
{
	const struct snapshot *start = balanced_start(placing);
	const unsigned length = placing->diversity.length;

	return check_size(count_pieces(start, placing->cluster->partitions), length, error) &&
	       place_from(placing, start, ranges, error) &&
	       (fits(ranges->count, length) || coarsen(placing, ranges, error));
}

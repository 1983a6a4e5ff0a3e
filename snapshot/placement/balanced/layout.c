#include "snapshot/placement/balanced/layout.h"

#include <stdlib.h>

#include "snapshot/placement/diff.h"

static bool reserve(struct layout *layout, uint32_t capacity)
{
	struct piece *pieces = reallocarray(layout->pieces, capacity, sizeof(*pieces));

	if (!pieces)
		return false;
	layout->pieces = pieces;
	uint16_t *nodes = reallocarray(layout->nodes, capacity,
	                               (layout->length + layout->old_length) * sizeof(*nodes));

	if (!nodes)
		return false;
	layout->nodes = nodes;
	layout->capacity = capacity;
	return true;
}

static uint64_t seed_of(const struct diversity *diversity)
{
	const struct cluster *cluster = diversity->cluster;
	uint64_t seed = diversity->length;

	for (uint32_t i = 0; i < diversity->member_count; i++) {
		const uint16_t node = diversity->members[i];

		seed = mix(mix(seed ^ node_key(cluster, node)) ^
		           load_u64(&cluster->nodes[node].weight));
	}
	return seed;
}

// From each number that `before` uses to the index of that node, if it still has weight.
static uint16_t *match_nodes(const struct cluster *before, const struct cluster *after)
{
	uint16_t *indexes = calloc(cluster_number_end(before) + 1, sizeof(*indexes));

	for (uint32_t i = 0; indexes && i < before->node_count; i++) {
		const struct node *node = cluster_find_node(after, before->nodes[i].id);

		indexes[before->nodes[i].number] =
			node && node->weight > 0 ? (uint16_t)(node - after->nodes) : NO_NODE;
	}
	return indexes;
}

// Only primaries and replicas are known to hold the data.
static void read_old_owners(const struct layout *layout, const uint8_t *row, unsigned width,
                            const uint16_t *indexes, uint16_t *old)
{
	unsigned count = 0;

	memset(old, 0xff, layout->old_length * sizeof(*old));
	for (unsigned i = 0; i < width && count < layout->old_length; i++) {
		const unsigned role = row_mark(row, i) & MARK_ROLE;

		if (role == ROLE_PRIMARY || role == ROLE_REPLICA)
			old[count++] = indexes[row_node(row, width, i)];
	}
}

static void cut_pieces(struct layout *layout, const struct ranges *ranges, const uint16_t *indexes)
{
	uint64_t start = 0;

	for (struct stretch s = stretch_start(ranges, ranges); stretch_next(&s);) {
		uint64_t last;

		if (!row_owner_count(s.rows[0], ranges->width))
			layout->unowned += stretch_share(&s);
		do {
			const uint32_t piece = layout->count++;

			last = min_u64(s.last, parts_last_hash(start / PARTITION_UNITS + 1,
			                                       layout->partitions));
			const uint64_t end = parts_ended_by(last, layout->units);

			layout->pieces[piece] = (struct piece){last, end - start, piece + 1};
			read_old_owners(layout, s.rows[0], ranges->width, indexes,
			                layout_old_owners(layout, piece));
			start = end;
		} while (last < s.last);
	}
}

bool layout_load(struct layout *layout, const struct diversity *diversity, uint32_t partitions,
                 const struct snapshot *before, struct error *error)
{
	static const struct snapshot nothing = {.ranges.width = 1};

	before = before ? before : &nothing;
	*layout = (struct layout){
		.diversity = diversity,
		.partitions = partitions,
		.units = (uint64_t)partitions * PARTITION_UNITS,
		.random = seed_of(diversity),
		.length = diversity->length,
		.old_length = min_u64(before->ranges.width, MAX_REPLICAS),
	};
	uint16_t *indexes = match_nodes(&before->cluster, diversity->cluster);
	const bool ok = indexes && reserve(layout, partitions + before->ranges.count);

	if (ok)
		cut_pieces(layout, &before->ranges, indexes);
	free(indexes);
	return ok || fail_memory(error);
}

void layout_free(struct layout *layout)
{
	free(layout->pieces);
	free(layout->nodes);
}

bool layout_split(struct layout *layout, uint32_t piece, uint32_t size)
{
	if (layout->count == layout->capacity && !reserve(layout, 2 * layout->capacity))
		return false;
	const uint32_t rest = layout->count++;
	const struct piece whole = layout->pieces[piece];
	const uint64_t end = parts_ended_by(whole.last, layout->units) - (whole.size - size);

	layout->pieces[piece] = (struct piece){parts_last_hash(end, layout->units), size, rest};
	layout->pieces[rest] = (struct piece){whole.last, whole.size - size, whole.next};
	memcpy(layout_owners(layout, rest), layout_owners(layout, piece),
	       (layout->length + layout->old_length) * sizeof(uint16_t));
	return true;
}

struct quota *layout_quotas(const struct layout *layout, enum duty duty, uint32_t grain)
{
	// A whole number must not pass for a little more or less. Summed over all nodes this stays
	// below one grain, so a table within the quotas still exists.
	const double noise = 1e-6;
	const uint64_t grains = layout->units / grain;
	const uint32_t count = layout->diversity->cluster->node_count;
	struct quota *quotas = calloc(count + 1, sizeof(*quotas));
	double *shares = calloc(count + 1, sizeof(*shares));

	if (!quotas || !shares) {
		free(quotas);
		free(shares);
		return NULL;
	}
	if (duty == DUTY_COPIES)
		diversity_share_copies(layout->diversity, shares);
	else
		diversity_share_primaries(layout->diversity, shares);
	for (uint32_t i = 0; i < count; i++) {
		const double fair = shares[i] * (double)grains;

		quotas[i] = (struct quota){
			.fair = (int64_t)(fair * grain),
			.floor = (int64_t)(fair + noise) * grain,
			.ceiling = (int64_t)(fair + (1 - noise)) * grain,
		};
	}
	free(shares);
	return quotas;
}

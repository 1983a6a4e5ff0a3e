#include "snapshot/placement/analysis/transfers.h"

#include <stdlib.h>

struct tally {
	struct transfers *transfers;
	const struct diff *diff;
	uint16_t *old_indexes, *new_indexes;
	size_t slot_count; // the pairs are a hash table until the end; a free slot has no share
	bool out_of_memory;
};

static struct transfer *slot_of(struct transfer *slots, size_t count, uint16_t from, uint16_t to)
{
	size_t at = ((uint64_t)from << 16 | to) * UINT64_C(0x9e3779b97f4a7c15) >> 24 & (count - 1);

	while (slots[at].share > 0 && (slots[at].from != from || slots[at].to != to))
		at = (at + 1) & (count - 1);
	return &slots[at];
}

static bool grow(struct tally *tally)
{
	const size_t count = max_u64(512, 2 * tally->slot_count);
	struct transfer *slots = calloc(count, sizeof(*slots)), *old = tally->transfers->pairs;

	if (!slots)
		return false;
	for (size_t i = 0; i < tally->slot_count; i++)
		if (old[i].share > 0)
			*slot_of(slots, count, old[i].from, old[i].to) = old[i];
	free(old);
	tally->transfers->pairs = slots;
	tally->slot_count = count;
	return true;
}

static void add_pair(struct tally *tally, uint16_t from, uint16_t to, double share)
{
	struct transfers *transfers = tally->transfers;

	if (2 * transfers->pair_count >= tally->slot_count && !grow(tally)) {
		tally->out_of_memory = true;
		return;
	}
	struct transfer *pair = slot_of(transfers->pairs, tally->slot_count, from, to);

	transfers->pair_count += !(pair->share > 0);
	*pair = (struct transfer){from, to, pair->share + share};
}

static void add_move(void *context, const struct move *move)
{
	struct tally *tally = context;
	const struct stretch *stretch = move->stretch;
	const uint16_t primary = row_node(stretch->rows[0], stretch->tables[0]->width, 0);
	const double share = stretch_share(stretch);

	for (unsigned i = 0; i < move->gained_count && !tally->out_of_memory; i++) {
		const uint16_t from =
			tally->old_indexes[i < move->lost_count ? move->lost[i] : primary];
		const uint16_t to = tally->new_indexes[move->gained[i]];

		tally->transfers->sent[from] += share;
		tally->transfers->received[to] += share;
		tally->transfers->total += share;
		if (!tally->diff->rehashed)
			add_pair(tally, from, to, share);
	}
}

static int compare_pairs(const void *left, const void *right)
{
	const struct transfer *a = left, *b = right;

	if (a->share != b->share)
		return a->share > b->share ? -1 : 1;
	return a->from != b->from ? a->from - b->from : a->to - b->to;
}

static void sort_pairs(struct transfers *transfers, size_t slot_count)
{
	size_t count = 0;

	for (size_t i = 0; i < slot_count; i++)
		if (transfers->pairs[i].share > 0)
			transfers->pairs[count++] = transfers->pairs[i];
	if (count)
		qsort(transfers->pairs, count, sizeof(*transfers->pairs), compare_pairs);
}

bool transfers_measure(struct transfers *transfers, struct diff *diff,
                       const struct snapshot *before, const struct snapshot *after,
                       struct error *error)
{
	struct tally tally = {
		.transfers = transfers,
		.diff = diff,
		.old_indexes = cluster_index_by_number(&before->cluster),
		.new_indexes = cluster_index_by_number(&after->cluster),
	};

	*transfers = (struct transfers){
		.sent = calloc(before->cluster.node_count + 1, sizeof(double)),
		.received = calloc(after->cluster.node_count + 1, sizeof(double)),
	};
	const bool ok =
		tally.old_indexes && tally.new_indexes && transfers->sent && transfers->received &&
		diff_walk(diff, before, after, add_move, &tally, error) && !tally.out_of_memory;

	sort_pairs(transfers, tally.slot_count);
	free(tally.old_indexes);
	free(tally.new_indexes);
	return ok || fail_memory(error);
}

void transfers_free(struct transfers *transfers)
{
	free(transfers->sent);
	free(transfers->received);
	free(transfers->pairs);
	*transfers = (struct transfers){0};
}

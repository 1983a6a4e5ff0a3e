#include "snapshot/placement/analysis/replay.h"

#include <stdlib.h>

#include "snapshot/placement/analysis/distinct.h"

enum {
	PROGRESS_ROWS = 1 << 16
};

// Distinct keys are the rows that may be a first sight, times the part of a sample of those rows
// that really is. That is exact while the sample is everything, and for a trace without repeats.
struct tally {
	double bytes, requests;
	double maybe_new, sampled, sampled_new;
};

struct replayer {
	struct table table;
	struct hasher hasher;
	struct tally total;
	struct tally (*tallies)[2]; // by node number: as primary, and as any other owner
	struct distinct *distinct;
};

ALWAYS_INLINE void tally_add(struct tally *tally, const struct tally *more)
{
	tally->bytes += more->bytes;
	tally->requests += more->requests;
	tally->maybe_new += more->maybe_new;
	tally->sampled += more->sampled;
	tally->sampled_new += more->sampled_new;
}

static double tally_amount(const struct tally *tally, enum measure measure)
{
	if (measure != MEASURE_KEYS)
		return measure == MEASURE_BYTES ? tally->bytes : tally->requests;
	return tally->sampled > 0 ? tally->maybe_new / tally->sampled * tally->sampled_new
	                          : tally->maybe_new;
}

static void add_entry(struct replayer *replayer, struct hot_keys *hot,
                      const struct trace_entry *entry)
{
	const struct key key = entry->key;
	const uint64_t hash = hasher_hash(&replayer->hasher, key.bytes, key.size);
	// A hash tag or a narrow hash gives many keys one hash.
	const uint64_t fingerprint =
		hasher_is_plain(&replayer->hasher) ? hash : XXH3_64bits(key.bytes, key.size);
	const uint8_t *row = table_find(&replayer->table, hash);
	const unsigned width = replayer->table.width;
	struct tally tally = {.bytes = entry->bytes, .requests = entry->requests};

	if (!hot_keys_add(hot, key, fingerprint, hash, entry->requests)) {
		tally.maybe_new = 1;
		if (distinct_follows(replayer->distinct, fingerprint)) {
			tally.sampled = (double)(replayer->distinct->mask + 1);
			tally.sampled_new =
				distinct_add(replayer->distinct, fingerprint) ? tally.sampled : 0;
		}
	}
	tally_add(&replayer->total, &tally);
	for (unsigned i = 0; i < width && row_mark(row, i); i++)
		tally_add(&replayer->tallies[row_node(row, width, i)][i > 0], &tally);
}

static bool add_entries(struct replay *replay, struct replayer *replayer, struct trace *trace,
                        const struct replay_options *options, struct error *error)
{
	struct trace_entry entry;

	while (trace_next(trace, &entry, error)) {
		if (!entry.key.bytes)
			return replay->rows || fail(error, "%s holds no keys", trace->name);
		add_entry(replayer, replay->hot, &entry);
		if (++replay->rows % PROGRESS_ROWS == 0 && options->progress)
			options->progress(options->context, replay->rows, trace->rows.bytes_read);
	}
	return false;
}

static bool sum_up(struct replay *replay, const struct replayer *replayer,
                   const struct cluster *cluster, struct error *error)
{
	for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
		struct balance *balance = &replay->balances[measure];
		const double total = tally_amount(&replayer->total, measure);

		if (!balance_start(balance, cluster, error))
			return false;
		for (uint32_t i = 0; total > 0 && i < cluster->node_count; i++) {
			const struct tally *tallies = replayer->tallies[cluster->nodes[i].number];
			const double primaries = tally_amount(&tallies[0], measure);

			balance->loads[DUTY_PRIMARIES].shares[i] = primaries / total;
			balance->loads[DUTY_COPIES].shares[i] =
				(primaries + tally_amount(&tallies[1], measure)) / total;
		}
		balance_finish(balance);
		replay->totals[measure] = total;
	}
	replay->keys_estimated = replayer->distinct->mask;
	hot_keys_finish(replay->hot);
	return true;
}

bool replay_run(struct replay *replay, const struct snapshot *snapshot, struct trace *trace,
                const struct replay_options *options, struct error *error)
{
	const struct cluster *cluster = &snapshot->cluster;
	void *memory =
		aligned_alloc(CACHE_LINE, table_memory_size(&snapshot->ranges, SEARCH_FASTEST));
	struct replayer replayer = {
		.hasher = cluster->hasher,
		.tallies = calloc(cluster_number_end(cluster) + 1, sizeof(*replayer.tallies)),
		.distinct = calloc(1, sizeof(*replayer.distinct)),
	};

	*replay = (struct replay){.hot = calloc(1, sizeof(*replay->hot))};
	bool ok = (memory && replayer.tallies && replayer.distinct && replay->hot) ||
	          fail_memory(error);

	if (ok) {
		replay->hot->wanted = options->hot_key_count;
		table_build(&replayer.table, memory, &snapshot->ranges, SEARCH_FASTEST);
		ok = add_entries(replay, &replayer, trace, options, error) &&
		     sum_up(replay, &replayer, cluster, error);
	}
	free(memory);
	free(replayer.tallies);
	free(replayer.distinct);
	return ok;
}

void replay_free(struct replay *replay)
{
	for (int measure = 0; measure < MEASURE_COUNT; measure++)
		balance_free(&replay->balances[measure]);
	free(replay->hot);
	*replay = (struct replay){0};
}

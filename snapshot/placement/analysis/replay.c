#include "snapshot/placement/analysis/replay.h"

#include <stdlib.h>

#include "engine/pages.h"
#include "snapshot/placement/analysis/distinct.h"

enum {
	PROGRESS_ROWS = 1 << 16,
	BATCH = 32, // rows whose cache misses overlap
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
	unsigned count; // of the batch that follows
	uint64_t hashes[BATCH], fingerprints[BATCH];
	struct tally batch[BATCH];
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

static void add_batch(struct replayer *replayer)
{
	const unsigned width = replayer->table.width;
	struct distinct *distinct = replayer->distinct;
	uint8_t rows[BATCH * MAX_ROW_SIZE];

	table_find_batch(&replayer->table, replayer->hashes, replayer->count, rows);
	for (unsigned n = 0; n < replayer->count; n++) {
		const uint8_t *row = rows + n * ROW_SIZE(width);
		struct tally tally = replayer->batch[n];

		if (tally.maybe_new > 0 && distinct_follows(distinct, replayer->fingerprints[n])) {
			tally.sampled = (double)(distinct->mask + 1);
			tally.sampled_new =
				tally.sampled * distinct_add(distinct, replayer->fingerprints[n]);
		}
		tally_add(&replayer->total, &tally);
		for (unsigned i = 0; i < width && row_mark(row, i); i++)
			tally_add(&replayer->tallies[row_node(row, width, i)][i > 0], &tally);
	}
	replayer->count = 0;
}

// Does what needs the key's text, which the next row may overwrite.
static void add_entry(struct replayer *replayer, struct hot_keys *hot,
                      const struct trace_entry *entry)
{
	const struct key key = entry->key;
	const uint64_t hash = hasher_hash(&replayer->hasher, key.bytes, key.size);
	// A hash tag or a narrow hash gives many keys one hash.
	const uint64_t fingerprint =
		hasher_is_plain(&replayer->hasher) ? hash : XXH3_64bits(key.bytes, key.size);
	const bool repeat = hot_keys_add(hot, key, fingerprint, hash, entry->requests);

	distinct_prefetch(replayer->distinct, fingerprint);
	replayer->hashes[replayer->count] = hash;
	replayer->fingerprints[replayer->count] = fingerprint;
	replayer->batch[replayer->count] = (struct tally){
		.bytes = entry->bytes, .requests = entry->requests, .maybe_new = !repeat};
	if (++replayer->count == BATCH)
		add_batch(replayer);
}

static bool add_entries(struct replay *replay, struct replayer *replayer, struct trace *trace,
                        const struct replay_options *options, struct error *error)
{
	struct trace_entry entry;
	bool ok;

	while ((ok = trace_next(trace, &entry, error)) && entry.key.bytes) {
		add_entry(replayer, replay->hot, &entry);
		if (++replay->rows % PROGRESS_ROWS == 0 && options->progress)
			options->progress(options->context, replay->rows, trace->rows.bytes_read);
	}
	add_batch(replayer);
	return ok && (replay->rows || fail(error, "%s holds no keys", trace->name));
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
	hot_keys_finish(replay->hot, !replay->keys_estimated &&
	                                     replay->totals[MEASURE_KEYS] == (double)replay->rows);
	return true;
}

bool replay_run(struct replay *replay, const struct snapshot *snapshot, struct trace *trace,
                const struct replay_options *options, struct error *error)
{
	const struct cluster *cluster = &snapshot->cluster;
	const size_t table_size = table_memory_size(&snapshot->ranges, SEARCH_FASTEST);
	void *memory = pages_allocate(table_size);
	struct replayer replayer = {
		.hasher = cluster->hasher,
		.tallies = calloc(cluster_number_end(cluster) + 1, sizeof(*replayer.tallies)),
		.distinct = pages_allocate(sizeof(struct distinct)),
	};

	*replay = (struct replay){.hot = calloc(1, sizeof(*replay->hot))};
	bool ok = (memory && replayer.tallies && replayer.distinct && replay->hot) ||
	          fail_memory(error);

	if (ok) {
		memset(replayer.distinct, 0, sizeof(struct distinct));
		replay->hot->wanted = options->hot_key_count;
		table_build(&replayer.table, memory, &snapshot->ranges, SEARCH_FASTEST);
		ok = add_entries(replay, &replayer, trace, options, error) &&
		     sum_up(replay, &replayer, cluster, error);
	}
	pages_release(memory, table_size);
	free(replayer.tallies);
	pages_release(replayer.distinct, sizeof(struct distinct));
	return ok;
}

void replay_free(struct replay *replay)
{
	for (int measure = 0; measure < MEASURE_COUNT; measure++)
		balance_free(&replay->balances[measure]);
	free(replay->hot);
	*replay = (struct replay){0};
}

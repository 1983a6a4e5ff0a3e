// `analyze --trace`.
#include <fcntl.h>
#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

#include "programs/ringside/analyze/analyze.h"
#include "programs/ringside/page/page.h"
#include "snapshot/placement/analysis/replay.h"

static const char *const measure_names[MEASURE_COUNT] = {"keys", "bytes", "requests"};

struct progress {
	uint64_t size; // 0 for a pipe
	uint64_t drawn_ns;
};

static void draw_progress(void *context, uint64_t rows, uint64_t bytes_read)
{
	static const char bar[] = "##############################";
	struct progress *progress = context;
	const int width = sizeof(bar) - 1;

	if (clock_now_ns() - progress->drawn_ns < 100 * NS_PER_MS)
		return;
	progress->drawn_ns = clock_now_ns();
	fputs("\r\033[K", stderr);
	if (progress->size) {
		const double done = fmin((double)bytes_read / (double)progress->size, 1);

		fprintf(stderr, "[%-*.*s] %3.0f%%  ", width, (int)(done * width), bar, 100 * done);
	}
	fprintf(stderr, "%.1fM rows, %s", (double)rows / 1e6, AS(BYTES, (double)bytes_read));
}

static json_t *describe_hot_keys(const struct analysis *analysis, const struct replay *replay)
{
	const struct cluster *cluster = &analysis->ring->cluster;
	const struct ranges *ranges = &analysis->ring->ranges;
	json_t *keys = json_array();

	for (unsigned i = 0; i < replay->hot->count; i++) {
		const struct hot_key *hot = &replay->hot->ranking[i];
		const uint8_t *row =
			ranges->count ? ranges_row(ranges, ranges_find(ranges, hot->hash)) : NULL;
		json_t *key = describe_key(
			(struct key){hot->text, min_u64(hot->size, HOT_KEY_BYTES)}, false);
		const char *primary = NULL;

		for (uint32_t j = 0; row && row_mark(row, 0) && j < cluster->node_count; j++)
			if (cluster->nodes[j].number == row_node(row, ranges->width, 0))
				primary = cluster->nodes[j].id;
		// clang-format off
		json_object_update_new(key, json_pack("{sb so so sf ss?}",
			"cut", hot->size > HOT_KEY_BYTES,
			"requests", json_whole(hot->requests),
			"at_most", json_whole(hot->at_most),
			"share", hot->requests / replay->totals[MEASURE_REQUESTS],
			"primary", primary));
		// clang-format on
		json_array_append_new(keys, key);
	}
	return keys;
}

static void add_measure(struct analysis *analysis, const struct replay *replay,
                        enum measure measure)
{
	const struct balance *balance = &replay->balances[measure];
	const struct load *copies = &balance->loads[DUTY_COPIES];
	const struct load *primaries = &balance->loads[DUTY_PRIMARIES];
	const char *name = measure_names[measure];
	const double total = replay->totals[measure];
	json_t *node;
	size_t i;

	json_put(json_at(analysis->report, "trace"), name, json_whole(total));
	json_put(json_at(analysis->report, "balance"), name,
	         describe_balance(balance, &analysis->ring->cluster));
	if (analysis->pictures)
		json_put(json_at(analysis->pictures, "trace_loads"), name, scene_loads(balance));
	json_array_foreach(json_at(analysis->report, "by_node"), i, node) {
		// clang-format off
		json_put(node, name, json_pack("{so sf sf so sf}",
			"total", json_whole(copies->shares[i] * total),
			"share", copies->shares[i],
			"over_fair", load_over_fair(copies, i),
			"primary_total", json_whole(primaries->shares[i] * total),
			"primary_share", primaries->shares[i]));
		// clang-format on
	}
}

static bool add_replay(struct analysis *analysis, const struct replay *replay, struct error *error)
{
	if (!json_put(analysis->report, "trace",
	              json_pack("{sI sb so}", "rows", (json_int_t)replay->rows, "keys_estimated",
	                        replay->keys_estimated, "hottest",
	                        describe_hot_keys(analysis, replay))))
		return fail_memory(error);
	if (analysis->pictures)
		json_put(analysis->pictures, "trace_loads", json_object());
	for (enum measure measure = 0; measure < MEASURE_COUNT; measure++)
		if (replay->totals[measure] > 0)
			add_measure(analysis, replay, measure);
	return true;
}

// What was passed over is said, as it may be a column under a name that is not known.
static void note_unused_columns(const struct trace *trace)
{
	struct error note;

	if (!*trace->layout.unused)
		return;
	error_format(&note, ERROR_FAILED, "%s: columns not used: %s (see --columns)", trace->name,
	             trace->layout.unused);
	fprintf(stderr, "ringside: %s\n", note.text);
}

static bool replay_file(struct analysis *analysis, int fd, const char *name, struct error *error)
{
	struct trace *trace = trace_open(fd, name, analysis->arguments->columns, error);
	struct progress progress = {0};
	const struct replay_options options = {
		.hot_key_count = min_u64(analysis->arguments->top, MAX_HOT_KEYS),
		.progress = isatty(STDERR_FILENO) ? draw_progress : NULL,
		.context = &progress,
	};
	struct replay replay;
	struct stat status;

	if (!trace)
		return false;
	note_unused_columns(trace);
	if (!fstat(fd, &status) && S_ISREG(status.st_mode))
		progress.size = status.st_size;
	const bool ok = replay_run(&replay, analysis->ring, trace, &options, error) &&
	                add_replay(analysis, &replay, error);

	if (progress.drawn_ns)
		fputs("\r\033[K", stderr);
	replay_free(&replay);
	trace_close(trace);
	return ok;
}

bool analysis_add_traffic(struct analysis *analysis, struct error *error)
{
	const char *path = analysis->arguments->trace;

	if (!strcmp(path, "-"))
		return replay_file(analysis, STDIN_FILENO, "standard input", error);
	const int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return fail(error, "%s: %m", path);
	const bool ok = replay_file(analysis, fd, path, error);

	close(fd);
	return ok;
}

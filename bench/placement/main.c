// The figures of docs/strategies.md: balance, movement and build time of every strategy.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "snapshot/placement/diff.h"
#include "snapshot/placement/placement.h"
#include "snapshot/placement/shares.h"

enum {
	RUNS = 3 // the fastest counts
};

struct shape {
	unsigned nodes, zones, replicas;
	bool weighted; // 1:2:4
};

static struct error error;

static void require(bool ok)
{
	if (ok)
		return;
	fprintf(stderr, "placement-bench: %s\n", error.text);
	exit(1);
}

static struct cluster make_cluster(enum strategy strategy, struct shape shape, unsigned count)
{
	struct cluster cluster;
	uint32_t line;

	cluster_init(&cluster);
	cluster.strategy = strategy;
	cluster.replicas = shape.replicas;
	for (unsigned i = 0; i < count; i++) {
		const unsigned weight = shape.weighted ? 1 << i / shape.zones % 3 : 1;
		char id[16], zone[16];

		snprintf(id, sizeof(id), "n%u", i);
		snprintf(zone, sizeof(zone), "z%u", i % shape.zones);
		require(cluster_add_node(&cluster,
		                         &(struct node){.id = id, .zone = zone, .weight = weight},
		                         &error));
	}
	require(cluster_set_name(&cluster, "bench", &error) &&
	        cluster_finish(&cluster, &line, &error));
	return cluster;
}

// Returns milliseconds, or a negative number if the strategy refuses. Frees the cluster.
static double compile(struct snapshot *next, struct cluster cluster,
                      const struct snapshot *previous)
{
	double best = INFINITY;

	*next = (struct snapshot){0};
	for (int run = 0; run < RUNS && best > 0; run++) {
		snapshot_free(next);
		const uint64_t start = clock_now_ns();
		const bool ok = placement_compile(next, &cluster, previous, &error);

		best = ok ? fmin(best, (double)(clock_now_ns() - start) / NS_PER_MS) : -1;
	}
	cluster_free(&cluster);
	return best;
}

static void print_fullest(const struct snapshot *snapshot)
{
	const struct ranges *ranges = &snapshot->ranges;
	const size_t count = snapshot->cluster.node_count;
	double *fair = calloc(4 * count, sizeof(double)), *held = fair + 2 * count;
	uint16_t *index_by_number = cluster_index_by_number(&snapshot->cluster);
	double fullest[2] = {0};

	require((fair && index_by_number) || fail_memory(&error));
	require(shares_fair(&snapshot->cluster, fair, fair + count, &error));
	for (struct stretch s = stretch_start(ranges, ranges); stretch_next(&s);) {
		for (unsigned i = row_owner_count(s.rows[0], ranges->width); i-- > 0;) {
			const uint16_t node =
				index_by_number[row_node(s.rows[0], ranges->width, i)];

			held[node] += stretch_share(&s);
			held[count + node] += i ? 0 : stretch_share(&s);
		}
	}
	for (size_t i = 0; i < 2 * count; i++)
		fullest[i / count] = fmax(fullest[i / count], held[i] / fair[i]);
	printf(" %7.4f %9.4f", fullest[0], fullest[1]);
	free(fair);
	free(index_by_number);
}

static void print_change(const char *name, const struct snapshot *before, struct cluster cluster)
{
	struct least_movement least;
	struct snapshot after;
	struct diff diff;
	const double ms = compile(&after, cluster, before);

	printf("  %-10s", name);
	if (ms < 0) {
		printf(" %s\n", error.text);
		return;
	}
	require(diff_snapshots(&diff, before, &after, &error) &&
	        shares_least_movement(&least, before, &after.cluster, &error));
	printf(" %8.1f %8u", ms, after.ranges.count);
	print_fullest(&after);
	printf(" %7.3f%% %7.3f%% %8.3f%% %7.3f%%\n", 100 * diff.copies_moved, 100 * least.copies,
	       100 * diff.primaries_moved, 100 * least.primaries);
	snapshot_free(&after);
}

static void print_strategy(enum strategy strategy, struct shape shape)
{
	struct snapshot first;
	const double ms = compile(&first, make_cluster(strategy, shape, shape.nodes), NULL);

	printf("%-12s", strategy_names[strategy]);
	if (ms < 0) {
		printf(" %s\n", error.text);
		return;
	}
	printf(" %8.1f %8u", ms, first.ranges.count);
	print_fullest(&first);
	putchar('\n');
	print_change("join", &first, make_cluster(strategy, shape, shape.nodes + 1));
	print_change("leave", &first, make_cluster(strategy, shape, shape.nodes - 1));
	if (strategy == STRATEGY_RING)
		print_change("takeover", &first,
		             make_cluster(STRATEGY_BALANCED, shape, shape.nodes));
	snapshot_free(&first);
}

static unsigned argument(int argc, char **argv, int index, unsigned otherwise)
{
	return index < argc ? (unsigned)strtoul(argv[index], NULL, 10) : otherwise;
}

int main(int argc, char **argv)
{
	const struct shape shape = {argument(argc, argv, 1, 120), argument(argc, argv, 2, 3),
	                            argument(argc, argv, 3, 3), argument(argc, argv, 4, 0)};

	if (shape.nodes < 2 || !shape.zones || argc > 6) {
		fputs("usage: placement-bench [NODES [ZONES [REPLICAS [WEIGHTED [STRATEGY]]]]]\n",
		      stderr);
		return ERROR_USAGE;
	}
	printf("%30s %17s %17s %18s\n", "", "fullest / fair", "copies", "primaries");
	printf("%-12s %8s %8s %7s %9s %8s %8s %9s %8s\n", "", "ms", "ranges", "copies", "primaries",
	       "moved", "least", "moved", "least");
	for (enum strategy strategy = STRATEGY_RING; strategy <= STRATEGY_MAGLEV; strategy++)
		if (argc < 6 || !strcmp(argv[5], strategy_names[strategy]))
			print_strategy(strategy, shape);
	return 0;
}

#include "tests/unit/support.h"

#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>

void stop_test(const char *message, const char *file, int line)
{
	print_error("unexpected: %s\n", message);
	_fail(file, line);
	abort();
}

uint64_t random_u64(void)
{
	static uint64_t seed, drawn;

	if (!drawn) {
		const char *chosen = getenv("RINGSIDE_TEST_SEED");

		seed = chosen ? strtoull(chosen, NULL, 0) : 7420;
		print_message("RINGSIDE_TEST_SEED=%" PRIu64 "\n", seed);
	}
	drawn++;
	return XXH3_64bits_withSeed(&drawn, sizeof(drawn), seed);
}

uint64_t random_below(uint64_t limit)
{
	return random_u64() % limit;
}

static struct cluster start_cluster(unsigned replicas)
{
	struct cluster cluster;
	struct error error;

	cluster_init(&cluster);
	assert_ok(cluster_set_name(&cluster, "test", &error));
	cluster.replicas = replicas;
	cluster.changes = CHANGES_IMMEDIATE;
	return cluster;
}

static struct cluster finished(struct cluster cluster)
{
	struct error error;
	uint32_t line;

	assert_ok(cluster_finish(&cluster, &line, &error));
	return cluster;
}

struct cluster cluster_of(unsigned replicas, const char *nodes)
{
	struct cluster cluster = start_cluster(replicas);
	char *words = strdup(nodes), *rest;
	struct error error;

	for (char *word = strtok_r(words, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
		char *zone = strsep(&word, "*"), *id = strsep(&zone, "@");
		const struct node node = {
			.id = id, .zone = zone, .weight = word ? strtod(word, NULL) : 1};

		assert_ok(cluster_add_node(&cluster, &node, &error));
	}
	free(words);
	return finished(cluster);
}

struct cluster cluster_of_size(unsigned replicas, unsigned node_count, unsigned zone_count)
{
	struct cluster cluster = start_cluster(replicas);
	struct error error;

	for (unsigned i = 0; i < node_count; i++) {
		char id[16], zone[16] = "";

		snprintf(id, sizeof(id), "n%u", i);
		if (zone_count)
			snprintf(zone, sizeof(zone), "z%u", i % zone_count);
		assert_ok(cluster_add_node(
			&cluster, &(struct node){.id = id, .zone = zone, .weight = 1}, &error));
	}
	return finished(cluster);
}

struct snapshot compiled(struct cluster cluster, const struct snapshot *previous)
{
	struct snapshot snapshot;
	struct error error;

	assert_ok(placement_compile(&snapshot, &cluster, previous, &error));
	cluster_free(&cluster);
	return snapshot;
}

const char *owner_ids(const struct snapshot *snapshot, const uint8_t *row)
{
	static char text[MAX_ROW_WIDTH * (MAX_ID_BYTES + 1)];
	const unsigned width = snapshot->ranges.width;
	char *at = stpcpy(text, "");

	for (unsigned i = 0; i < row_owner_count(row, width); i++) {
		const struct node *node = snapshot->cluster.nodes;

		while (node->number != row_node(row, width, i))
			node++;
		at = stpcpy(stpcpy(at, i ? "," : ""), node->id);
	}
	return text;
}

const uint8_t *scan_ranges(const struct ranges *ranges, uint64_t hash)
{
	for (uint32_t rank = 0; rank < ranges->count; rank++)
		if (ranges->tokens[rank] >= hash)
			return ranges_row(ranges, rank);
	return ranges->rows;
}

int make_directory(void **state)
{
	char *path;

	if (asprintf(&path, "%s/ringside-test-XXXXXX",
	             getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp") < 0)
		return -1;
	*state = path;
	return mkdtemp(path) ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	(void)status, (void)type, (void)place;
	return remove(path);
}

int remove_directory(void **state)
{
	const int result = nftw(*state, remove_entry, 8, FTW_DEPTH | FTW_PHYS);

	free(*state);
	return result;
}

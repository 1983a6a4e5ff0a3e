// Keys to three owners through the public API, against the least that a lookup can cost: XXH3, a
// remainder by a constant, and one read of a Maglev table that gives one owner.
#include "bench/micro/micro.h"

enum {
	NODES = 100,
	MAGLEV_SIZE = 65537,
};

struct fixture {
	struct ringside_reader *reader;
	uint16_t *maglev;
};

static void *prepare(size_t unused)
{
	static struct fixture fixture;

	(void)unused;
	if (fixture.reader)
		return &fixture;
	struct cluster cluster = micro_cluster(NODES, 256, 3, 0);
	struct snapshot snapshot = micro_snapshot(&cluster);

	fixture.reader = micro_reader(&snapshot);
	snapshot_free(&snapshot);
	// Which node fills which slot has no bearing on the time of a read.
	fixture.maglev = micro_pages(MAGLEV_SIZE * sizeof(*fixture.maglev));
	for (size_t i = 0; i < MAGLEV_SIZE; i++)
		fixture.maglev[i] = micro_hashes()[i] % NODES;
	cluster_free(&cluster);
	return &fixture;
}

static size_t keys_by_library(void *fixture)
{
	struct ringside_reader *reader = ((struct fixture *)fixture)->reader;
	const struct ringside_key *keys = micro_keys();

	for (size_t i = 0; i < KEY_COUNT; i += BATCH)
		shim_keep(ringside_lookup_keys(reader, keys + i, BATCH)->rows);
	return KEY_COUNT;
}

static __attribute__((flatten)) size_t keys_by_maglev(void *fixture)
{
	const uint16_t *maglev = ((struct fixture *)fixture)->maglev;
	const struct ringside_key *keys = micro_keys();
	uint16_t owners[BATCH];

	for (size_t i = 0; i < KEY_COUNT; i += BATCH) {
		for (size_t j = 0; j < BATCH; j++)
			owners[j] = maglev[XXH3_64bits(keys[i + j].bytes, keys[i + j].size) %
			                   MAGLEV_SIZE];
		shim_keep(owners);
	}
	return KEY_COUNT;
}

const struct comparison library_comparisons[] = {
	{"library_vs_maglev", prepare, 0, keys_by_library, keys_by_maglev},
	{0},
};

// Whether building and loading grow linearly: tokens a second at 10M tokens, over those at 1M.
#include <stdlib.h>

#include "bench/micro/micro.h"
#include "engine/pages.h"

enum { NODES = 201 };

struct fixture {
	struct cluster clusters[2]; // large, then small
	struct bytes files[2];
};

// Three even zones, or with a loner, zones of 100, 100 and 1.
static void *prepare(size_t loners)
{
	static struct fixture fixtures[2];
	struct fixture *fixture = &fixtures[loners];
	struct error error;

	for (int i = 0; i < 2 && !fixture->files[i].data; i++) {
		fixture->clusters[i] =
			micro_cluster(NODES, (i ? 1000000 : 10000000) / NODES, 3 - loners, loners);
		struct snapshot snapshot = micro_snapshot(&fixture->clusters[i]);

		micro_require(snapshot_encode(&snapshot, &fixture->files[i], &error), &error);
		snapshot_free(&snapshot);
	}
	return fixture;
}

static size_t build(const struct cluster *cluster)
{
	struct snapshot snapshot = micro_snapshot(cluster);
	const size_t count = snapshot.ranges.count;

	snapshot_free(&snapshot);
	return count;
}

static size_t load(const struct bytes *file)
{
	struct snapshot snapshot;
	struct error error;

	micro_require(snapshot_decode(&snapshot, file->data, file->size, &error), &error);
	const size_t size = view_memory_size(&snapshot), count = snapshot.ranges.count;

	pages_release(view_build(micro_pages(size), &snapshot), size);
	snapshot_free(&snapshot);
	return count;
}

static size_t build_large(void *fixture)
{
	return build(&((struct fixture *)fixture)->clusters[0]);
}

static size_t build_small(void *fixture)
{
	return build(&((struct fixture *)fixture)->clusters[1]);
}

static size_t load_large(void *fixture)
{
	return load(&((struct fixture *)fixture)->files[0]);
}

static size_t load_small(void *fixture)
{
	return load(&((struct fixture *)fixture)->files[1]);
}

const struct comparison building_comparisons[] = {
	{"build_10m_vs_1m", prepare, 0, build_large, build_small},
	{"build_lone_zone_10m_vs_1m", prepare, 1, build_large, build_small},
	{"load_10m_vs_1m", prepare, 0, load_large, load_small},
	{0},
};

#include <stdio.h>
#include <stdlib.h>

#include "bench/micro/micro.h"
#include "engine/pages.h"
#include "snapshot/placement/placement.h"

enum { PAIRS = 5 };

void micro_require(bool ok, const struct error *error)
{
	if (ok)
		return;
	fprintf(stderr, "ringside-micro: %s\n", error->text);
	exit(ERROR_FAILED);
}

void *micro_pages(size_t size)
{
	// Never so few that they would come from small pages on one side only.
	void *pages = pages_allocate(max_u64(size, 1 << 20));

	micro_require(pages, &(struct error){.text = "out of memory"});
	return pages;
}

const struct ringside_key *micro_keys(void)
{
	static struct ringside_key *keys;

	if (keys)
		return keys;
	keys = micro_pages(KEY_COUNT * (sizeof(*keys) + KEY_BYTES) + 1);
	char *text = (char *)(keys + KEY_COUNT);

	for (unsigned i = 0; i < KEY_COUNT; i++, text += KEY_BYTES) {
		snprintf(text, KEY_BYTES + 1, "user:%011u", i);
		keys[i] = (struct ringside_key){text, KEY_BYTES};
	}
	return keys;
}

const uint64_t *micro_hashes(void)
{
	static uint64_t *hashes;

	if (hashes)
		return hashes;
	hashes = micro_pages(KEY_COUNT * sizeof(*hashes));
	for (size_t i = 0; i < KEY_COUNT; i++)
		hashes[i] = XXH3_64bits(micro_keys()[i].bytes, KEY_BYTES);
	return hashes;
}

struct cluster micro_cluster(unsigned node_count, unsigned vnodes, unsigned zones, unsigned loners)
{
	struct cluster cluster;
	struct error error;
	uint32_t line;

	cluster_init(&cluster);
	cluster.replicas = 3;
	cluster.vnodes = vnodes;
	micro_require(cluster_set_name(&cluster, "bench", &error), &error);
	for (unsigned i = 0; i < node_count; i++) {
		char id[32], zone[32];

		snprintf(id, sizeof(id), "node-%u", i);
		snprintf(zone, sizeof(zone), "zone-%u",
		         i + loners < node_count ? i % zones : zones + i);
		micro_require(cluster_add_node(&cluster,
		                               &(struct node){.id = id, .zone = zone, .weight = 1},
		                               &error),
		              &error);
	}
	micro_require(cluster_finish(&cluster, &line, &error), &error);
	return cluster;
}

struct snapshot micro_snapshot(const struct cluster *cluster)
{
	struct snapshot snapshot;
	struct error error;

	micro_require(placement_compile(&snapshot, cluster, NULL, &error), &error);
	return snapshot;
}

struct ringside_reader *micro_reader(struct snapshot *snapshot)
{
	struct bytes file;
	struct error error;

	micro_require(snapshot_encode(snapshot, &file, &error), &error);
	struct ringside_ring *ring = ringside_open_snapshot(file.data, file.size, NULL, NULL);
	struct ringside_reader *reader = ring ? ringside_reader_open(ring) : NULL;

	free(file.data);
	micro_require(reader, &(struct error){.text = "out of memory"});
	return reader;
}

// The two sides alternate, as NAME/PAIR/SIDE, so that a drift in the machine's speed meets both.
static void register_all(const struct comparison *each)
{
	for (; each->name; each++) {
		for (int turn = 0; turn < 2 * PAIRS; turn++) {
			char name[96];

			snprintf(name, sizeof(name), "%s/%d/%s", each->name, turn / 2,
			         turn % 2 ? "baseline" : "ours");
			shim_register(name, each->prepare, each->argument,
			              turn % 2 ? each->baseline : each->ours);
		}
	}
}

int main(int argc, char **argv)
{
	register_all(search_comparisons);
	register_all(building_comparisons);
	register_all(library_comparisons);
	register_all(imported_comparisons);
	return shim_main(argc, argv);
}

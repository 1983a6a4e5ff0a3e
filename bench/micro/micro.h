// In-process benchmarks. Each compares Ringside with a baseline that has the same compiler flags,
// page size, input and output.
#pragma once

#include "bench/micro/shim.h"
#include "client/ringside.h"
#include "snapshot/snapshot.h"

enum {
	KEY_COUNT = 1 << 20, // distinct, and each is looked up once in a pass
	KEY_BYTES = 16,
	BATCH = 32,
};

struct comparison {
	const char *name; // NULL ends a list
	void *(*prepare)(size_t argument);
	size_t argument;
	size_t (*ours)(void *prepared), (*baseline)(void *prepared);
};

extern const struct comparison search_comparisons[], building_comparisons[], imported_comparisons[],
	library_comparisons[];

// These end the program if they fail.
void micro_require(bool ok, const struct error *error);
void *micro_pages(size_t size);
const struct ringside_key *micro_keys(void);
const uint64_t *micro_hashes(void);

// Three replicas. Nodes are dealt in turn to `zones` zones, but the last `loners` get one each.
struct cluster micro_cluster(unsigned node_count, unsigned vnodes, unsigned zones, unsigned loners);
struct snapshot micro_snapshot(const struct cluster *cluster);
struct ringside_reader *micro_reader(struct snapshot *snapshot);

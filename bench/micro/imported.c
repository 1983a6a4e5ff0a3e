// Imported rings against native ones, and both against libmemcached if it is installed.
#include <stdio.h>
#include <stdlib.h>

#include "bench/micro/micro.h"

#ifdef HAVE_LIBMEMCACHED
#include <libmemcached/memcached.h>
#endif

enum {
	NODES = 100,
	SLOT_RUN = 8, // a cluster that has been resharded many times
};

struct side {
	struct table table;
	uint64_t *hashes;
};

// Deals runs of slots to the nodes in turn.
static void deal_slots(struct cluster *cluster)
{
	struct error error;

	for (unsigned i = 0; i < NODES; i++) {
		char text[1024], *at = text;

		for (unsigned slot = i * SLOT_RUN; slot < REDIS_SLOTS; slot += NODES * SLOT_RUN)
			at += sprintf(at, "%u-%u ", slot, slot + SLOT_RUN - 1);
		micro_require(node_set_trait(&cluster->nodes[i], TRAIT_SLOTS, text, &error),
		              &error);
	}
}

static struct snapshot compile(enum strategy strategy, unsigned vnodes, unsigned replicas)
{
	struct cluster cluster = micro_cluster(NODES, vnodes, 3, 0);

	cluster.strategy = strategy;
	cluster.replicas = replicas;
	if (strategy == STRATEGY_LIBMEMCACHED)
		cluster.hasher.function = HASH_MD5;
	if (strategy == STRATEGY_REDIS) {
		cluster.hasher = (struct hasher){.function = HASH_REDIS_CRC16, .tag = {'{', '}'}};
		deal_slots(&cluster);
	}
	const struct snapshot snapshot = micro_snapshot(&cluster);

	cluster_free(&cluster);
	return snapshot;
}

static void prepare_side(struct side *side, struct snapshot snapshot)
{
	table_build(&side->table, micro_pages(table_memory_size(&snapshot.ranges, SEARCH_FASTEST)),
	            &snapshot.ranges, SEARCH_FASTEST);
	side->hashes = micro_pages(KEY_COUNT * sizeof(*side->hashes));
	hasher_hash_batch(&snapshot.cluster.hasher, (const struct key *)micro_keys(), KEY_COUNT,
	                  side->hashes);
	snapshot_free(&snapshot);
}

// An imported table, and then a native one with as many tokens.
static void *prepare_search(size_t strategy)
{
	static struct side fixtures[STRATEGY_COUNT][2];
	struct side *sides = fixtures[strategy];

	if (!sides->hashes) {
		prepare_side(&sides[0], compile(strategy, 1, 1));
		prepare_side(&sides[1],
		             compile(STRATEGY_RING, sides->table.token_count / NODES, 1));
	}
	return sides;
}

static size_t search(void *fixture)
{
	const struct side *side = fixture;
	uint8_t rows[BATCH * ROW_SIZE(1)];

	for (size_t i = 0; i < KEY_COUNT; i += BATCH) {
		table_find_batch(&side->table, side->hashes + i, BATCH, rows);
		shim_keep(rows);
	}
	return KEY_COUNT;
}

static size_t search_native(void *fixture)
{
	return search((struct side *)fixture + 1);
}

#ifdef HAVE_LIBMEMCACHED
struct clients {
	struct ringside_reader *reader;
	memcached_st *memcached;
};

static void require_same_owners(const struct clients *clients)
{
	const struct ringside_key *keys = micro_keys();
	const struct ringside_answer *answer =
		ringside_lookup_keys(clients->reader, keys, RINGSIDE_MAX_BATCH);

	// Servers were added in order of id, which is that of the nodes' numbers too.
	for (size_t i = 0; i < answer->count; i++)
		micro_require(ringside_owner_number(answer, i, 0) ==
		                      (int)memcached_generate_hash(clients->memcached,
		                                                   keys[i].bytes, keys[i].size),
		              &(struct error){.text = "libmemcached gives another owner"});
}

static void *prepare_clients(size_t strategy)
{
	static struct clients fixtures[STRATEGY_COUNT];
	struct clients *clients = &fixtures[strategy];

	if (clients->reader)
		return clients;
	struct snapshot snapshot = strategy == STRATEGY_RING ? compile(strategy, DEFAULT_VNODES, 3)
	                                                     : compile(strategy, 1, 1);

	clients->reader = micro_reader(&snapshot);
	clients->memcached = memcached_create(NULL);
	memcached_behavior_set(clients->memcached, MEMCACHED_BEHAVIOR_KETAMA_WEIGHTED, 1);
	for (unsigned i = 0; i < NODES; i++) // it connects to none of them
		memcached_server_add(clients->memcached, snapshot.cluster.nodes[i].id,
		                     MEMCACHED_DEFAULT_PORT);
	snapshot_free(&snapshot);
	if (strategy == STRATEGY_LIBMEMCACHED)
		require_same_owners(clients);
	return clients;
}

static size_t by_batch(void *fixture)
{
	struct ringside_reader *reader = ((struct clients *)fixture)->reader;
	const struct ringside_key *keys = micro_keys();

	for (size_t i = 0; i < KEY_COUNT; i += BATCH)
		shim_keep(ringside_lookup_keys(reader, keys + i, BATCH)->rows);
	return KEY_COUNT;
}

static size_t by_key(void *fixture)
{
	struct ringside_reader *reader = ((struct clients *)fixture)->reader;
	const struct ringside_key *keys = micro_keys();

	for (size_t i = 0; i < KEY_COUNT; i++)
		shim_keep(ringside_lookup(reader, keys[i].bytes, keys[i].size)->rows);
	return KEY_COUNT;
}

static size_t by_libmemcached(void *fixture)
{
	const memcached_st *memcached = ((struct clients *)fixture)->memcached;
	const struct ringside_key *keys = micro_keys();
	uint32_t servers[BATCH];

	for (size_t i = 0; i < KEY_COUNT; i += BATCH) {
		for (size_t j = 0; j < BATCH; j++)
			servers[j] = memcached_generate_hash(memcached, keys[i + j].bytes,
			                                     keys[i + j].size);
		shim_keep(servers);
	}
	return KEY_COUNT;
}
#endif

const struct comparison imported_comparisons[] = {
	{"search_ketama_vs_native", prepare_search, STRATEGY_LIBMEMCACHED, search, search_native},
	{"search_slots_vs_native", prepare_search, STRATEGY_REDIS, search, search_native},
#ifdef HAVE_LIBMEMCACHED
	{"library_vs_libmemcached", prepare_clients, STRATEGY_RING, by_batch, by_libmemcached},
	{"ketama_vs_libmemcached", prepare_clients, STRATEGY_LIBMEMCACHED, by_batch,
         by_libmemcached},
	{"ketama_key_single", prepare_clients, STRATEGY_LIBMEMCACHED, by_key, by_libmemcached},
#endif
	{0},
};

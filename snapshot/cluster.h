// A ring as its operator describes it: settings and nodes.
#pragma once

#include "engine/error.h"
#include "engine/hash.h"
#include "engine/service.h"

// The numbers of these three are stored in snapshots.
enum strategy {
	STRATEGY_RING,
	STRATEGY_BALANCED,
	STRATEGY_RENDEZVOUS,
	STRATEGY_JUMP,
	STRATEGY_MAGLEV,
	STRATEGY_LIBMEMCACHED,
	STRATEGY_TWEMPROXY,
	STRATEGY_NGINX,
	STRATEGY_CASSANDRA,
	STRATEGY_REDIS,
	STRATEGY_COUNT,
};

enum changes {
	CHANGES_STAGED,
	CHANGES_IMMEDIATE,
};

enum on_failure {
	ON_FAILURE_HOLD,
	ON_FAILURE_SKIP,
};

// Each list ends with NULL.
extern const char *const strategy_names[], *const changes_names[], *const on_failure_names[];

enum {
	DEFAULT_VNODES = 256,
	MAX_WEIGHT = 1000000,
	MAX_PARTITIONS = 1 << 20,
	MAX_REPLICATION_BYTES = 511,
	MIN_SAFETY_WINDOW_MS = 100,
	NO_NODE = 0xffff, // neither a number nor an index
};

// What only imported strategies know of a node, as text. Other strategies drop it. The order is
// stored in snapshots.
enum trait {
	TRAIT_LABEL,      // ketama: what its points are made from, if not its id
	TRAIT_DATACENTER, // cassandra
	TRAIT_TOKENS,     // cassandra
	TRAIT_SLOTS,      // redis
	TRAIT_REPLICA_OF, // redis
	TRAIT_COUNT,
};

#define TRAIT_NAMES "label", "datacenter", "tokens", "slots", "replica_of"
extern const char *const trait_names[TRAIT_COUNT];

struct node {
	char *id, *zone, *address; // zone and address may be empty
	double weight;
	double down_weight;        // nginx: a server marked down has points for this, but no weight
	char *traits[TRAIT_COUNT]; // each NULL or not empty
	uint16_t number;           // what rows call it, from one epoch to the next
	uint32_t position; // rises in the order of the file; stored only if the strategy uses it
	uint32_t line;     // where its file gave it, or 0; not stored
};

struct cluster {
	char name[MAX_NAME_BYTES + 1];
	uint32_t number, replicas, vnodes, partitions;
	enum strategy strategy;
	// cassandra: replicas by data centre, as "east:3,west:2"; empty for SimpleStrategy
	char replication[MAX_REPLICATION_BYTES + 1];
	struct hasher hasher;
	enum changes changes;
	enum on_failure on_failure;
	uint32_t safety_window_ms, grace_ms;
	struct node *nodes; // in order of id, bytewise, after cluster_finish()
	uint32_t node_count, last_position;
	struct service *services;
	uint32_t service_count;
	// The table that its file gave, or NULL. Only ranges, ids and numbers are set. Not stored.
	struct snapshot *assignment;
};

static inline bool strategy_has_partitions(enum strategy strategy)
{
	return strategy >= STRATEGY_BALANCED && strategy <= STRATEGY_MAGLEV;
}

static inline bool strategy_is_imported(enum strategy strategy)
{
	return strategy >= STRATEGY_LIBMEMCACHED && strategy <= STRATEGY_REDIS;
}

static inline bool strategy_is_ketama(enum strategy strategy)
{
	return strategy >= STRATEGY_LIBMEMCACHED && strategy <= STRATEGY_NGINX;
}

// Whether it lists the ranges that another system chose, and has no rule for making them.
static inline bool strategy_is_mirror(enum strategy strategy)
{
	return strategy == STRATEGY_CASSANDRA || strategy == STRATEGY_REDIS;
}

// Whether the order of the nodes in the file bears on placement.
static inline bool strategy_has_order(enum strategy strategy)
{
	return strategy == STRATEGY_JUMP || strategy == STRATEGY_LIBMEMCACHED ||
	       strategy == STRATEGY_NGINX;
}

// The default settings, with no name or nodes.
void cluster_init(struct cluster *cluster);
void cluster_free(struct cluster *cluster);
bool cluster_copy(struct cluster *copy, const struct cluster *cluster, struct error *error);

bool cluster_set_name(struct cluster *cluster, const char *name, struct error *error);

bool cluster_set_replication(struct cluster *cluster, const char *text, struct error *error);

// Lowers `partitions` to the number of values that the hash has.
void cluster_fit_partitions(struct cluster *cluster);

// Replaces a trait of a cluster's node with a copy of the text. NULL or "" is none.
bool node_set_trait(struct node *node, enum trait trait, const char *text, struct error *error);

// Adds a copy of the node if it is within the limits. A NULL zone or address is an empty one,
// and position 0 puts the node after all others.
bool cluster_add_node(struct cluster *cluster, const struct node *node, struct error *error);

// Sorts the nodes and checks the cluster as a whole. If one node is at fault, *line is its line.
bool cluster_finish(struct cluster *cluster, uint32_t *line, struct error *error);

// These need a finished cluster.
const struct node *cluster_find_node(const struct cluster *cluster, const char *id);

// One more than the highest node number.
uint32_t cluster_number_end(const struct cluster *cluster);

// Each returns an array to free(), or NULL without memory.
// For every 16-bit number, the index of the node that has it, or NO_NODE.
uint16_t *cluster_index_by_number(const struct cluster *cluster);
// The indexes of the nodes in order of position.
uint16_t *cluster_file_order(const struct cluster *cluster);
// For each node, the index of its zone in order of name.
uint16_t *cluster_zone_indexes(const struct cluster *cluster, uint32_t *zone_count);

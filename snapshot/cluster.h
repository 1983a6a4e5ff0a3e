// A ring as its operator describes it: settings and nodes.
#pragma once

#include "engine/error.h"
#include "engine/hash.h"

// The numbers of these three are stored in snapshots.
enum strategy {
	STRATEGY_RING,
	STRATEGY_BALANCED,
	STRATEGY_RENDEZVOUS,
	STRATEGY_JUMP,
	STRATEGY_MAGLEV,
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
	MAX_WEIGHT = 1000000,
	MAX_PARTITIONS = 1 << 20,
	MIN_SAFETY_WINDOW_MS = 100,
	NO_NODE = 0xffff, // neither a number nor an index
};

struct node {
	char *id, *zone, *address; // zone and address may be empty
	double weight;
	uint16_t number;   // what rows call it, from one epoch to the next
	uint32_t position; // rises in the order of the file; stored only if the strategy uses it
	uint32_t line;     // where its file gave it, or 0; not stored
};

struct cluster {
	char name[MAX_NAME_BYTES + 1];
	uint32_t number, replicas, vnodes, partitions;
	enum strategy strategy;
	struct hasher hasher;
	enum changes changes;
	enum on_failure on_failure;
	uint32_t safety_window_ms, grace_ms;
	struct node *nodes; // in order of id, bytewise, after cluster_finish()
	uint32_t node_count, last_position;
	// The table that its file gave, or NULL. Only ranges, ids and numbers are set. Not stored.
	struct snapshot *assignment;
};

static inline bool strategy_has_partitions(enum strategy strategy)
{
	return strategy >= STRATEGY_BALANCED && strategy <= STRATEGY_MAGLEV;
}

// Whether the order of the nodes in the file bears on placement.
static inline bool strategy_has_order(enum strategy strategy)
{
	return strategy == STRATEGY_JUMP;
}

// The default settings, with no name or nodes.
void cluster_init(struct cluster *cluster);
void cluster_free(struct cluster *cluster);
bool cluster_copy(struct cluster *copy, const struct cluster *cluster, struct error *error);

bool cluster_set_name(struct cluster *cluster, const char *name, struct error *error);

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

// The placement schemes of other programs. docs/import.md has their rules.
#pragma once

#include "snapshot/snapshot.h"

// Refuses settings that would place keys otherwise than they seem to, and drops what the strategy
// does not use, so that it is neither stored nor exported.
bool imported_check(struct cluster *cluster, struct error *error);

// A ketama ring's points, ascending, each with its node's index. Of equal points the one that the
// original would use comes first.
struct points {
	uint64_t *values;
	uint16_t *nodes;
	size_t count;
};

// Free them after a failure too.
bool ketama_points(struct points *points, const struct cluster *cluster, struct error *error);
bool points_allocate(struct points *points, uint64_t count, struct error *error);
void points_free(struct points *points);

// What the node's points are made from.
struct key ketama_label(const struct cluster *cluster, const struct node *node);

// Replicas by data centre. Names point into the text that was parsed.
struct replication {
	unsigned count, total;
	struct datacenter {
		struct key name;
		unsigned factor;
	} datacenters[MAX_REPLICAS];
};

// Reads "east:3,west:2". Those with factor 0 are left out.
bool replication_parse(struct replication *replication, const char *text, struct error *error);

// The index of the data centre, or `count` if it has no replicas.
unsigned replication_find(const struct replication *replication, const char *name);

// These correct shares_fair() for schemes whose replicas do not follow zones.
bool cassandra_share_copies(const struct cluster *cluster, double *copies, struct error *error);
void redis_share_primaries(const struct cluster *cluster, double *primaries);

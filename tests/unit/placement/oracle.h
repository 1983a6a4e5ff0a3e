// Judges of a placement that share no code with the strategies, and changes to put them through.
#pragma once

#include "tests/unit/support.h"

#define assert_near(a, b, tolerance) assert_in_order((b) - (tolerance), a, (b) + (tolerance))
#define assert_in_order(low, value, high) check_order(low, value, high, #value, __FILE__, __LINE__)

void check_order(double low, double value, double high, const char *name, const char *file,
                 int line);

// New copies as a share of all copies: a textbook min-cost flow over every range, zone and node.
double oracle_least_copies(const struct snapshot *before, const struct cluster *after);

// Every row has distinct owners with weight, as many as it can, spread over zones as evenly as it
// can, and the right flags.
void assert_rows_are_diverse(const struct snapshot *snapshot);

// For each node by index, its share of keys in the first `places` of rows. To free().
double *shares_held(const struct snapshot *snapshot, unsigned places);

struct fullest {
	double copies, primaries; // the most that a node holds, over its fair share
	double off;               // the furthest that any is from either share, in partitions
};

struct fullest fullest_node(const struct snapshot *snapshot);

struct cluster cluster_using(enum strategy strategy, uint32_t partitions, struct cluster cluster);

// Each returns a changed copy.
struct cluster cluster_with(const struct cluster *cluster, const char *id, const char *zone,
                            double weight);
struct cluster cluster_without(const struct cluster *cluster, const char *id);
// A join, leave or reweight, with weights of 1, 2 or 4.
struct cluster cluster_changed_at_random(const struct cluster *cluster, unsigned zone_count);

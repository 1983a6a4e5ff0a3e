// How evenly a load lies on the nodes, measured against their fair shares.
#pragma once

#include "snapshot/placement/shares.h"

// A node's load is counted twice: over all the keys it holds a copy of, and over its primaries.
enum duty {
	DUTY_COPIES,
	DUTY_PRIMARIES,
	DUTY_COUNT,
};

struct load {
	double *shares, *fair; // of the whole, by node index; both add up to the same
	// Of share over fair share, among nodes that have a fair share. With equal weights these
	// are max/mean and the coefficient of variation of the shares themselves.
	double max_over_fair, cv;
	uint32_t fullest; // NO_NODE if no node has any load
};

struct balance {
	struct load loads[DUTY_COUNT];
	uint32_t node_count;
};

// Starts with the fair shares and no load. Add to the shares, then call balance_finish().
bool balance_start(struct balance *balance, const struct cluster *cluster, struct error *error);
void balance_finish(struct balance *balance);

// The balance of the hash space: exact, from the ranges.
bool balance_measure(struct balance *balance, const struct snapshot *snapshot, struct error *error);

// A zeroed balance may be freed too.
void balance_free(struct balance *balance);

// The number of copies that a key has, on average.
double balance_copies(const struct balance *balance);

// What follows from shares alone, and is much quicker to find than shares_least_movement().
struct share_growth {
	struct least_movement from_even; // had every node held just its share before
	double copies_to_even;           // from what each does hold; a floor under the true least
};

// `old` is the balance of `before`.
bool balance_share_growth(struct share_growth *growth, const struct balance *old,
                          const struct cluster *before, const struct cluster *after,
                          struct error *error);

// Zero for a node that should have nothing.
static inline double load_over_fair(const struct load *load, uint32_t index)
{
	return load->fair[index] > 0 ? load->shares[index] / load->fair[index] : 0;
}

#include "snapshot/placement/analysis/balance.h"

#include <math.h>
#include <stdlib.h>

#include "snapshot/placement/diff.h"

bool balance_start(struct balance *balance, const struct cluster *cluster, struct error *error)
{
	const size_t count = cluster->node_count;
	double *memory = calloc(count + 1, sizeof(double[2 * DUTY_COUNT]));

	*balance = (struct balance){.node_count = count};
	if (!memory)
		return fail_memory(error);
	for (size_t duty = 0; duty < DUTY_COUNT; duty++) {
		balance->loads[duty].shares = memory + 2 * duty * count;
		balance->loads[duty].fair = memory + (2 * duty + 1) * count;
	}
	if (shares_fair(cluster, balance->loads[DUTY_COPIES].fair,
	                balance->loads[DUTY_PRIMARIES].fair, error))
		return true;
	balance_free(balance);
	return false;
}

void balance_free(struct balance *balance)
{
	free(balance->loads[0].shares);
	*balance = (struct balance){0};
}

static double sum_of(const double *values, uint32_t count)
{
	double sum = 0;

	for (uint32_t i = 0; i < count; i++)
		sum += values[i];
	return sum;
}

static void load_finish(struct load *load, uint32_t count)
{
	const double total = sum_of(load->shares, count), fair_total = sum_of(load->fair, count);
	double sum = 0, squares = 0, counted = 0;

	load->fullest = NO_NODE;
	if (!(total > 0))
		return;
	for (uint32_t i = 0; i < count; i++) {
		if (!(load->fair[i] > 0))
			continue;
		// Rows may be short or empty, so the fair shares are of what there is to share.
		load->fair[i] *= total / fair_total;
		const double ratio = load_over_fair(load, i);

		if (ratio > load->max_over_fair) {
			load->max_over_fair = ratio;
			load->fullest = i;
		}
		sum += ratio;
		counted++;
	}
	if (!(sum > 0))
		return;
	for (uint32_t i = 0; i < count; i++)
		if (load->fair[i] > 0)
			squares += pow(load_over_fair(load, i) - sum / counted, 2);
	load->cv = sqrt(squares / counted) / (sum / counted);
}

void balance_finish(struct balance *balance)
{
	for (int duty = 0; duty < DUTY_COUNT; duty++)
		load_finish(&balance->loads[duty], balance->node_count);
}

bool balance_measure(struct balance *balance, const struct snapshot *snapshot, struct error *error)
{
	const struct ranges *ranges = &snapshot->ranges;

	if (!balance_start(balance, &snapshot->cluster, error))
		return false;
	uint16_t *indexes = cluster_index_by_number(&snapshot->cluster);

	if (!indexes) {
		balance_free(balance);
		return fail_memory(error);
	}
	for (struct stretch s = stretch_start(ranges, ranges); stretch_next(&s);) {
		const double share = stretch_share(&s);

		for (unsigned i = 0; i < ranges->width && row_mark(s.rows[0], i); i++) {
			const uint16_t index = indexes[row_node(s.rows[0], ranges->width, i)];

			balance->loads[DUTY_COPIES].shares[index] += share;
			if (!i)
				balance->loads[DUTY_PRIMARIES].shares[index] += share;
		}
	}
	free(indexes);
	balance_finish(balance);
	return true;
}

double balance_copies(const struct balance *balance)
{
	return sum_of(balance->loads[DUTY_COPIES].shares, balance->node_count);
}

static double growth_of(const double *old, const struct cluster *before, const double *new,
                        const struct cluster *after)
{
	double growth = 0;

	for (uint32_t i = 0; i < after->node_count; i++) {
		const struct node *node = cluster_find_node(before, after->nodes[i].id);

		growth += fmax(0, new[i] - (node ? old[node - before->nodes] : 0));
	}
	// Keys that had no owner have nothing to move.
	return sum_of(old, before->node_count) > 0
	               ? growth / fmax(1, sum_of(new, after->node_count))
	               : 0;
}

bool balance_share_growth(struct share_growth *growth, const struct balance *old,
                          const struct cluster *before, const struct cluster *after,
                          struct error *error)
{
	struct balance new;

	if (!balance_start(&new, after, error))
		return false;
	const struct load *copies = &old->loads[DUTY_COPIES],
			  *primaries = &old->loads[DUTY_PRIMARIES];
	const double *fair = new.loads[DUTY_COPIES].fair;

	*growth = (struct share_growth){
		.from_even.primaries =
			growth_of(primaries->fair, before, new.loads[DUTY_PRIMARIES].fair, after),
		.from_even.copies = growth_of(copies->fair, before, fair, after),
		.copies_to_even = growth_of(copies->shares, before, fair, after),
	};
	balance_free(&new);
	return true;
}

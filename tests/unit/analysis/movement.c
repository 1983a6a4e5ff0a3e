// What is computed exactly from ranges, against what happens to millions of keys.
#include <math.h>

#include "snapshot/placement/analysis/modulo.h"
#include "snapshot/placement/analysis/outage.h"
#include "snapshot/placement/analysis/transfers.h"
#include "snapshot/placement/analysis/what_if.h"
#include "tests/unit/support.h"

enum { KEYS = 2000000 };

static struct error error;

static void assert_near(double value, double expected, double margin)
{
	if (fabs(value - expected) <= margin)
		return;
	error_format(&error, ERROR_FAILED, "%.9g is not within %g of %.9g", value, margin,
	             expected);
	stop_test(error.text, __FILE__, __LINE__);
}

// Six standard deviations.
static void assert_sampled(double hits, double keys, double share)
{
	assert_near(hits / keys, share, 6 * sqrt(fmax(share * (1 - share), 0) / keys) + 1e-9);
}

static void note_move(void *context, const struct move *move)
{
	struct ranges *edges = context;

	edges->tokens[edges->count++] = move->stretch->first ? move->stretch->first - 1 : 0;
	edges->tokens[edges->count++] = move->stretch->last;
}

static const uint8_t *row_of(const struct snapshot *snapshot, uint64_t hash)
{
	return ranges_row(&snapshot->ranges, ranges_find(&snapshot->ranges, hash));
}

static unsigned gained_owners(const uint8_t *old, const uint8_t *new)
{
	unsigned gained = 3;

	for (unsigned i = 0; i < 9; i++)
		gained -= row_node(old, 3, i / 3) == row_node(new, 3, i % 3);
	return gained;
}

static void check_keys_against_diff(const struct snapshot *before, const struct snapshot *after,
                                    uint64_t keys)
{
	// Each move is two tokens, so a hash is in one if the token that it finds has an odd rank.
	struct ranges edges;
	struct diff diff;
	double primaries = 0, copies = 0;

	assert_ok(ranges_allocate(&edges, 2 * (before->ranges.count + after->ranges.count + 1), 1,
	                          &error));
	edges.count = 0;
	assert_ok(diff_walk(&diff, before, after, note_move, &edges, &error));
	for (uint64_t key = 0; key < keys; key++) {
		const uint64_t hash = hasher_hash(&before->cluster.hasher, &key, sizeof(key));
		const uint8_t *old = row_of(before, hash), *new = row_of(after, hash);
		const bool new_primary = row_node(old, 3, 0) != row_node(new, 3, 0);

		if ((new_primary || gained_owners(old, new)) != ranges_find(&edges, hash) % 2)
			stop_test("a key and the diff disagree", __FILE__, __LINE__);
		primaries += new_primary;
		copies += gained_owners(old, new) / 3.0;
	}
	assert_sampled(primaries, (double)keys, diff.primaries_moved);
	assert_sampled(copies, (double)keys, diff.copies_moved);
	ranges_free(&edges);
}

static void a_key_moves_if_and_only_if_it_is_in_the_diff(void **state)
{
	for (enum strategy strategy = STRATEGY_RING; strategy <= STRATEGY_MAGLEV; strategy++) {
		struct cluster old = cluster_of_size(3, 120, 3), new;
		const char *id = NULL;

		old.strategy = strategy;
		old.partitions = 4096;
		assert_ok((strategy % 2 ? what_if_leave : what_if_join)(&new, &old, &id, &error));
		struct snapshot before = compiled(old, NULL), after = compiled(new, &before);

		check_keys_against_diff(&before, &after,
		                        strategy == STRATEGY_RING ? KEYS : KEYS / 4);
		snapshot_free(&before);
		snapshot_free(&after);
	}
}

static void transfers_add_up_to_what_each_node_gains_and_loses(void **state)
{
	struct snapshot before = compiled(cluster_of_size(3, 90, 3), NULL);
	struct snapshot after = compiled(cluster_of_size(3, 100, 4), &before);
	struct balance old, new;
	struct transfers transfers;
	struct diff diff;
	double sum = 0;

	assert_ok(transfers_measure(&transfers, &diff, &before, &after, &error));
	assert_ok(balance_measure(&old, &before, &error));
	assert_ok(balance_measure(&new, &after, &error));
	for (uint32_t i = 0; i < before.cluster.node_count; i++) {
		const size_t j = cluster_find_node(&after.cluster, before.cluster.nodes[i].id) -
		                 after.cluster.nodes;

		assert_near(old.loads[DUTY_COPIES].shares[i] - transfers.sent[i] +
		                    transfers.received[j],
		            new.loads[DUTY_COPIES].shares[j], 1e-12);
	}
	assert_true(transfers.pair_count > 1000); // enough to make their table grow
	for (size_t i = 0; i < transfers.pair_count; i++) {
		assert_true(!i || transfers.pairs[i].share <= transfers.pairs[i - 1].share);
		sum += transfers.pairs[i].share;
	}
	assert_near(sum, 3 * diff.copies_moved, 1e-9);
	transfers_free(&transfers);
	balance_free(&old);
	balance_free(&new);
	snapshot_free(&before);
	snapshot_free(&after);
}

static bool modulo_holds(const struct modulo_list *list, uint64_t hash, const char *id)
{
	for (unsigned place = 0; place < list->replicas; place++)
		if (!strcmp(modulo_primary(list, hash + place)->id, id))
			return true;
	return false;
}

static void modulo_figures_equal_a_count_over_one_period(void **state)
{
	for (int round = 0; round < 300; round++) {
		struct cluster before =
			cluster_of_size(1 + random_below(4), 1 + random_below(24), 0);
		struct cluster after =
			cluster_of_size(1 + random_below(4), 2 + random_below(24), 0);
		struct modulo modulo;
		double primaries = 0, copies = 0;

		after.nodes[random_below(after.node_count)].weight = (double)random_below(2);
		assert_ok(modulo_compare(&modulo, &before, &after, &error));
		const unsigned period = modulo.before.count * modulo.after.count;

		for (unsigned hash = 0; hash < period; hash++) {
			primaries += strcmp(modulo_primary(&modulo.before, hash)->id,
			                    modulo_primary(&modulo.after, hash)->id) != 0;
			for (unsigned place = 0; place < modulo.after.replicas; place++)
				copies += !modulo_holds(
					&modulo.before, hash,
					modulo_primary(&modulo.after, hash + place)->id);
		}
		assert_near(modulo.primaries_moved, primaries / period, 1e-12);
		assert_near(modulo.copies_moved, copies / period / modulo.after.replicas, 1e-12);
		modulo_free(&modulo);
		cluster_free(&before);
		cluster_free(&after);
	}
}

static void weights_one_two_four_converge_as_vnodes_rise(void **state)
{
	double cvs[3];

	for (int step = 0; step < 3; step++) {
		struct cluster cluster = cluster_of(1, "a b c*2 d*2 e*4 f*4");
		struct balance balance;
		double hits = 0;

		cluster.vnodes = 4 << 6 * step;
		struct snapshot ring = compiled(cluster, NULL);

		assert_ok(balance_measure(&balance, &ring, &error));
		for (int i = 0; i < KEYS / 4; i++)
			hits += row_node(row_of(&ring, random_u64()), 1, 0) == 5;
		assert_sampled(hits, KEYS / 4.0, balance.loads[DUTY_COPIES].shares[5]);
		assert_near(balance.loads[DUTY_COPIES].fair[5], 4.0 / 14, 1e-12);
		cvs[step] = balance.loads[DUTY_COPIES].cv;
		balance_free(&balance);
		snapshot_free(&ring);
	}
	assert_true(cvs[0] > cvs[1] && cvs[1] > cvs[2] && cvs[2] < 0.01);
}

// As an imported table may be: rows of two, one and no owners, and a range that wraps.
static void uneven_rows_are_measured_as_they_are(void **state)
{
	struct snapshot ring = {.cluster = cluster_of(2, "a b")};
	struct balance balance;
	struct outage outage;

	assert_ok(ranges_allocate(&ring.ranges, 3, 2, &error));
	for (unsigned i = 0; i < 3; i++)
		ring.ranges.tokens[i] = ((uint64_t)(i + 1) << 62) - 1;
	for (unsigned i = 0; i < 2; i++) {
		ring.cluster.nodes[i].number = i;
		row_set_mark(ranges_row(&ring.ranges, 0), i, i ? ROLE_REPLICA : ROLE_PRIMARY);
		row_set_node(ranges_row(&ring.ranges, 0), 2, i, i);
	}
	row_set_mark(ranges_row(&ring.ranges, 1), 0, ROLE_PRIMARY);
	assert_ok(balance_measure(&balance, &ring, &error));
	assert_near(balance.loads[DUTY_COPIES].shares[0], 0.75, 1e-12);
	assert_near(balance.loads[DUTY_COPIES].max_over_fair, 0.75 / 0.625, 1e-12);
	assert_near(balance.loads[DUTY_COPIES].cv, 0.2, 1e-12);
	assert_ok(outage_measure(&outage, &ring, &balance, (bool[]){true, false}, &error));
	assert_near(outage.copy_down, 0.75, 1e-12);
	assert_near(outage.all_down, 0.25, 1e-12);
	assert_int_equal(outage.heir_count, 1);
	balance_free(&balance);
	snapshot_free(&ring);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_key_moves_if_and_only_if_it_is_in_the_diff),
		cmocka_unit_test(transfers_add_up_to_what_each_node_gains_and_loses),
		cmocka_unit_test(modulo_figures_equal_a_count_over_one_period),
		cmocka_unit_test(weights_one_two_four_converge_as_vnodes_rise),
		cmocka_unit_test(uneven_rows_are_measured_as_they_are),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

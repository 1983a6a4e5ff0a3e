#include <math.h>
#include <stdio.h>

#include "snapshot/placement/diff.h"
#include "snapshot/placement/shares.h"
#include "tests/unit/placement/oracle.h"

void check_order(double low, double value, double high, const char *name, const char *file,
                 int line)
{
	char text[200];

	snprintf(text, sizeof(text), "%s is %.9g, outside %.9g to %.9g", name, value, low, high);
	if (!(low <= value && value <= high))
		stop_test(text, file, line);
}

// No owner could go to a zone that has two fewer in the row and a node to spare.
static void assert_row_is_diverse(const struct snapshot *snapshot, const uint8_t *row,
                                  const uint16_t *index_by_number, const uint16_t *zone_of,
                                  const uint32_t *sizes, uint32_t zone_count, unsigned length)
{
	const struct cluster *cluster = &snapshot->cluster;
	unsigned most = 0;
	uint16_t owners[MAX_REPLICAS];

	assert_int_equal(row_owner_count(row, cluster->replicas), length);
	for (unsigned i = 0; i < length; i++) {
		unsigned in_zone = 1;

		owners[i] = index_by_number[row_node(row, cluster->replicas, i)];
		assert_true(owners[i] != NO_NODE && cluster->nodes[owners[i]].weight > 0 &&
		            row_mark(row, i) == (i ? ROLE_REPLICA : ROLE_PRIMARY));
		for (unsigned j = 0; j < i; j++) {
			assert_int_not_equal(owners[i], owners[j]);
			in_zone += zone_of[owners[i]] == zone_of[owners[j]];
		}
		most = max_u64(most, in_zone);
	}
	for (uint32_t z = 0; most > 1 && z < zone_count; z++) {
		unsigned in_zone = 0;

		for (unsigned i = 0; i < length; i++)
			in_zone += zone_of[owners[i]] == z;
		assert_true(in_zone + 1 >= most || in_zone == sizes[z]);
	}
	assert_int_equal(row_flags(row),
	                 (length < cluster->replicas ? ROW_UNDER_REPLICATED : 0) |
	                         (most > 1 && *cluster->nodes[0].zone ? ROW_SHORT_OF_ZONES : 0));
}

void assert_rows_are_diverse(const struct snapshot *snapshot)
{
	const struct cluster *cluster = &snapshot->cluster;
	const struct ranges *ranges = &snapshot->ranges;
	uint32_t zone_count, *sizes = calloc(cluster->node_count + 1, sizeof(*sizes)), members = 0;
	uint16_t *zone_of = cluster_zone_indexes(cluster, &zone_count);
	uint16_t *index_by_number = cluster_index_by_number(cluster);

	for (uint32_t i = 0; i < cluster->node_count; i++) {
		sizes[zone_of[i]] += cluster->nodes[i].weight > 0;
		members += cluster->nodes[i].weight > 0;
	}
	assert_true(!members == !ranges->count);
	for (uint32_t rank = 0; rank < ranges->count; rank++) {
		assert_true(!rank || ranges->tokens[rank - 1] < ranges->tokens[rank]);
		assert_row_is_diverse(snapshot, ranges_row(ranges, rank), index_by_number, zone_of,
		                      sizes, zone_count, min_u64(members, cluster->replicas));
	}
	free(sizes);
	free(zone_of);
	free(index_by_number);
}

double *shares_held(const struct snapshot *snapshot, unsigned places)
{
	const struct ranges *ranges = &snapshot->ranges;
	double *held = calloc(snapshot->cluster.node_count + 1, sizeof(*held));
	uint16_t *index_by_number = cluster_index_by_number(&snapshot->cluster);

	for (struct stretch s = stretch_start(ranges, ranges); stretch_next(&s);)
		for (unsigned i = min_u64(places, row_owner_count(s.rows[0], ranges->width));
		     i-- > 0;)
			held[index_by_number[row_node(s.rows[0], ranges->width, i)]] +=
				stretch_share(&s);
	free(index_by_number);
	return held;
}

// Not fmax(): gcc 12 for arm64 crashes as it vectorises several of those in one loop.
static void raise_to(double *most, double value)
{
	if (value > *most)
		*most = value;
}

struct fullest fullest_node(const struct snapshot *snapshot)
{
	const uint32_t count = snapshot->cluster.node_count;
	double *fair = calloc((size_t)2 * count + 1, sizeof(*fair));
	double *copies = shares_held(snapshot, MAX_REPLICAS), *primaries = shares_held(snapshot, 1);
	struct fullest fullest = {0};
	struct error error;

	assert_ok(shares_fair(&snapshot->cluster, fair, fair + count, &error));
	for (uint32_t i = 0; i < count; i++) {
		const double off =
			fmax(fabs(copies[i] - fair[i]), fabs(primaries[i] - fair[count + i]));

		raise_to(&fullest.copies, copies[i] / fair[i]);
		raise_to(&fullest.primaries, primaries[i] / fair[count + i]);
		raise_to(&fullest.off, off * snapshot->cluster.partitions);
	}
	free(fair);
	free(copies);
	free(primaries);
	return fullest;
}

struct cluster cluster_using(enum strategy strategy, uint32_t partitions, struct cluster cluster)
{
	cluster.strategy = strategy;
	cluster.partitions = partitions;
	return cluster;
}

static struct cluster replace(const struct cluster *cluster, const char *id,
                              const struct node *node)
{
	struct cluster copy = *cluster;
	struct error error;
	uint32_t line;

	copy.nodes = NULL;
	copy.node_count = 0;
	for (uint32_t i = 0; i < cluster->node_count; i++)
		if (strcmp(cluster->nodes[i].id, id) != 0)
			assert_ok(cluster_add_node(&copy, &cluster->nodes[i], &error));
	assert_ok((!node || cluster_add_node(&copy, node, &error)) &&
	          cluster_finish(&copy, &line, &error));
	return copy;
}

struct cluster cluster_with(const struct cluster *cluster, const char *id, const char *zone,
                            double weight)
{
	const struct node *old = cluster_find_node(cluster, id);

	return replace(cluster, id,
	               &(struct node){.id = (char *)id,
	                              .zone = (char *)zone,
	                              .weight = weight,
	                              .position = old ? old->position : 0});
}

struct cluster cluster_without(const struct cluster *cluster, const char *id)
{
	return replace(cluster, id, NULL);
}

struct cluster cluster_changed_at_random(const struct cluster *cluster, unsigned zone_count)
{
	const struct node *node = &cluster->nodes[random_below(cluster->node_count)];
	const unsigned kind = random_below(3), weight = 1 << random_below(3);
	char id[32], zone[16];

	if (kind == 0 && cluster->node_count > 1)
		return cluster_without(cluster, node->id);
	if (kind == 1)
		return cluster_with(cluster, node->id, node->zone, weight);
	snprintf(id, sizeof(id), "j%u", (unsigned)random_u64());
	snprintf(zone, sizeof(zone), "z%u", (unsigned)random_below(zone_count));
	return cluster_with(cluster, id, zone, weight);
}

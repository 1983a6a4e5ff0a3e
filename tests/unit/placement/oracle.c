#include "tests/unit/placement/oracle.h"

#include <math.h>

#include "snapshot/placement/diff.h"
#include "snapshot/placement/shares.h"

enum {
	SOURCE,
	SINK,
	FIRST_NODE,
	UNITS = 1 << 16,     // to a partition
	COMPULSORY = -100000 // the cost of flow that meets a lower bound
};

struct arc {
	int to, next, cost;
	int64_t room;
};

// Arcs come in pairs, so that `a ^ 1` is the reverse of `a`. Arc 0 is none.
struct network {
	struct arc *arcs;
	struct vertex {
		int first, current, distance, depth;
		bool queued;
	} * vertices;
	int arc_count, vertex_count;
};

static void join(struct network *net, int from, int to, int64_t room, int cost)
{
	net->arcs[net->arc_count] = (struct arc){to, net->vertices[from].first, cost, room};
	net->vertices[from].first = net->arc_count++;
	net->arcs[net->arc_count] = (struct arc){from, net->vertices[to].first, -cost, 0};
	net->vertices[to].first = net->arc_count++;
}

// Bellman-Ford, by cost and then by number of arcs.
static bool find_distances(struct network *net)
{
	int *queue = calloc(net->vertex_count + 1, sizeof(int));

	for (struct vertex *v = net->vertices; v < net->vertices + net->vertex_count; v++)
		*v = (struct vertex){v->first, v->first, v == net->vertices ? 0 : INT32_MAX, 0,
		                     false};
	for (size_t head = 0, tail = 1; head < tail; head++) {
		struct vertex *from = &net->vertices[queue[head % net->vertex_count]];

		from->queued = false;
		for (int a = from->first; a; a = net->arcs[a].next) {
			struct vertex *to = &net->vertices[net->arcs[a].to];
			const int distance = from->distance + net->arcs[a].cost;

			if (!net->arcs[a].room || distance > to->distance ||
			    (distance == to->distance && from->depth + 1 >= to->depth))
				continue;
			to->distance = distance;
			to->depth = from->depth + 1;
			if (!to->queued)
				queue[tail++ % net->vertex_count] = net->arcs[a].to;
			to->queued = true;
		}
	}
	free(queue);
	return net->vertices[SINK].distance != INT32_MAX;
}

static int64_t augment(struct network *net, int at, int64_t limit)
{
	struct vertex *from = &net->vertices[at];

	if (at == SINK)
		return limit;
	for (; from->current; from->current = net->arcs[from->current].next) {
		struct arc *arc = &net->arcs[from->current];
		const struct vertex *to = &net->vertices[arc->to];

		if (!arc->room || to->distance != from->distance + arc->cost ||
		    to->depth != from->depth + 1)
			continue;
		const int64_t sent = augment(net, arc->to, (int64_t)min_u64(limit, arc->room));

		arc->room -= sent;
		net->arcs[from->current ^ 1].room += sent;
		if (sent)
			return sent;
	}
	return 0;
}

// Counts nodes with weight in each zone, and finds the most that a row needs from one zone.
struct census {
	uint16_t *zone_of;
	uint32_t zone_count, *sizes, length, level;
};

static struct census take_census(const struct cluster *cluster)
{
	struct census census = {.sizes = calloc(cluster->node_count + 1, sizeof(uint32_t))};

	census.zone_of = cluster_zone_indexes(cluster, &census.zone_count);
	for (uint32_t i = 0; i < cluster->node_count; i++) {
		census.sizes[census.zone_of[i]] += cluster->nodes[i].weight > 0;
		census.length += cluster->nodes[i].weight > 0 && census.length < cluster->replicas;
	}
	for (uint32_t places = 0; places < census.length; census.level++)
		for (uint32_t z = 0; z < census.zone_count; z++)
			places += census.sizes[z] > census.level;
	return census;
}

static void add_range(struct network *net, const struct census *census, const struct cluster *after,
                      const bool *held, int64_t size)
{
	const int range = net->vertex_count++, zones = net->vertex_count;

	net->vertex_count += (int)census->zone_count;
	join(net, SOURCE, range, size * census->length, 0);
	for (uint32_t z = 0; z < census->zone_count; z++) {
		join(net, range, zones + z, size * min_u64(census->sizes[z], census->level - 1),
		     COMPULSORY);
		join(net, range, zones + z, census->sizes[z] >= census->level ? size : 0, 0);
	}
	for (uint32_t i = 0; i < after->node_count; i++)
		if (after->nodes[i].weight > 0)
			join(net, zones + census->zone_of[i], FIRST_NODE + i, size, !held[i]);
}

double oracle_least_copies(const struct snapshot *before, const struct cluster *after)
{
	const struct ranges *ranges = &before->ranges;
	const size_t count = after->node_count;
	const uint64_t total = (uint64_t)after->partitions * UNITS;
	struct census census = take_census(after);
	struct network net = {
		.arcs = calloc((size_t)2 * (ranges->count + 3) * (3 * count + 1),
	                       sizeof(struct arc)),
		.vertices = calloc((ranges->count + 3) * (count + 1), sizeof(struct vertex)),
		.arc_count = 2,
		.vertex_count = FIRST_NODE + (int)count,
	};
	double *fair = calloc(2 * count + 1, sizeof(double)), moved = 0;
	uint16_t *index_by_number = cluster_index_by_number(&before->cluster);
	struct error error;
	uint64_t start = 0, placed = 0;

	assert_ok(shares_fair(after, fair, fair + count, &error));
	for (size_t i = 0; i < count; i++) {
		const double low = floor(fair[i] * after->partitions + 1e-6);
		const double high = ceil(fair[i] * after->partitions - 1e-6);

		join(&net, FIRST_NODE + i, SINK, (int64_t)low * UNITS, COMPULSORY);
		join(&net, FIRST_NODE + i, SINK, (int64_t)(high - low) * UNITS, 0);
	}
	for (struct stretch s = stretch_start(ranges, ranges); stretch_next(&s);) {
		const uint64_t end = ((unsigned __int128)s.last + 1) * total >> 64;
		bool *held = calloc(count + 1, sizeof(bool));

		for (unsigned i = row_owner_count(s.rows[0], ranges->width); i-- > 0;) {
			const uint16_t old = index_by_number[row_node(s.rows[0], ranges->width, i)];
			const struct node *node =
				cluster_find_node(after, before->cluster.nodes[old].id);

			if (node)
				held[node - after->nodes] = true;
		}
		add_range(&net, &census, after, held, (int64_t)(end - start));
		start = end;
		free(held);
	}
	while (find_distances(&net))
		for (int64_t sent; (sent = augment(&net, SOURCE, INT64_MAX));)
			placed += sent;
	assert_int_equal(placed, total * census.length);
	for (int a = 2; a < net.arc_count; a += 2) {
		assert_true(net.arcs[a].cost != COMPULSORY || !net.arcs[a].room);
		moved += net.arcs[a].cost == 1 ? (double)net.arcs[a ^ 1].room : 0;
	}
	free(net.arcs);
	free(net.vertices);
	free(fair);
	free(index_by_number);
	free(census.zone_of);
	free(census.sizes);
	return moved / (double)placed;
}

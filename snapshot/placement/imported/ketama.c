// Three rings that go by the name of ketama: libmemcached's, twemproxy's and nginx's.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <zlib.h>

#include "engine/hash_md5.h"
#include "snapshot/placement/imported/imported.h"
#include "snapshot/placement/strategy.h"

#define DEFAULT_PORT ":11211"

enum {
	POINTS_PER_SERVER = 160,
	POINTS_PER_DIGEST = 4,
	NGINX_TRIES = 21, // points that nginx looks at before it falls back to round robin
};

struct totals {
	uint64_t weight;
	uint32_t servers;
};

bool points_allocate(struct points *points, uint64_t count, struct error *error)
{
	*points = (struct points){0};
	if (count > MAX_TOKENS)
		return fail(error, "%" PRIu64 " tokens are more than the limit of %d", count,
		            MAX_TOKENS);
	points->values = calloc(count + 1, sizeof(*points->values));
	points->nodes = calloc(count + 1, sizeof(*points->nodes));
	return (points->values && points->nodes) || fail_memory(error);
}

void points_free(struct points *points)
{
	free(points->values);
	free(points->nodes);
}

struct key ketama_label(const struct cluster *cluster, const struct node *node)
{
	const char *label = node->traits[TRAIT_LABEL], *port = strrchr(node->id, ':');

	if (label)
		return (struct key){label, strlen(label)};
	if (cluster->strategy != STRATEGY_NGINX && port && !strcmp(port, DEFAULT_PORT))
		return (struct key){node->id, port - node->id};
	return (struct key){node->id, strlen(node->id)};
}

static int compare_labels(const void *a, const void *b, void *context)
{
	const struct cluster *cluster = context;
	const struct key x = ketama_label(cluster, &cluster->nodes[*(const uint16_t *)a]);
	const struct key y = ketama_label(cluster, &cluster->nodes[*(const uint16_t *)b]);

	return x.size == y.size ? memcmp(x.bytes, y.bytes, x.size) : (int)x.size - (int)y.size;
}

// twemproxy settles ties by label, the shorter first, and refuses two that are the same.
static bool order_by_label(const struct cluster *cluster, uint16_t *order, struct error *error)
{
	qsort_r(order, cluster->node_count, sizeof(*order), compare_labels, (void *)cluster);
	for (uint32_t i = 1; i < cluster->node_count; i++)
		if (!compare_labels(&order[i - 1], &order[i], (void *)cluster))
			return fail(
				error,
				"\"%s\" and \"%s\" have the same label, which twemproxy refuses",
				cluster->nodes[order[i - 1]].id, cluster->nodes[order[i]].id);
	return true;
}

static bool add_up(const struct cluster *cluster, struct totals *totals, struct error *error)
{
	for (uint32_t i = 0; i < cluster->node_count; i++) {
		const struct node *node = &cluster->nodes[i];
		const double weight = node->weight + node->down_weight;

		if (weight != (uint32_t)weight)
			return fail(error,
			            "node \"%s\": weight %g is not a whole number, as %s needs",
			            node->id, weight, strategy_names[cluster->strategy]);
		totals->weight += (uint32_t)weight;
		totals->servers += weight > 0;
	}
	return totals->weight <= UINT32_MAX ||
	       fail(error, "the weights add up to more than the limit of %u", UINT32_MAX);
}

static uint32_t point_count(const struct cluster *cluster, const struct node *node,
                            const struct totals *totals)
{
	if (cluster->strategy == STRATEGY_NGINX)
		return POINTS_PER_SERVER * (uint32_t)(node->weight + node->down_weight);
	if (!(node->weight > 0))
		return 0;
	// Each step rounds to single precision, as in the originals: 25 equal servers get 156
	// points.
	const float share = (float)node->weight / (float)totals->weight;
	const float points = share * POINTS_PER_SERVER;
	const float digests = points / POINTS_PER_DIGEST * (float)totals->servers;

	return POINTS_PER_DIGEST * (uint32_t)digests;
}

static void make_md5_points(struct key label, uint32_t count, uint64_t *values)
{
	char text[MAX_ID_BYTES + 16];
	uint32_t words[POINTS_PER_DIGEST];

	memcpy(text, label.bytes, label.size);
	for (uint32_t i = 0; i < count / POINTS_PER_DIGEST; i++) {
		md5_words(text, label.size + snprintf(text + label.size, 16, "-%u", i), words);
		for (int j = 0; j < POINTS_PER_DIGEST; j++)
			*values++ = words[j];
	}
}

// Each is the CRC of the host, a zero byte, the port as written, and the point before.
static void make_nginx_points(const char *address, uint32_t count, uint64_t *values)
{
	const bool is_socket = !strncasecmp(address, "unix:", 5);
	const char *host = address + (is_socket ? 5 : 0), *colon = strrchr(host, ':');
	const bool has_port = !is_socket && colon && !colon[1 + strspn(colon + 1, "0123456789")];
	const char *port = has_port ? colon + 1 : "";
	uLong base =
		crc32_z(0, (const Bytef *)host, has_port ? (size_t)(colon - host) : strlen(host));
	uint32_t point = 0;

	base = crc32_z(crc32_z(base, (const Bytef *)"", 1), (const Bytef *)port, strlen(port));
	for (uint32_t i = 0; i < count; i++)
		values[i] = point = crc32_z(base, (const Bytef *)&point, sizeof(point));
}

static bool make_points(struct points *points, const struct cluster *cluster, const uint16_t *order,
                        struct error *error)
{
	struct totals totals = {0};
	uint64_t total = 0;

	if (!add_up(cluster, &totals, error))
		return false;
	for (uint32_t i = 0; i < cluster->node_count; i++)
		total += point_count(cluster, &cluster->nodes[i], &totals);
	if (!points_allocate(points, total, error))
		return false;
	for (uint32_t i = 0; i < cluster->node_count; i++) {
		const struct node *node = &cluster->nodes[order[i]];
		const struct key label = ketama_label(cluster, node);
		uint32_t count = point_count(cluster, node, &totals);

		if (cluster->strategy == STRATEGY_NGINX)
			make_nginx_points(label.bytes, count, points->values + points->count);
		else
			make_md5_points(label, count, points->values + points->count);
		while (count--)
			points->nodes[points->count++] = order[i];
	}
	return tokens_sort(points->values, points->nodes, points->count, error);
}

bool ketama_points(struct points *points, const struct cluster *cluster, struct error *error)
{
	uint16_t *order = cluster_file_order(cluster);

	*points = (struct points){0};
	if (!order)
		return fail_memory(error);
	const bool ok = (cluster->strategy != STRATEGY_TWEMPROXY ||
	                 order_by_label(cluster, order, error)) &&
	                make_points(points, cluster, order, error);

	free(order);
	return ok;
}

// Turns points into tokens, and keeps the first of equal ones. A hash of under 32 bits reaches only
// the lowest points, and the first one past its range has the rest.
static void keep_reachable(struct points *points, unsigned bits)
{
	const uint64_t highest = (UINT64_C(1) << bits) - 1;
	size_t kept = 0;

	for (size_t i = 0; i < points->count; i++) {
		const uint64_t token = token_of_value(min_u64(points->values[i], highest), bits);

		if (kept && points->values[kept - 1] == token)
			continue;
		points->values[kept] = token;
		points->nodes[kept++] = points->nodes[i];
	}
	points->count = kept;
}

// Gives the points of servers that are down to the next one that is up, and marks those that nginx
// would give up on. At least one server is up, though ties may have taken all its points.
static void step_over_down(struct points *points, const struct cluster *cluster, bool *is_unowned)
{
	size_t distance = NGINX_TRIES;
	uint16_t next_up = 0;

	for (int lap = 0; lap < 2; lap++) { // the first only finds what follows the last point
		for (size_t i = points->count; i-- > 0;) {
			distance++;
			if (cluster->nodes[points->nodes[i]].weight > 0) {
				next_up = points->nodes[i];
				distance = 0;
			}
			if (lap) {
				points->nodes[i] = next_up;
				is_unowned[i] = distance >= NGINX_TRIES;
			}
		}
	}
}

static void clear_row(const struct placing *placing, struct ranges *ranges, size_t rank)
{
	memset(ranges_row(ranges, rank), 0, ROW_SIZE(ranges->width));
	placing_write_row(placing, ranges_row(ranges, rank), ranges->width, NULL, 0);
}

// The empty key gets a range of its own, with no owner, after the one that wraps.
static void add_empty_key(const struct placing *placing, struct ranges *ranges)
{
	if (ranges->tokens[ranges->count - 1] != NGINX_EMPTY_KEY_HASH)
		memcpy(ranges_row(ranges, ranges->count++), ranges->rows, ROW_SIZE(ranges->width));
	ranges->tokens[ranges->count - 1] = NGINX_EMPTY_KEY_HASH - 1;
	ranges->tokens[ranges->count] = NGINX_EMPTY_KEY_HASH;
	clear_row(placing, ranges, ranges->count++);
}

static bool write_table(const struct placing *placing, struct points *points, struct ranges *ranges,
                        struct error *error)
{
	const struct cluster *cluster = placing->cluster;
	const bool is_nginx = cluster->strategy == STRATEGY_NGINX;

	keep_reachable(points, hasher_bits(&cluster->hasher));
	if (!ranges_allocate(ranges, points->count + (is_nginx ? 2 : 0), cluster->replicas, error))
		return false;
	bool *is_unowned = calloc(points->count + 1, sizeof(*is_unowned));

	if (!is_unowned)
		return fail_memory(error);
	if (is_nginx)
		step_over_down(points, cluster, is_unowned);
	ranges->count = points->count;
	memcpy(ranges->tokens, points->values, points->count * sizeof(*points->values));
	const bool ok = ring_write_rows(placing, ranges, points->nodes, error);

	for (size_t i = 0; ok && i < points->count; i++)
		if (is_unowned[i])
			clear_row(placing, ranges, i);
	if (ok && is_nginx)
		add_empty_key(placing, ranges);
	free(is_unowned);
	return ok;
}

bool ketama_place(const struct placing *placing, struct ranges *ranges, struct error *error)
{
	struct points points;
	const bool ok = ketama_points(&points, placing->cluster, error) &&
	                write_table(placing, &points, ranges, error);

	points_free(&points);
	return ok;
}

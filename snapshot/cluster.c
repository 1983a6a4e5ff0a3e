#include "snapshot/cluster.h"

#include <stdlib.h>
#include <strings.h>

#include "snapshot/array.h"
#include "snapshot/services.h"

const char *const strategy_names[] = {"ring",      "balanced",     "rendezvous", "jump",
                                      "maglev",    "libmemcached", "twemproxy",  "nginx",
                                      "cassandra", "redis",        NULL};
const char *const trait_names[] = {TRAIT_NAMES};
const char *const changes_names[] = {"staged", "immediate", NULL};
const char *const on_failure_names[] = {"hold", "skip", NULL};

void cluster_init(struct cluster *cluster)
{
	*cluster = (struct cluster){
		.replicas = 1,
		.vnodes = DEFAULT_VNODES,
		.partitions = 65536,
		.hasher = {.function = HASH_XXH3},
		.safety_window_ms = 10 * 1000,
		.grace_ms = 15 * 60 * 1000,
	};
}

static void node_free(struct node *node)
{
	free(node->id);
	free(node->zone);
	free(node->address);
	for (int i = 0; i < TRAIT_COUNT; i++)
		free(node->traits[i]);
}

void cluster_free(struct cluster *cluster)
{
	for (uint32_t i = 0; i < cluster->node_count; i++)
		node_free(&cluster->nodes[i]);
	free(cluster->nodes);
	cluster->nodes = NULL;
	cluster->node_count = 0;
	free(cluster->services);
	cluster->services = NULL;
	cluster->service_count = 0;
	if (cluster->assignment)
		snapshot_free(cluster->assignment);
	free(cluster->assignment);
	cluster->assignment = NULL;
}

static bool copy_assignment(struct cluster *copy, const struct snapshot *assignment,
                            struct error *error)
{
	const struct ranges *ranges = &assignment->ranges;

	copy->assignment = calloc(1, sizeof(*copy->assignment));
	if (!copy->assignment)
		return fail_memory(error);
	if (!cluster_copy(&copy->assignment->cluster, &assignment->cluster, error) ||
	    !ranges_allocate(&copy->assignment->ranges, ranges->count, ranges->width, error))
		return false;
	memcpy(copy->assignment->ranges.tokens, ranges->tokens, ranges->count * sizeof(uint64_t));
	memcpy(copy->assignment->ranges.rows, ranges->rows,
	       ranges->count * ROW_SIZE(ranges->width));
	return true;
}

bool cluster_copy(struct cluster *copy, const struct cluster *cluster, struct error *error)
{
	*copy = *cluster;
	copy->nodes = NULL;
	copy->node_count = 0;
	copy->services = NULL;
	copy->service_count = 0;
	copy->assignment = NULL;
	bool ok = !cluster->assignment || copy_assignment(copy, cluster->assignment, error);

	for (uint32_t i = 0; ok && i < cluster->node_count; i++)
		ok = cluster_add_node(copy, &cluster->nodes[i], error);
	for (uint32_t i = 0; ok && i < cluster->service_count; i++)
		ok = cluster_add_service(copy, &cluster->services[i], error);
	if (!ok)
		cluster_free(copy);
	return ok;
}

// Names go into logs, tables and terminals, where control characters would not stay text.
static bool check_text(const char *what, const char *text, size_t limit, struct error *error)
{
	if (strlen(text) > limit)
		return fail(error, "%s \"%.20s...\" is longer than the limit of %zu bytes", what,
		            text, limit);
	for (const unsigned char *c = (const unsigned char *)text; *c; c++)
		if (*c < ' ' || *c == 0x7f || (*c == 0xc2 && c[1] >= 0x80 && c[1] < 0xa0))
			return fail(error, "%s \"%s\" holds a control character", what, text);
	return true;
}

bool cluster_set_name(struct cluster *cluster, const char *name, struct error *error)
{
	if (!*name)
		return fail(error, "name is empty");
	if (!check_text("name", name, MAX_NAME_BYTES, error))
		return false;
	memset(cluster->name, 0, sizeof(cluster->name));
	memcpy(cluster->name, name, strlen(name));
	return true;
}

bool cluster_set_replication(struct cluster *cluster, const char *text, struct error *error)
{
	if (!check_text("replication", text, MAX_REPLICATION_BYTES, error))
		return false;
	memcpy(cluster->replication, text, strlen(text) + 1);
	return true;
}

void cluster_fit_partitions(struct cluster *cluster)
{
	cluster->partitions = min_u64(cluster->partitions,
	                              UINT64_C(1) << min_u64(hasher_bits(&cluster->hasher), 32));
}

bool node_set_trait(struct node *node, enum trait trait, const char *text, struct error *error)
{
	const bool is_list = trait == TRAIT_TOKENS || trait == TRAIT_SLOTS;

	free(node->traits[trait]);
	node->traits[trait] = NULL;
	if (!text || !*text)
		return true;
	if (!check_text(trait_names[trait], text, is_list ? SIZE_MAX : MAX_ID_BYTES, error))
		return fail_within(error, "node \"%s\"", node->id);
	node->traits[trait] = strdup(text);
	return node->traits[trait] || fail_memory(error);
}

static bool check_node(const struct node *node, struct error *error)
{
	if (!node->id || !*node->id)
		return fail(error, "a node has no id");
	if (!check_text("id", node->id, MAX_ID_BYTES, error))
		return false;
	if ((node->zone && !check_text("zone", node->zone, MAX_ZONE_BYTES, error)) ||
	    (node->address && !check_text("address", node->address, MAX_ADDRESS_BYTES, error)))
		return fail_within(error, "node \"%s\"", node->id);
	const double weight = node->down_weight ? node->down_weight : node->weight;

	if (!(weight >= 0 && weight <= MAX_WEIGHT))
		return fail(error, "node \"%s\": weight %g is outside the limits of 0 to %d",
		            node->id, weight, MAX_WEIGHT);
	return true;
}

bool cluster_add_node(struct cluster *cluster, const struct node *node, struct error *error)
{
	const uint32_t count = cluster->node_count;

	if (count == MAX_NODES)
		return fail(error, "more nodes than the limit of %d", MAX_NODES);
	if (!check_node(node, error))
		return false;
	struct node *nodes = array_make_room(cluster->nodes, count, sizeof(*nodes));

	if (!nodes)
		return fail_memory(error);
	cluster->nodes = nodes;
	struct node *copy = &cluster->nodes[count];

	*copy = *node;
	copy->id = strdup(node->id);
	copy->zone = strdup(node->zone ? node->zone : "");
	copy->address = strdup(node->address ? node->address : "");
	memset(copy->traits, 0, sizeof(copy->traits));
	bool ok = (copy->id && copy->zone && copy->address) || fail_memory(error);

	for (int i = 0; ok && i < TRAIT_COUNT; i++)
		ok = node_set_trait(copy, i, node->traits[i], error);
	if (!ok) {
		node_free(copy);
		return false;
	}
	if (!copy->position)
		copy->position = cluster->last_position + 1;
	cluster->last_position = max_u64(cluster->last_position, copy->position);
	cluster->node_count++;
	return true;
}

static int compare_ids(const void *a, const void *b)
{
	return strcmp(((const struct node *)a)->id, ((const struct node *)b)->id);
}

static bool check_settings(const struct cluster *cluster, struct error *error)
{
	if (!cluster->name[0])
		return fail(error, "name is missing");
	if (cluster->replicas < 1 || cluster->replicas > MAX_REPLICAS)
		return fail(error, "replicas is outside the limits of 1 to %d", MAX_REPLICAS);
	if (cluster->vnodes < 1 || cluster->vnodes > MAX_TOKENS)
		return fail(error, "vnodes is outside the limits of 1 to %d", MAX_TOKENS);
	if (cluster->partitions < 1 || cluster->partitions > MAX_PARTITIONS)
		return fail(error, "partitions is outside the limits of 1 to %d", MAX_PARTITIONS);
	if (cluster->hasher.seed && cluster->hasher.function != HASH_XXH3)
		return fail(error, "hash %s takes no seed",
		            hash_function_name(cluster->hasher.function));
	if (cluster->safety_window_ms < MIN_SAFETY_WINDOW_MS)
		return fail(error, "safety_window is below the limit of %dms",
		            MIN_SAFETY_WINDOW_MS);
	if (cluster->on_failure == ON_FAILURE_SKIP && cluster->changes != CHANGES_IMMEDIATE)
		return fail(error,
		            "on_failure: skip needs changes: immediate, as a stand-in has none of "
		            "the data");
	return true;
}

bool cluster_finish(struct cluster *cluster, uint32_t *line, struct error *error)
{
	*line = 0;
	if (!check_settings(cluster, error))
		return false;
	if (cluster->node_count)
		qsort(cluster->nodes, cluster->node_count, sizeof(struct node), compare_ids);
	for (uint32_t i = 1; i < cluster->node_count; i++) {
		const struct node *a = &cluster->nodes[i - 1], *b = a + 1;

		if (!compare_ids(a, b)) {
			*line = max_u64(a->line, b->line);
			return fail(error, "duplicate id \"%s\"", a->id);
		}
		if (!*a->zone != !*b->zone) {
			const struct node *without = *a->zone ? b : a, *with = *a->zone ? a : b;

			*line = without->line;
			return fail(error,
			            "node \"%s\" has no zone but \"%s\" has; give every node one, "
			            "or none",
			            without->id, with->id);
		}
	}
	return cluster_check_services(cluster, line, error);
}

const struct node *cluster_find_node(const struct cluster *cluster, const char *id)
{
	const struct node key = {.id = (char *)id};

	if (!cluster->node_count)
		return NULL;
	return bsearch(&key, cluster->nodes, cluster->node_count, sizeof(key), compare_ids);
}

uint32_t cluster_number_end(const struct cluster *cluster)
{
	uint32_t end = 0;

	for (uint32_t i = 0; i < cluster->node_count; i++)
		end = max_u64(end, cluster->nodes[i].number + 1);
	return end;
}

uint16_t *cluster_index_by_number(const struct cluster *cluster)
{
	const size_t size = (UINT16_MAX + 1) * sizeof(uint16_t);
	uint16_t *indexes = malloc(size);

	if (!indexes)
		return NULL;
	memset(indexes, 0xff, size);
	for (uint32_t i = 0; i < cluster->node_count; i++)
		indexes[cluster->nodes[i].number] = (uint16_t)i;
	return indexes;
}

static int compare_positions(const void *a, const void *b, void *nodes)
{
	const uint16_t i = *(const uint16_t *)a, j = *(const uint16_t *)b;
	const struct node *all = nodes;

	if (all[i].position == all[j].position)
		return i - j;
	return all[i].position < all[j].position ? -1 : 1;
}

uint16_t *cluster_file_order(const struct cluster *cluster)
{
	uint16_t *order = calloc(cluster->node_count + 1, sizeof(*order));

	if (!order)
		return NULL;
	for (uint32_t i = 0; i < cluster->node_count; i++)
		order[i] = (uint16_t)i;
	qsort_r(order, cluster->node_count, sizeof(*order), compare_positions, cluster->nodes);
	return order;
}

static int compare_zones(const void *a, const void *b, void *nodes)
{
	return strcmp(((const struct node *)nodes)[*(const uint16_t *)a].zone,
	              ((const struct node *)nodes)[*(const uint16_t *)b].zone);
}

uint16_t *cluster_zone_indexes(const struct cluster *cluster, uint32_t *zone_count)
{
	const uint32_t count = cluster->node_count;
	uint16_t *zones = calloc((size_t)2 * count + 1, sizeof(*zones));

	*zone_count = 0;
	if (!zones)
		return NULL;
	uint16_t *order = zones + count;

	for (uint32_t i = 0; i < count; i++)
		order[i] = (uint16_t)i;
	qsort_r(order, count, sizeof(*order), compare_zones, cluster->nodes);
	for (uint32_t i = 0; i < count; i++) {
		*zone_count += !i || compare_zones(&order[i - 1], &order[i], cluster->nodes);
		zones[order[i]] = (uint16_t)(*zone_count - 1);
	}
	return zones;
}

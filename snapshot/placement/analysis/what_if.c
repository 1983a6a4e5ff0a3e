#include "snapshot/placement/analysis/what_if.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

// Gives the node its zone and weight.
static bool model_newcomer(struct node *node, const struct cluster *cluster, struct error *error)
{
	uint32_t zone_count, active = 0;
	uint16_t *zones = cluster_zone_indexes(cluster, &zone_count);
	double *weights = calloc(zone_count + 1, sizeof(*weights)), total = 0, lightest = 0;
	const bool ok = zones && weights;

	for (uint32_t i = 0; ok && i < cluster->node_count; i++) {
		weights[zones[i]] += cluster->nodes[i].weight;
		total += cluster->nodes[i].weight;
		active += cluster->nodes[i].weight > 0;
	}
	for (uint32_t i = 0; ok && i < cluster->node_count; i++) {
		if (!(lightest > 0) || (weights[zones[i]] > 0 && weights[zones[i]] < lightest)) {
			lightest = weights[zones[i]];
			node->zone = cluster->nodes[i].zone;
		}
	}
	// Rounded, so that equal weights stay equal.
	node->weight = active ? total / active : 1;
	for (uint32_t i = 0; i < cluster->node_count; i++)
		if ((float)cluster->nodes[i].weight == (float)node->weight)
			node->weight = cluster->nodes[i].weight;
	if (strategy_is_ketama(cluster->strategy))
		node->weight = round(node->weight);
	free(zones);
	free(weights);
	return ok || fail_memory(error);
}

bool what_if_join(struct cluster *after, const struct cluster *cluster, const char **id,
                  struct error *error)
{
	char name[32] = "new-node";
	struct node node = {.id = name};
	uint32_t line;

	for (unsigned n = 2; cluster_find_node(cluster, name); n++)
		snprintf(name, sizeof(name), "new-node-%u", n);
	if (!cluster_copy(after, cluster, error) || !model_newcomer(&node, cluster, error) ||
	    !cluster_add_node(after, &node, error) || !cluster_finish(after, &line, error))
		return false;
	*id = cluster_find_node(after, name)->id;
	return true;
}

static const struct node *last_node(const struct cluster *cluster)
{
	const struct node *last = NULL;

	for (uint32_t i = 0; i < cluster->node_count; i++)
		if (cluster->nodes[i].weight > 0 &&
		    (!last || cluster->nodes[i].position >= last->position))
			last = &cluster->nodes[i];
	return last;
}

bool what_if_leave(struct cluster *after, const struct cluster *cluster, const char **id,
                   struct error *error)
{
	const struct node *leaver = *id ? cluster_find_node(cluster, *id) : last_node(cluster);
	struct cluster rest = *cluster;
	uint32_t line;

	*after = (struct cluster){0};
	if (!leaver)
		return fail(error, "there is no node to remove");
	*id = leaver->id;
	rest.nodes = calloc(cluster->node_count, sizeof(*rest.nodes));
	rest.node_count = 0;
	if (!rest.nodes)
		return fail_memory(error);
	for (uint32_t i = 0; i < cluster->node_count; i++)
		if (&cluster->nodes[i] != leaver)
			rest.nodes[rest.node_count++] = cluster->nodes[i];
	const bool ok = cluster_copy(after, &rest, error) && cluster_finish(after, &line, error);

	free(rest.nodes);
	return ok;
}

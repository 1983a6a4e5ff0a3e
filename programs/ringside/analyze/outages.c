// The outage that the user names, or else the busiest node and each zone in turn.
#include <stdlib.h>

#include "programs/ringside/analyze/analyze.h"
#include "snapshot/placement/analysis/outage.h"

struct drill {
	const struct analysis *analysis;
	bool *down; // by node index
	json_t *outages;
};

// Takes the label, and leaves every node up again.
static bool add_outage(struct drill *drill, json_t *label, struct error *error)
{
	const struct analysis *analysis = drill->analysis;
	const struct cluster *cluster = &analysis->ring->cluster;
	struct outage outage;
	unsigned count = 0;

	if (!outage_measure(&outage, analysis->ring, &analysis->balance, drill->down, error)) {
		json_decref(label);
		return false;
	}
	for (uint32_t i = 0; i < cluster->node_count; i++) {
		count += drill->down[i];
		drill->down[i] = false;
	}
	const bool inherited = outage.hardest_hit != NO_NODE;

	// clang-format off
	return !json_array_append_new(drill->outages, json_pack("{so si sf sf sf si ss? so?}",
		"down", label,
		"nodes", count,
		"copy_down", outage.copy_down,
		"majority_down", outage.majority_down,
		"all_down", outage.all_down,
		"heirs", outage.heir_count,
		"hardest_hit", inherited ? cluster->nodes[outage.hardest_hit].id : NULL,
		"growth", inherited ? json_real(outage.growth) : NULL)) || fail_memory(error);
	// clang-format on
}

// Returns whether the zone has any node.
static bool take_zone_down(struct drill *drill, const char *zone)
{
	const struct cluster *cluster = &drill->analysis->ring->cluster;
	bool found = false;

	for (uint32_t i = 0; i < cluster->node_count; i++)
		if (!strcmp(cluster->nodes[i].zone, zone))
			found = drill->down[i] = true;
	return found;
}

static bool add_named(struct drill *drill, struct error *error)
{
	const struct arguments *arguments = drill->analysis->arguments;
	const struct name_list *nodes = &arguments->down, *zones = &arguments->down_zones;
	const struct cluster *cluster = &drill->analysis->ring->cluster;

	for (unsigned i = 0; i < nodes->count; i++) {
		const struct node *node = cluster_find_node(cluster, nodes->names[i]);

		if (!node)
			return fail(error, "--down: ring %s has no node \"%s\"", cluster->name,
			            nodes->names[i]);
		drill->down[node - cluster->nodes] = true;
	}
	for (unsigned i = 0; i < zones->count; i++)
		if (!take_zone_down(drill, zones->names[i]))
			return fail(error, "--down-zone: ring %s has no zone \"%s\"", cluster->name,
			            zones->names[i]);
	const unsigned others = nodes->count + zones->count - 1;
	char suffix[32] = "";

	if (others)
		snprintf(suffix, sizeof(suffix), " and %u more", others);
	return add_outage(drill,
	                  json_sprintf("%s %s%s", zones->count ? "zone" : "node",
	                               (zones->count ? zones : nodes)->names[0], suffix),
	                  error);
}

static bool add_busiest_node(struct drill *drill, struct error *error)
{
	const struct balance *balance = &drill->analysis->balance;
	const double *shares = balance->loads[DUTY_PRIMARIES].shares;
	uint32_t busiest = 0;

	for (uint32_t i = 1; i < balance->node_count; i++)
		busiest = shares[i] > shares[busiest] ? i : busiest;
	drill->down[busiest] = true;
	return add_outage(drill,
	                  json_sprintf("node %s", drill->analysis->ring->cluster.nodes[busiest].id),
	                  error);
}

// Only the heaviest few, as each takes a walk of the table.
static bool add_zones(struct drill *drill, struct error *error)
{
	const struct cluster *cluster = &drill->analysis->ring->cluster;
	uint32_t count;
	uint16_t *indexes = cluster_zone_indexes(cluster, &count);
	struct zone {
		const char *name;
		double weight;
	} *zones = calloc(count + 1, sizeof(*zones));
	bool ok = (indexes && zones) || fail_memory(error);

	for (uint32_t i = 0; ok && i < cluster->node_count; i++) {
		zones[indexes[i]].name = cluster->nodes[i].zone;
		zones[indexes[i]].weight += cluster->nodes[i].weight;
	}
	for (uint64_t n = 0; ok && n < drill->analysis->arguments->top; n++) {
		struct zone *heaviest = zones;

		for (uint32_t i = 1; i < count; i++)
			heaviest = zones[i].weight > heaviest->weight ? &zones[i] : heaviest;
		if (!heaviest->name || !(heaviest->weight > 0) || !*heaviest->name)
			break;
		heaviest->weight = 0;
		take_zone_down(drill, heaviest->name);
		ok = add_outage(drill, json_sprintf("zone %s", heaviest->name), error);
	}
	free(indexes);
	free(zones);
	return ok;
}

bool analysis_add_outages(struct analysis *analysis, struct error *error)
{
	const struct arguments *arguments = analysis->arguments;
	const uint32_t count = analysis->ring->cluster.node_count;
	struct drill drill = {analysis, calloc(count + 1, sizeof(bool)), json_array()};
	bool ok = (json_put(analysis->report, "outages", drill.outages) && drill.down) ||
	          fail_memory(error);

	if (ok && (arguments->down.count || arguments->down_zones.count))
		ok = add_named(&drill, error);
	else if (ok && count)
		ok = add_busiest_node(&drill, error) && add_zones(&drill, error);
	free(drill.down);
	return ok;
}

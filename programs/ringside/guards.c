// What `apply` refuses. docs/planning.md states the limits, and why they are where they are.
#include <math.h>
#include <stdlib.h>

#include "programs/ringside/change.h"
#include "snapshot/placement/shares.h"

#define MAX_DROPPED (1.0 / 4)
#define MAX_MOVED (1.0 / 3)
#define JOIN_ALLOWANCE 1.25 // times one node's part, which in a tiny ring is above MAX_MOVED
#define MAX_ZONE_OVERLOAD 2.0
#define ROUNDING 1e-9

static bool refuse(struct change *change, const char *guard, const char *option, json_t *message)
{
	return !json_array_append_new(
		change->guards,
		json_pack("{ss so ss?}", "guard", guard, "message", message, "option", option));
}

static bool check_staged(struct change *change)
{
	return !change->refusal.kind ||
	       refuse(change, "staged", NULL, json_string(change->refusal.text));
}

static bool check_dropped_nodes(struct change *change)
{
	const struct cluster *before = &change->before->cluster;
	double total = 0, dropped = 0;
	unsigned count = 0;

	for (uint32_t i = 0; i < before->node_count; i++) {
		const struct node *old = &before->nodes[i];
		const struct node *node = cluster_find_node(&change->after->cluster, old->id);

		total += old->weight;
		if (old->weight > 0 && !(node && node->weight > 0)) {
			dropped += old->weight;
			count++;
		}
	}
	return dropped <= total * (MAX_DROPPED + ROUNDING) ||
	       refuse(change, "drops_nodes", "--yes",
	              json_sprintf("this drops %u of %u nodes, with %s of the weight; above %s "
	                           "that needs --yes%s",
	                           count, before->node_count, AS(SHARE, dropped / total),
	                           AS(SHARE, MAX_DROPPED),
	                           change->before == &change->renamed
	                                   ? ", or --same-data if nodes only have new addresses"
	                                   : ""));
}

static bool check_dropped_copies(struct change *change)
{
	const double before = balance_copies(&change->old_balance);
	const double after = balance_copies(&change->new_balance);

	return before - after <= before * (MAX_DROPPED + ROUNDING) ||
	       refuse(change, "drops_copies", "--yes",
	              json_sprintf("this drops %s of all copies, from %.3g a key to %.3g; above %s "
	                           "that needs --yes",
	                           AS(SHARE, 1 - after / before), before, after,
	                           AS(SHARE, MAX_DROPPED)));
}

static bool check_moved(struct change *change)
{
	const struct cluster *after = &change->after->cluster;
	unsigned active = 0;

	for (uint32_t i = 0; i < after->node_count; i++)
		active += after->nodes[i].weight > 0;
	const double limit = fmax(MAX_MOVED, JOIN_ALLOWANCE / fmax(active, 1));

	return change->diff.copies_moved <= limit + ROUNDING ||
	       refuse(change, "moves", "--yes",
	              json_sprintf("this moves %s of all copies; above %s that needs --yes",
	                           AS(SHARE, change->diff.copies_moved), AS(SHARE, limit)));
}

// For each node, its fair share over what it would be without zones. Returns an array to free().
static double *zone_overloads(const struct cluster *cluster, struct error *error)
{
	const size_t count = cluster->node_count;
	struct cluster zoneless = *cluster;
	double *overloads = calloc(count + 1, sizeof(double[3]));

	zoneless.nodes = calloc(count + 1, sizeof(*zoneless.nodes));
	bool ok = (overloads && zoneless.nodes) || fail_memory(error);

	for (size_t i = 0; ok && i < count; i++) {
		zoneless.nodes[i] = cluster->nodes[i];
		zoneless.nodes[i].zone = "";
	}
	ok = ok && shares_fair(cluster, overloads, overloads + 2 * count, error) &&
	     shares_fair(&zoneless, overloads + count, overloads + 2 * count, error);
	for (size_t i = 0; ok && i < count; i++)
		overloads[i] = overloads[count + i] > 0 ? overloads[i] / overloads[count + i] : 0;
	free(zoneless.nodes);
	if (ok)
		return overloads;
	free(overloads);
	return NULL;
}

// An overload that was accepted once is not refused again until it grows.
static const struct node *worst_new_overload(const struct change *change,
                                             const double *old_overloads, const double *overloads)
{
	const struct cluster *after = &change->after->cluster;
	const struct node *worst = NULL;
	double limit = MAX_ZONE_OVERLOAD + ROUNDING;

	for (uint32_t i = 0; i < after->node_count; i++) {
		if (overloads[i] <= limit)
			continue;
		const struct cluster *before = change->before ? &change->before->cluster : NULL;
		const struct node *old =
			before ? cluster_find_node(before, after->nodes[i].id) : NULL;

		if (!old || overloads[i] > old_overloads[old - before->nodes] + ROUNDING) {
			worst = &after->nodes[i];
			limit = overloads[i];
		}
	}
	return worst;
}

static bool check_zones(struct change *change, struct error *error)
{
	const struct cluster *after = &change->after->cluster;
	double *overloads = zone_overloads(after, error);
	double *old = zone_overloads(change->before ? &change->before->cluster : after, error);
	const struct node *node =
		old && overloads ? worst_new_overload(change, old, overloads) : NULL;
	bool ok = old && overloads;

	if (node) {
		const size_t index = node - after->nodes;
		const double share = change->new_balance.loads[DUTY_COPIES].shares[index];

		ok = refuse(change, "zones", "--yes",
		            json_sprintf(
				    "zone \"%s\" is too small: node \"%s\" holds %s of keys, %.1f "
				    "times its weight's share; above %.0f times that needs --yes",
				    node->zone, node->id, AS(SHARE, share), overloads[index],
				    MAX_ZONE_OVERLOAD)) ||
		     fail_memory(error);
	}
	free(overloads);
	free(old);
	return ok;
}

bool guards_check(struct change *change, struct error *error)
{
	change->guards = json_array();
	if (!change->guards ||
	    (change->before && !(check_staged(change) && check_dropped_nodes(change) &&
	                         check_dropped_copies(change) && check_moved(change))))
		return fail_memory(error);
	return check_zones(change, error);
}

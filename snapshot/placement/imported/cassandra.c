// Cassandra's SimpleStrategy and NetworkTopologyStrategy, over the tokens that the nodes list.
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "snapshot/placement/imported/imported.h"
#include "snapshot/placement/strategy.h"

// SimpleStrategy is the case of one data centre with one rack.
struct topology {
	struct replication replication;
	unsigned spare[MAX_REPLICAS]; // by data centre: replicas that may repeat a rack
	double weights[MAX_REPLICAS];
	struct site {
		uint16_t datacenter, rack;
	} * sites; // by node index
};

static struct key trimmed(const char *start, const char *end)
{
	while (start < end && *start == ' ')
		start++;
	while (start < end && end[-1] == ' ')
		end--;
	return (struct key){start, end - start};
}

static unsigned find_datacenter(const struct replication *replication, struct key name)
{
	unsigned i = 0;

	while (i < replication->count &&
	       (replication->datacenters[i].name.size != name.size ||
	        memcmp(replication->datacenters[i].name.bytes, name.bytes, name.size) != 0))
		i++;
	return i;
}

unsigned replication_find(const struct replication *replication, const char *name)
{
	return name ? find_datacenter(replication, (struct key){name, strlen(name)})
	            : replication->count;
}

static bool add_datacenter(struct replication *replication, const char *start, const char *end,
                           struct error *error)
{
	const char *colon = memrchr(start, ':', end - start);
	const struct key name = trimmed(start, colon ? colon : start);
	const struct key digits = trimmed(colon ? colon + 1 : end, end);

	if (!name.size || !digits.size || strspn(digits.bytes, "0123456789") != digits.size)
		return fail(error,
		            "replication \"%.*s\" is not a name and a whole number, such as dc1:3",
		            (int)(end - start), start);
	const unsigned long factor = strtoul(digits.bytes, NULL, 10);

	if (find_datacenter(replication, name) < replication->count)
		return fail(error, "replication names \"%.*s\" twice", (int)name.size,
		            (const char *)name.bytes);
	if (factor > MAX_REPLICAS - replication->total)
		return fail(error, "replication has more replicas than the limit of %d",
		            MAX_REPLICAS);
	if (factor)
		replication->datacenters[replication->count++] = (struct datacenter){name, factor};
	replication->total += factor;
	return true;
}

bool replication_parse(struct replication *replication, const char *text, struct error *error)
{
	*replication = (struct replication){0};
	for (const char *end;; text = end + 1) {
		end = strchrnul(text, ',');
		if (!add_datacenter(replication, text, end, error))
			return false;
		if (!*end)
			return replication->total || fail(error, "replication has no replicas");
	}
}

// Counts racks only while that takes a spare place away.
static void locate_nodes(struct topology *topology, const struct cluster *cluster,
                         const uint16_t *zones)
{
	const struct replication *replication = &topology->replication;
	const bool is_simple = !*cluster->replication;
	uint16_t racks[MAX_REPLICAS][MAX_REPLICAS] = {0};

	for (unsigned i = 0; i < replication->count; i++)
		topology->spare[i] = replication->datacenters[i].factor;
	for (uint32_t i = 0; i < cluster->node_count; i++) {
		const struct node *node = &cluster->nodes[i];
		const unsigned dc =
			is_simple ? 0
				  : replication_find(replication, node->traits[TRAIT_DATACENTER]);

		topology->sites[i] = (struct site){dc, is_simple ? 0 : zones[i]};
		if (dc == replication->count || !(node->weight > 0))
			continue;
		const unsigned known = replication->datacenters[dc].factor - topology->spare[dc];

		topology->weights[dc] += node->weight;
		if (topology->spare[dc] &&
		    !owners_include(racks[dc], known, topology->sites[i].rack)) {
			racks[dc][known] = topology->sites[i].rack;
			topology->spare[dc]--;
		}
	}
}

// Free its sites after a failure too.
static bool topology_init(struct topology *topology, const struct cluster *cluster,
                          struct error *error)
{
	*topology = (struct topology){
		.replication = {1, cluster->replicas, {{.factor = cluster->replicas}}},
	};
	if (*cluster->replication &&
	    !replication_parse(&topology->replication, cluster->replication, error))
		return false;
	uint32_t zone_count;
	uint16_t *zones = cluster_zone_indexes(cluster, &zone_count);

	topology->sites = calloc(cluster->node_count + 1, sizeof(*topology->sites));
	const bool ok = zones && topology->sites;

	if (ok)
		locate_nodes(topology, cluster, zones);
	free(zones);
	return ok || fail_memory(error);
}

static bool check_topology(const struct topology *topology, const struct cluster *cluster,
                           struct error *error)
{
	const struct replication *replication = &topology->replication;

	if (replication->total != cluster->replicas)
		return fail(error, "replication adds up to %u, but replicas is %u",
		            replication->total, cluster->replicas);
	for (unsigned i = 0; i < replication->count; i++)
		if (!(topology->weights[i] > 0))
			return fail(error,
			            "replication names data centre \"%.*s\", which has no node "
			            "with weight",
			            (int)replication->datacenters[i].name.size,
			            (const char *)replication->datacenters[i].name.bytes);
	for (uint32_t i = 0; i < cluster->node_count; i++) {
		const struct node *node = &cluster->nodes[i];

		if (node->weight > 0 && !node->traits[TRAIT_TOKENS])
			return fail(error, "node \"%s\" has no tokens", node->id);
		if (node->weight > 0 && *cluster->replication && !node->traits[TRAIT_DATACENTER])
			return fail(error, "node \"%s\" has no datacenter", node->id);
	}
	return true;
}

// Only counts them until `points` has room.
static bool read_tokens(struct points *points, const struct cluster *cluster, struct error *error)
{
	for (uint32_t i = 0; i < cluster->node_count; i++) {
		const struct node *node = &cluster->nodes[i];
		char *at = node->weight > 0 ? node->traits[TRAIT_TOKENS] : "", *end;

		for (; *(at += strspn(at, ", ")); at = end, points->count++) {
			errno = 0;
			const int64_t token = strtoll(at, &end, 10);

			if (errno || end == at || !strchr(", ", *end))
				return fail(
					error,
					"node \"%s\": token \"%.*s\" is not a signed 64-bit number",
					node->id, (int)min_u64(strcspn(at, ", "), 40), at);
			if (points->values) {
				points->values[points->count] = hash_of_signed(token);
				points->nodes[points->count] = (uint16_t)i;
			}
		}
	}
	return true;
}

static bool make_points(struct points *points, const struct cluster *cluster, struct error *error)
{
	if (!read_tokens(points, cluster, error) ||
	    !points_allocate(points, points->count, error) ||
	    !read_tokens(points, cluster, error) ||
	    !tokens_sort(points->values, points->nodes, points->count, error))
		return false;
	for (size_t i = 1; i < points->count; i++)
		if (points->values[i - 1] == points->values[i])
			return fail(error, "token %" PRId64 " belongs to both \"%s\" and \"%s\"",
			            (int64_t)hash_of_signed((int64_t)points->values[i]),
			            cluster->nodes[points->nodes[i - 1]].id,
			            cluster->nodes[points->nodes[i]].id);
	return true;
}

// Steps back one token. A walk from here meets this node first, and then chooses only among those
// that the walk from the next token chose. Returns the new count.
static unsigned step_back(const struct topology *topology, uint16_t node, uint16_t *owners,
                          unsigned count)
{
	uint16_t met[MAX_REPLICAS + 1] = {node};
	uint8_t chosen[MAX_REPLICAS] = {0}, repeats[MAX_REPLICAS] = {0};
	unsigned kept = 0;

	if (topology->sites[node].datacenter == topology->replication.count)
		return count;
	memcpy(met + 1, owners, count * sizeof(*owners));
	for (unsigned i = 0; i <= count; i++) {
		const struct site site = topology->sites[met[i]];
		const unsigned dc = site.datacenter;
		bool repeats_rack = false;

		for (unsigned j = 0; j < kept; j++)
			repeats_rack |= !memcmp(&topology->sites[owners[j]], &site, sizeof(site));
		if ((i && met[i] == node) ||
		    chosen[dc] == topology->replication.datacenters[dc].factor ||
		    (repeats_rack && repeats[dc] == topology->spare[dc]))
			continue;
		chosen[dc]++;
		repeats[dc] += repeats_rack;
		owners[kept++] = met[i];
	}
	return kept;
}

bool cassandra_place(const struct placing *placing, struct ranges *ranges, struct error *error)
{
	const struct cluster *cluster = placing->cluster;
	struct topology topology;
	struct points points = {0};
	uint16_t owners[MAX_REPLICAS];
	unsigned count = 0;
	const bool ok = topology_init(&topology, cluster, error) &&
	                check_topology(&topology, cluster, error) &&
	                make_points(&points, cluster, error) &&
	                ranges_allocate(ranges, points.count, cluster->replicas, error);

	// The first lap finds the row that follows the last token.
	for (size_t rank = points.count; ok && rank-- > 0;)
		count = step_back(&topology, points.nodes[rank], owners, count);
	for (size_t rank = points.count; ok && rank-- > 0;) {
		count = step_back(&topology, points.nodes[rank], owners, count);
		ranges->tokens[rank] = points.values[rank];
		placing_write_row(placing, ranges_row(ranges, rank), ranges->width, owners, count);
	}
	free(topology.sites);
	points_free(&points);
	return ok;
}

bool cassandra_share_copies(const struct cluster *cluster, double *copies, struct error *error)
{
	struct topology topology;
	const bool ok = topology_init(&topology, cluster, error);

	for (uint32_t i = 0; ok && i < cluster->node_count; i++) {
		const unsigned dc = topology.sites[i].datacenter;
		const double weight = cluster->nodes[i].weight;

		copies[i] = dc < topology.replication.count && weight > 0
		                    ? fmin(1, topology.replication.datacenters[dc].factor * weight /
		                                      topology.weights[dc])
		                    : 0;
	}
	free(topology.sites);
	return ok;
}

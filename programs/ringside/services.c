#include "programs/ringside/services.h"

#include "programs/ringside/output.h"
#include "snapshot/services.h"

static bool has_service(const struct cluster *cluster, const struct service *service)
{
	for (uint32_t i = 0; i < cluster->service_count; i++)
		if (service_clashes(&cluster->services[i], service))
			return true;
	return false;
}

// The first service that `next` adds and, unless it is NULL, `other` has.
static const struct service *find_added(const struct snapshot *current, const struct cluster *next,
                                        const struct cluster *other)
{
	for (uint32_t i = 0; i < next->service_count; i++) {
		const struct service *s = &next->services[i];

		if (!(current && has_service(&current->cluster, s)) &&
		    (!other || has_service(other, s)))
			return s;
	}
	return NULL;
}

bool services_check_unique(struct store *store, const struct snapshot *current,
                           const struct snapshot *next, struct error *error)
{
	struct manifest manifest;
	char text[SERVICE_TEXT_SIZE];

	if (!find_added(current, &next->cluster, NULL))
		return true;
	if (!manifest_read(store, &manifest, error))
		return error->kind == ERROR_NOT_FOUND;
	for (const struct manifest_entry *ring = manifest.entries;
	     ring < manifest.entries + manifest.count; ring++) {
		struct snapshot other;

		if (!store_load(store, ring, &other, error))
			return false;
		const struct service *taken = find_added(current, &next->cluster, &other.cluster);

		snapshot_free(&other);
		if (taken)
			return fail_as(error, ERROR_REFUSED,
			               "service %s belongs to ring %s; take it out of that first",
			               service_text(text, taken), ring->name);
	}
	return true;
}

static json_t *flows_of(const struct cluster *cluster, const struct node *node,
                        const json_t *followers)
{
	json_int_t counts[2] = {0};

	// One that has only paused is counted as last heard, so that a drain does not seem
	// finished.
	for (size_t i = 0; i < json_array_size(followers); i++) {
		const json_t *follower = json_array_get(followers, i);
		const json_t *pair = json_object_get(
			json_object_get(json_object_get(follower, "flows"), cluster->name),
			node->id);

		for (size_t j = 0; j < 2 && strcmp(json_text_at(follower, "state"), "gone") != 0;
		     j++)
			counts[j] += json_integer_value(json_array_get(pair, j));
	}
	return json_pack("{ss sf sI sI}", "node", node->id, "weight", node->weight, "live",
	                 counts[0], "closing", counts[1]);
}

bool services_describe(json_t *ring, const struct cluster *cluster, const json_t *followers)
{
	char text[SERVICE_TEXT_SIZE];

	if (!cluster->service_count)
		return true;
	json_t *services = json_array(), *flows = json_array();

	for (uint32_t i = 0; i < cluster->service_count; i++)
		json_array_append_new(services,
		                      json_string(service_text(text, &cluster->services[i])));
	for (uint32_t i = 0; i < cluster->node_count; i++)
		json_array_append_new(flows, flows_of(cluster, &cluster->nodes[i], followers));
	return !json_object_update_new(ring,
	                               json_pack("{so so}", "services", services, "flows", flows));
}

void services_print(const json_t *ring)
{
	static const struct column columns[] = {
		{"BACKEND", "node", UNIT_PLAIN},
		{"WEIGHT", "weight", UNIT_PLAIN},
		{"LIVE FLOWS", "live", UNIT_PLAIN},
		{"CLOSING", "closing", UNIT_PLAIN},
		{0},
	};
	const json_t *services = json_at(ring, "services");

	if (!services)
		return;
	printf("\nRing %s forwards ", json_text_at(ring, "name"));
	for (size_t i = 0; i < json_array_size(services); i++)
		printf("%s%s", i ? ", " : "", json_string_value(json_array_get(services, i)));
	puts(".");
	output_table(columns, json_at(ring, "flows"));
}

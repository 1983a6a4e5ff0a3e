#include <stdlib.h>

#include "snapshot/config/cluster_assignment.h"
#include "snapshot/config/cluster_file.h"
#include "snapshot/config/cluster_services.h"
#include "snapshot/config/text.h"
#include "snapshot/placement/placement.h"

// clang-format off
enum node_key { ID, ADDRESS, ZONE, WEIGHT, DOWN, TRAITS, NODE_KEY_COUNT = TRAITS + TRAIT_COUNT };
static const char *const node_keys[] = {"id", "address", "zone", "weight", "down", TRAIT_NAMES, NULL};

enum setting {
	NAME, NUMBER, REPLICAS, STRATEGY, VNODES, PARTITIONS, HASH, SEED, HASH_TAG,
	CHANGES, ON_FAILURE, SAFETY_WINDOW, GRACE, NODES, ASSIGNMENT, REPLICATION, SERVICES,
};
static const char *const setting_keys[] = {
	"name", "number", "replicas", "strategy", "vnodes", "partitions", "hash", "seed", "hash_tag",
	"changes", "on_failure", "safety_window", "grace", "nodes", "assignment", "replication",
	"services", NULL,
};
// clang-format on

// Values wait as text until the whole node is read, so that a message can give its id.
struct node_reading {
	uint64_t seen;
	char *texts[NODE_KEY_COUNT];
	struct position positions[NODE_KEY_COUNT];
};

struct reading {
	struct cluster *cluster;
	uint64_t seen;
	uint32_t policy_line; // of on_failure, the one setting that can clash with another
};

static bool read_node_entry(struct document *document, const char *key, struct position at,
                            void *context)
{
	struct node_reading *reading = context;
	const char *text;
	unsigned index;

	if (!document_match_key(document, key, at, node_keys, &reading->seen, &index) ||
	    !document_scalar(document, key, &text))
		return false;
	reading->positions[index] = document_position(document);
	reading->texts[index] = strdup(text);
	return reading->texts[index] || fail_memory(document->error);
}

static bool add_node(struct document *document, struct cluster *cluster,
                     const struct node_reading *reading, struct position at)
{
	static const char *const switches[] = {"false", "true", NULL};
	struct error *error = document->error;
	unsigned is_down = false;
	struct node node = {
		.id = reading->texts[ID],
		.address = reading->texts[ADDRESS],
		.zone = reading->texts[ZONE],
		.weight = 1,
		.line = at.line,
	};

	if (node.id && reading->texts[WEIGHT] &&
	    !text_to_real(reading->texts[WEIGHT], &node.weight, error)) {
		const struct error cause = *error;

		fail(error, "node \"%.100s\": weight %s", node.id, cause.text);
		return document_blame(document, reading->positions[WEIGHT]);
	}
	if (reading->texts[DOWN] &&
	    !text_to_choice(reading->texts[DOWN], switches, &is_down, error)) {
		error_prefix(error, "down");
		return document_blame(document, reading->positions[DOWN]);
	}
	if (is_down) {
		node.down_weight = node.weight;
		node.weight = 0;
	}
	memcpy(node.traits, &reading->texts[TRAITS], sizeof(node.traits));
	return cluster_add_node(cluster, &node, error) || document_blame(document, at);
}

static bool read_node(struct document *document, void *cluster)
{
	const struct position at = document_position(document);
	struct node_reading reading = {0};
	const bool ok = document_mapping(document, "a node", read_node_entry, &reading) &&
	                add_node(document, cluster, &reading, at);

	for (int i = 0; i < NODE_KEY_COUNT; i++)
		free(reading.texts[i]);
	return ok;
}

static bool to_hash_function(const char *text, uint8_t *function, struct error *error)
{
	const char *names[HASH_FUNCTION_END] = {0};
	unsigned index;

	for (unsigned i = 1; i < HASH_FUNCTION_END; i++)
		names[i - 1] = hash_function_name(i);
	const bool ok = text_to_choice(text, names, &index, error);

	*function = (uint8_t)(index + 1);
	return ok;
}

static bool set(struct cluster *cluster, enum setting setting, const char *text,
                struct error *error)
{
	switch (setting) {
	case NUMBER:
		return text_to_u32(text, 0, UINT16_MAX, &cluster->number, error);
	case REPLICAS:
		return text_to_u32(text, 1, MAX_REPLICAS, &cluster->replicas, error);
	case STRATEGY:
		return text_to_choice(text, strategy_names, &cluster->strategy, error);
	case VNODES:
		return text_to_u32(text, 1, MAX_TOKENS, &cluster->vnodes, error);
	case PARTITIONS:
		return text_to_u32(text, 1, MAX_PARTITIONS, &cluster->partitions, error);
	case HASH:
		return to_hash_function(text, &cluster->hasher.function, error);
	case SEED:
		return text_to_integer(text, 0, UINT64_MAX, &cluster->hasher.seed, error);
	case HASH_TAG:
		return hasher_set_tag(&cluster->hasher, text, error);
	case CHANGES:
		return text_to_choice(text, changes_names, &cluster->changes, error);
	case ON_FAILURE:
		return text_to_choice(text, on_failure_names, &cluster->on_failure, error);
	case SAFETY_WINDOW:
		return text_to_duration(text, &cluster->safety_window_ms, error) &&
		       (cluster->safety_window_ms >= MIN_SAFETY_WINDOW_MS ||
		        fail(error, "\"%s\" is below the limit of %dms", text,
		             MIN_SAFETY_WINDOW_MS));
	case GRACE:
		return text_to_duration(text, &cluster->grace_ms, error);
	case REPLICATION:
		return cluster_set_replication(cluster, text, error);
	case NAME:
	case NODES:
	case ASSIGNMENT:
	case SERVICES:
		break;
	}
	return true;
}

static bool read_setting(struct document *document, const char *key, struct position at,
                         void *context)
{
	struct reading *reading = context;
	struct error cause;
	const char *text;
	unsigned setting;

	if (!document_match_key(document, key, at, setting_keys, &reading->seen, &setting))
		return false;
	if (setting == NODES)
		return document_list(document, key, read_node, reading->cluster);
	if (setting == SERVICES)
		return document_list(document, key, service_read, reading->cluster);
	if (setting == ASSIGNMENT)
		return assignment_read(document, reading->cluster);
	if (!document_scalar(document, key, &text))
		return false;
	if (setting == ON_FAILURE)
		reading->policy_line = at.line;
	if (setting == NAME)
		return cluster_set_name(reading->cluster, text, document->error) ||
		       document_blame(document, at);
	if (set(reading->cluster, setting, text, &cause))
		return true;
	fail(document->error, "%s %s", setting_keys[setting], cause.text);
	return document_blame(document, document_position(document));
}

static bool read_cluster(struct document *document, void *cluster)
{
	const struct position start = document_position(document);
	struct reading reading = {.cluster = cluster, .policy_line = start.line};
	uint32_t line;

	if (!document_mapping(document, "a cluster file", read_setting, &reading))
		return false;
	if (!(reading.seen >> NAME & reading.seen >> NODES & 1)) {
		fail(document->error, "%s is missing", reading.seen >> NAME & 1 ? "nodes" : "name");
		return document_blame(document, start);
	}
	if (!(reading.seen >> PARTITIONS & 1))
		cluster_fit_partitions(cluster);
	return cluster_finish(cluster, &line, document->error) ||
	       fail_within(document->error, "%s:%u", document->path,
	                   line ? line : reading.policy_line);
}

bool cluster_file_read(struct cluster *cluster, const char *path, struct error *error)
{
	cluster_init(cluster);
	if (document_read(path, read_cluster, cluster, error))
		return true;
	cluster_free(cluster);
	return false;
}

bool cluster_file_compile(struct snapshot *snapshot, const char *path, struct error *error)
{
	struct cluster cluster;

	*snapshot = (struct snapshot){0};
	if (!cluster_file_read(&cluster, path, error))
		return false;
	const bool ok = placement_compile(snapshot, &cluster, NULL, error);

	cluster_free(&cluster);
	return ok || fail_within(error, "%s", path);
}

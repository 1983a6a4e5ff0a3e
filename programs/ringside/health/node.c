// `node list`, `node down`, `node up` and `node drain`.
#include <limits.h>
#include <stdlib.h>

#include "control/health/cap.h"
#include "control/transition/succession.h"
#include "programs/ringside/change.h"
#include "programs/ringside/health/list.h"
#include "snapshot/config/text.h"
#include "snapshot/placement/placement.h"

enum {
	MAX_ATTEMPTS = 20 // each is lost only to someone else's epoch
};

enum verb {
	VERB_LIST,
	VERB_DOWN,
	VERB_UP,
	VERB_DRAIN,
};

static const char *const verb_names[] = {"list", "down", "up", "drain", NULL};

struct node_arguments {
	struct arguments common;
	const char *address;
	struct name_list zones;
};

// One attempt, on one epoch.
struct request {
	const struct node_arguments *arguments;
	enum verb verb;
	struct store *store;
	struct snapshot current;
	struct cluster members;
	bool *chosen; // for each member
};

static bool choose_id(struct request *request, const char *id, struct error *error)
{
	const char *address = request->arguments->address;
	const struct node *found = NULL;

	for (uint32_t i = 0; i < request->members.node_count; i++) {
		const struct node *node = &request->members.nodes[i];

		if (strcmp(node->id, id) != 0 || (address && strcmp(node->address, address) != 0))
			continue;
		if (found && (request->verb == VERB_DOWN || request->verb == VERB_UP))
			return fail_as(
				error, ERROR_USAGE,
				"node \"%s\" is being replaced; add --address %s for the old "
				"machine, or --address %s for the new",
				id, found->address, node->address);
		found = node;
		request->chosen[i] = true;
	}
	return found || fail(error, "ring %s has no node \"%s\"%s%s", request->members.name, id,
	                     address ? " at " : "", address ? address : "");
}

static bool choose_zone(struct request *request, const char *zone, struct error *error)
{
	bool found = false;

	for (uint32_t i = 0; i < request->members.node_count; i++)
		if (!strcmp(request->members.nodes[i].zone, zone))
			found = request->chosen[i] = true;
	return found || fail(error, "ring %s has no zone \"%s\"", request->members.name, zone);
}

static bool choose(struct request *request, struct error *error)
{
	const struct operands *operands = &request->arguments->common.operands;
	const struct name_list *zones = &request->arguments->zones;

	request->members = snapshot_members(&request->current);
	request->chosen = calloc(request->members.node_count + 1, sizeof(bool));
	if (!request->chosen)
		return fail_memory(error);
	if (operands->count == 1 && !zones->count) {
		memset(request->chosen, true, request->members.node_count);
		return request->verb == VERB_LIST ||
		       fail_as(error, ERROR_USAGE, "name the nodes, or a --zone");
	}
	for (int i = 1; i < operands->count; i++)
		if (!choose_id(request, operands->words[i], error))
			return false;
	for (unsigned i = 0; i < zones->count; i++)
		if (!choose_zone(request, zones->names[i], error))
			return false;
	return true;
}

static bool check_cap(const struct request *request, struct error *error)
{
	uint32_t added = 0;
	struct cap cap;

	for (uint32_t i = 0; i < request->members.node_count; i++)
		added += request->chosen[i] &&
		         cap_counts(&request->current, &request->members.nodes[i]) &&
		         !node_is_down(&request->current, &request->members.nodes[i]);
	if (!cap_measure(&cap, &request->current, DEFAULT_MAX_DOWN, error))
		return false;
	return !added || cap.down + added <= cap.limit ||
	       fail_as(error, ERROR_REFUSED,
	               "this leaves %u of %u nodes down; above %u that needs --yes. Nothing was "
	               "published",
	               cap.down + added, cap.nodes, cap.limit);
}

static void print_marked(const json_t *result)
{
	const json_t *nodes = json_at(result, "nodes"), *node;
	bool is_any_resyncing = false;
	size_t index;

	printf("ring %s, %s %.0f\n\n", json_text_at(result, "ring"),
	       json_is_true(json_at(result, "changed")) ? "published epoch" : "unchanged at epoch",
	       json_number_at(result, "epoch"));
	list_print_nodes(nodes);
	json_array_foreach(nodes, index, node)
		is_any_resyncing |= !strcmp(json_text_at(node, "health"), "resyncing");
	if (is_any_resyncing)
		puts("\nA node that has missed writes is not read until it has them. "
		     "Next: ringside migrate run");
}

static bool report_marked(const struct request *request, const struct snapshot *next,
                          struct error *error)
{
	json_t *nodes = json_array();

	for (uint32_t i = 0; i < request->members.node_count; i++)
		if (request->chosen[i])
			json_array_append_new(nodes,
			                      list_describe_node(next, &request->members.nodes[i]));
	return output_result(json_pack("{ss sI sb so}", "ring", next->cluster.name, "epoch",
	                               (json_int_t)next->record.epoch, "changed",
	                               next->record.epoch != request->current.record.epoch, "nodes",
	                               nodes),
	                     request->arguments->common.json, print_marked, error);
}

static bool mark(const struct request *request, struct error *error)
{
	const bool down = request->verb == VERB_DOWN;
	struct health_mark *marks = calloc(request->members.node_count + 1, sizeof(*marks));
	struct snapshot next = {0};
	size_t count = 0;

	if (!marks)
		return fail_memory(error);
	for (uint32_t i = 0; i < request->members.node_count; i++)
		if (request->chosen[i])
			marks[count++] =
				(struct health_mark){request->members.nodes[i].number, down, true};
	const bool ok =
		(!down || request->arguments->common.yes || check_cap(request, error)) &&
		health_publish(request->store, &request->current, marks, count, &next, error) &&
		report_marked(request, &next, error);

	snapshot_free(&next);
	free(marks);
	return ok;
}

static bool drain(const struct request *request, struct error *error)
{
	const struct snapshot *current = &request->current;
	struct cluster cluster = {0};
	struct snapshot next = {0};

	if (current->state.target)
		return fail_as(error, ERROR_REFUSED,
		               "ring %s is in a transition; finish it with `ringside migrate run`, "
		               "or abort it. Nothing was published",
		               current->cluster.name);
	bool ok = cluster_copy(&cluster, &current->cluster, error);

	for (uint32_t i = 0; ok && i < cluster.node_count; i++)
		if (request->chosen[i])
			cluster.nodes[i].weight = 0;
	ok = ok && placement_compile(&next, &cluster, current, error) &&
	     change_publish(&request->arguments->common, request->store, current, &next, error);
	if (ok && !request->arguments->common.json)
		puts("Give these nodes `weight: 0` in the cluster file too, or the next apply "
		     "brings them back.");
	snapshot_free(&next);
	cluster_free(&cluster);
	return ok;
}

static bool attempt(struct request request, struct error *error)
{
	const struct arguments *arguments = &request.arguments->common;
	bool ok = store_load_current(request.store, arguments->ring, &request.current, error) &&
	          choose(&request, error);

	if (request.verb == VERB_LIST)
		ok = ok && list_print(request.store, &request.current, request.chosen,
		                      arguments->json, error);
	else
		ok = ok && (request.verb == VERB_DRAIN ? drain : mark)(&request, error);
	free(request.chosen);
	snapshot_free(&request.current);
	return ok;
}

static bool run(const struct arguments *arguments, struct error *error)
{
	unsigned verb;

	if (!text_to_choice(arguments->operands.words[0], verb_names, &verb, error)) {
		error->kind = ERROR_USAGE;
		return false;
	}
	const struct request request = {
		.arguments = (const struct node_arguments *)arguments,
		.verb = verb,
		.store = source_open_store(arguments, error),
	};
	bool ok = request.store && attempt(request, error);

	for (int i = 1; i < MAX_ATTEMPTS && !ok && error->kind == ERROR_CONFLICT; i++)
		ok = attempt(request, error);
	store_close(request.store);
	return ok;
}

static const struct option_spec options[] = {
	STORE_OPTION,
	RING_OPTION,
	{"zone", "ZONE", "every node of this zone; may be repeated", option_name,
         offsetof(struct node_arguments, zones)},
	{"address", "ADDRESS", "which machine, while one replaces another under its id",
         option_text, offsetof(struct node_arguments, address)},
	OPTION("yes", NULL, option_switch, yes, "accept many nodes down, or a large drain"),
	REPORT_OPTIONS,
	JSON_OPTION,
	{0},
};

const struct command node_command = {
	.name = "node",
	.usage = "(list | down | up | drain) [ID...] --store STORE",
	.summary = "list nodes with their health, mark them down or up, or drain them",
	.min_operands = 1,
	.max_operands = INT_MAX,
	.options = options,
	.arguments_size = sizeof(struct node_arguments),
	.run = run,
};

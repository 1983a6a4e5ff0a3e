#include "programs/ringside/health/list.h"

#include "control/health/ledger.h"

json_t *list_describe_node(const struct snapshot *snapshot, const struct node *node)
{
	const struct health *health = snapshot_health(snapshot, node->number);
	const bool is_down = node_is_down(snapshot, node);

	// clang-format off
	return json_pack("{ss ss ss sf ss ss? so?}",
		"id", node->id,
		"zone", node->zone,
		"address", node->address,
		"weight", node->weight,
		"health", is_down ? "down" : health ? "resyncing" : "up",
		"by", !is_down ? NULL : health->by_operator ? "operator" : "prober",
		"since_epoch", health ? json_whole((double)health->changed_epoch) : NULL);
	// clang-format on
}

void list_print_nodes(const json_t *nodes)
{
	static const struct column columns[] = {
		{"NODE", "id", UNIT_PLAIN},           {"ZONE", "zone", UNIT_PLAIN},
		{"ADDRESS", "address", UNIT_PLAIN},   {"WEIGHT", "weight", UNIT_PLAIN},
		{"HEALTH", "health", UNIT_PLAIN},     {"BY", "by", UNIT_PLAIN},
		{"SINCE", "since_epoch", UNIT_PLAIN}, {"STRIKES", "strikes", UNIT_PLAIN},
		{"PROBLEM", "problem", UNIT_PLAIN},   {0},
	};

	output_top(columns, nodes, SIZE_MAX);
}

static void print_text(const json_t *result)
{
	const char *prober = json_text_at(result, "prober");

	printf("ring %s, epoch %.0f, prober: %s\n\n", json_text_at(result, "ring"),
	       json_number_at(result, "epoch"), *prober ? prober : "none");
	list_print_nodes(json_at(result, "nodes"));
	if (*json_text_at(result, "alarm"))
		printf("\nALARM: %s\n", json_text_at(result, "alarm"));
}

static json_t *describe_nodes(const struct snapshot *snapshot, const bool *chosen,
                              const json_t *ledger)
{
	const bool has_prober = json_at(ledger, "prober");
	const struct cluster members = snapshot_members(snapshot);
	json_t *nodes = json_array();

	for (uint32_t i = 0; i < members.node_count; i++) {
		if (!chosen[i])
			continue;
		const json_t *entry = ledger_find_node(ledger, &members.nodes[i]);
		json_t *node = list_describe_node(snapshot, &members.nodes[i]);

		json_object_update_new(
			node,
			json_pack("{sO? sO?}", "strikes",
		                  json_number_at(entry, "strikes") > 0 ? json_at(entry, "strikes")
		                                                       : NULL,
		                  "problem", has_prober ? json_at(entry, "problem") : NULL));
		json_array_append_new(nodes, node);
	}
	return nodes;
}

bool list_print(struct store *store, const struct snapshot *snapshot, const bool *chosen,
                bool as_json, struct error *error)
{
	json_t *ledger = ledger_read_live(store, snapshot, error);
	// clang-format off
	const bool ok = ledger &&
		output_result(json_pack("{ss sI sO? sO? so}",
			"ring", snapshot->cluster.name,
			"epoch", (json_int_t)snapshot->record.epoch,
			"prober", json_at(ledger, "prober"),
			"alarm", json_at(ledger, "alarm"),
			"nodes", describe_nodes(snapshot, chosen, ledger)),
			as_json, print_text, error);
	// clang-format on

	json_decref(ledger);
	return ok;
}

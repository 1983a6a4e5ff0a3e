#include "control/health/ledger.h"

#include <stdlib.h>

#include "control/json.h"

enum {
	MAX_LEDGER_BYTES = 128 << 20,
	NUMBER_SIZE = 8,
};

void ledger_lease_name(char name[LEDGER_NAME_SIZE], uint32_t ring_number)
{
	snprintf(name, LEDGER_NAME_SIZE, "ring%u-probe.lease", ring_number);
}

static const char *name_of(char name[LEDGER_NAME_SIZE], const struct snapshot *snapshot)
{
	snprintf(name, LEDGER_NAME_SIZE, "ring%u-probe.json", snapshot->cluster.number);
	return name;
}

static const char *key_of(char text[NUMBER_SIZE], const struct node *node)
{
	snprintf(text, NUMBER_SIZE, "%u", node->number);
	return text;
}

static bool has_text(const json_t *object, const char *key, const char *text)
{
	const char *value = json_string_value(json_object_get(object, key));

	return value && !strcmp(value, text);
}

json_t *ledger_read(struct store *store, const struct snapshot *snapshot, struct bytes *stored,
                    struct error *error)
{
	char name[LEDGER_NAME_SIZE];
	struct bytes value = {0};

	if (!store->methods->get(store, name_of(name, snapshot), MAX_LEDGER_BYTES, &value, error) &&
	    error->kind != ERROR_NOT_FOUND)
		return NULL;
	json_t *content = value.data ? json_loadb((char *)value.data, value.size, 0, NULL) : NULL;
	json_t *lineage = json_hex(snapshot->lineage);
	const bool is_ours = json_equal(json_object_get(content, "lineage"), lineage);

	json_decref(lineage);
	if (stored)
		*stored = value;
	else
		free(value.data);
	if (is_ours)
		return content;
	// Nothing in a damaged one is worth leaving the ring without a prober for.
	json_decref(content);
	content = json_object();
	if (!content)
		fail_memory(error);
	return content;
}

json_t *ledger_read_live(struct store *store, const struct snapshot *snapshot, struct error *error)
{
	char name[LEDGER_NAME_SIZE], prober[LEASE_HOLDER_SIZE];

	ledger_lease_name(name, snapshot->cluster.number);
	json_t *content = lease_read_holder(store, name, prober, error)
	                          ? ledger_read(store, snapshot, NULL, error)
	                          : NULL;

	if (content && *prober)
		json_object_set_new(content, "prober", json_string(prober));
	else
		json_object_del(content, "alarm");
	return content;
}

const json_t *ledger_find_node(const json_t *content, const struct node *node)
{
	char key[NUMBER_SIZE];
	const json_t *entry = json_object_get(json_object_get(content, "nodes"), key_of(key, node));

	return has_text(entry, "id", node->id) && has_text(entry, "address", node->address) ? entry
	                                                                                    : NULL;
}

// A stray failure is not worth a write to the store.
static const char *lasting_problem(const struct judge *judge, uint32_t index)
{
	const struct patient *patient = &judge->patients[index];

	if (patient->vitals.outcome == OUTCOME_FAILED &&
	    !vitals_have_failed(&patient->vitals, &judge->policy->damping) &&
	    !node_is_down(&judge->snapshot, &judge->members.nodes[index]))
		return NULL;
	return *patient->finding.problem ? patient->finding.problem : NULL;
}

static json_t *describe_nodes(const struct judge *judge)
{
	json_t *nodes = json_object();

	for (uint32_t i = 0; i < judge->members.node_count; i++) {
		const struct node *node = &judge->members.nodes[i];
		const uint32_t strikes = judge->patients[i].vitals.strikes;
		const char *problem = lasting_problem(judge, i);
		char key[NUMBER_SIZE];

		if (strikes || problem)
			json_object_set_new(nodes, key_of(key, node),
			                    json_pack("{ss ss si ss*}", "id", node->id, "address",
			                              node->address, "strikes", strikes, "problem",
			                              problem));
	}
	return nodes;
}

bool ledger_write(struct ledger *ledger, const struct lease *lease, const struct judge *judge,
                  struct error *error)
{
	char name[LEDGER_NAME_SIZE];
	// The writer differs with every election, so that a predecessor's swap cannot match.
	// clang-format off
	json_t *content = json_pack("{so so sI ss? so}",
		"lineage", json_hex(judge->snapshot.lineage),
		"writer", json_hex(lease->nonce + lease->token),
		"publishing_over", (json_int_t)ledger->publishing_over,
		"alarm", *judge->alarm ? judge->alarm : NULL,
		"nodes", describe_nodes(judge));
	// clang-format on
	char *text = json_dumps(content, JSON_COMPACT);

	json_decref(content);
	if (!text)
		return fail_memory(error);
	const struct bytes value = {(uint8_t *)text, strlen(text)};
	struct bytes *stored = &ledger->stored;
	const bool ok = (stored->data && !strcmp((char *)stored->data, text)) ||
	                lease->store->methods->swap(lease->store, name_of(name, &judge->snapshot),
	                                            stored->data ? stored : NULL, &value, error);

	free(stored->data);
	*stored = value;
	return ok;
}

bool ledger_take_over(struct ledger *ledger, const struct lease *lease, struct judge *judge,
                      struct error *error)
{
	ledger_free(ledger);
	json_t *content = ledger_read(lease->store, &judge->snapshot, &ledger->stored, error);

	if (!content)
		return false;
	judge_forget(judge);
	ledger->publishing_over = json_integer_value(json_object_get(content, "publishing_over"));
	for (uint32_t i = 0; i < judge->members.node_count; i++) {
		const json_t *entry = ledger_find_node(content, &judge->members.nodes[i]);

		judge->patients[i].vitals.strikes =
			min_u64(json_integer_value(json_object_get(entry, "strikes")), MAX_STRIKES);
	}
	json_decref(content);
	// Held after the read, so what was read is no successor's.
	return (lease_is_held(lease) || fail_as(error, ERROR_CONFLICT, "the lease ran out")) &&
	       ledger_write(ledger, lease, judge, error);
}

void ledger_free(struct ledger *ledger)
{
	free(ledger->stored.data);
	*ledger = (struct ledger){0};
}

// A change as JSON. docs/commands.md lists the keys.
#include "programs/ringside/change.h"
#include "snapshot/config/cluster_file.h"

enum { MAX_LISTED_TRANSFERS = 1 << 16 };

// Goes by the cluster file's own form, so that no setting can be missed.
static json_t *settings_of(const struct snapshot *snapshot)
{
	struct snapshot bare = {.cluster = snapshot->cluster};

	bare.cluster.node_count = 0;
	return cluster_file_of(&bare);
}

static json_t *describe_settings(const struct change *change)
{
	json_t *changed = json_array();

	if (!change->before)
		return changed;
	json_t *before = settings_of(change->before), *after = settings_of(change->after);
	json_t *all = json_copy(after), *value;
	const char *name;

	json_object_update_missing(all, before);
	json_object_foreach(all, name, value) {
		json_t *old = json_object_get(before, name), *new = json_object_get(after, name);

		if (!json_is_array(value) && !json_equal(old, new))
			json_array_append_new(changed, json_pack("{ss sO? sO?}", "name", name,
			                                         "before", old, "after", new));
	}
	json_decref(before);
	json_decref(after);
	json_decref(all);
	return changed;
}

static json_t *describe_side(const struct balance *balance, const struct snapshot *snapshot,
                             const struct node *node)
{
	if (!node)
		return json_null();
	json_t *side = describe_node(balance, &snapshot->cluster, node - snapshot->cluster.nodes);

	json_put(side, "address", json_string(node->address));
	return side;
}

static void put_bytes(json_t *object, const char *key, double share, double data_size)
{
	if (data_size > 0)
		json_put(object, key, json_whole(share * data_size));
}

// One of `old` and `node` may be NULL.
static json_t *describe_member(const struct change *change, const char *id, const struct node *old,
                               const struct node *node, double data_size)
{
	const struct transfers *transfers = &change->transfers;
	const double sends = old ? transfers->sent[old - change->before->cluster.nodes] : 0;
	const double receives = node && change->before
	                                ? transfers->received[node - change->after->cluster.nodes]
	                                : 0;
	const char *fate = !node                     ? "removed"
	                   : !old                    ? "added"
	                   : node_differs(old, node) ? "changed"
	                                             : "same";
	// clang-format off
	json_t *member = json_pack("{ss ss so so sf sf}",
		"id", id,
		"change", fate,
		"before", describe_side(&change->old_balance, change->before, old),
		"after", describe_side(&change->new_balance, change->after, node),
		"sends", sends,
		"receives", receives);
	// clang-format on

	put_bytes(member, "sends_bytes", sends, data_size);
	put_bytes(member, "receives_bytes", receives, data_size);
	return member;
}

// The nodes afterwards, in order of id, and then those that leave.
static json_t *describe_members(const struct change *change, double data_size)
{
	static const struct cluster nothing;
	const struct cluster *before = change->before ? &change->before->cluster : &nothing;
	const struct cluster *after = &change->after->cluster;
	json_t *members = json_array();

	for (uint32_t i = 0; i < after->node_count; i++) {
		const struct node *node = &after->nodes[i];
		const struct node *old =
			change->before ? cluster_find_node(before, node->id) : NULL;

		json_array_append_new(members,
		                      describe_member(change, node->id, old, node, data_size));
	}
	for (uint32_t i = 0; change->before && i < before->node_count; i++)
		if (!cluster_find_node(after, before->nodes[i].id))
			json_array_append_new(members,
			                      describe_member(change, before->nodes[i].id,
			                                      &before->nodes[i], NULL, data_size));
	return members;
}

static json_t *describe_transfers(const struct change *change, double data_size)
{
	const size_t count = min_u64(change->transfers.pair_count, MAX_LISTED_TRANSFERS);
	json_t *pairs = json_array();

	for (size_t i = 0; change->before && i < count; i++) {
		const struct transfer *transfer = &change->transfers.pairs[i];
		json_t *pair = json_pack("{ss ss sf}", "from",
		                         change->before->cluster.nodes[transfer->from].id, "to",
		                         change->after->cluster.nodes[transfer->to].id, "share",
		                         transfer->share);

		put_bytes(pair, "bytes", transfer->share, data_size);
		json_array_append_new(pairs, pair);
	}
	return pairs;
}

static bool add_movement(json_t *report, const struct change *change, bool thorough,
                         struct error *error)
{
	const struct snapshot *before = change->before;
	const struct cluster *after = &change->after->cluster;

	if (!before)
		return !json_object_update_new(report, describe_moved(0, 0)) || fail_memory(error);
	json_t *movement = describe_movement(&change->diff, before, &change->old_balance, after,
	                                     thorough, error);

	return movement && (!json_object_update_new(report, movement) || fail_memory(error)) &&
	       json_put(report, "modulo", describe_modulo(&before->cluster, after, error));
}

json_t *change_report(const struct change *change, const struct arguments *arguments, bool thorough,
                      struct error *error)
{
	const struct snapshot *before = change->before, *after = change->after;
	const json_int_t epoch = before ? (json_int_t)before->record.epoch : 0;
	const struct diff *diff = &change->diff;
	// clang-format off
	json_t *report = json_pack("{ss sb sI sI ss si si si si si si so sb sf s{so so} so sI so sO}",
		"ring", after->cluster.name,
		"changed", change->changed,
		"previous_epoch", epoch,
		"epoch", epoch + change->changed,
		"strategy", strategy_names[after->cluster.strategy],
		"replicas", after->cluster.replicas,
		"nodes", after->cluster.node_count,
		"tokens", after->ranges.count,
		"nodes_added", diff->nodes_added,
		"nodes_removed", diff->nodes_removed,
		"nodes_changed", diff->nodes_changed,
		"settings_changed", describe_settings(change),
		"rehashed", diff->rehashed,
		"keys_moved", diff->keys_moved < 1 ? diff->keys_moved : 1,
		"balance",
			"before", before ? describe_balance(&change->old_balance, &before->cluster) : json_null(),
			"after", describe_balance(&change->new_balance, &after->cluster),
		"by_node", describe_members(change, arguments->data_size),
		"transfer_count", (json_int_t)change->transfers.pair_count,
		"transfers", describe_transfers(change, arguments->data_size),
		"guards", change->guards);
	// clang-format on

	json_put(report, "starts_transition", json_boolean(change->epoch.state.target));
	json_put(report, "replaces_machines", json_boolean(change->before == &change->renamed));
	put_bytes(report, "data_bytes", 1, arguments->data_size);
	put_bytes(report, "primaries_moved_bytes", diff->primaries_moved, arguments->data_size);
	put_bytes(report, "copies_moved_bytes", change->transfers.total, arguments->data_size);
	if ((report || fail_memory(error)) && add_movement(report, change, thorough, error))
		return report;
	json_decref(report);
	return NULL;
}

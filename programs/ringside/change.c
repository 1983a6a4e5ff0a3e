#include "programs/ringside/change.h"

#include <inttypes.h>
#include <math.h>

#include "programs/ringside/output.h"
#include "snapshot/placement/diff.h"

// Either side being staged counts, so that one edit cannot both lift the protection and use that.
static bool check_staged(const struct arguments *arguments, const struct snapshot *current,
                         const struct snapshot *next, const struct diff *diff, struct error *error)
{
	char share[SHARE_TEXT_SIZE];

	if (current->cluster.changes != CHANGES_STAGED && next->cluster.changes != CHANGES_STAGED)
		return true;
	if (diff->keys_moved > 0)
		return fail_as(
			error, ERROR_REFUSED,
			"ring %s is staged, and this would give %s of keys other owners without "
			"copying their data. If the nodes hold none that matters, first apply "
			"`changes: immediate` on its own",
			next->cluster.name, share_text(share, diff->keys_moved));
	if (diff->readdressed && !arguments->same_data)
		return fail_as(error, ERROR_REFUSED,
		               "ring %s is staged, and a new address for node \"%s\" would replace "
		               "it with "
		               "an empty machine. If its data is there, add --same-data",
		               next->cluster.name, diff->readdressed->id);
	return true;
}

static double number_at(const json_t *result, const char *key)
{
	return json_number_value(json_object_get(result, key));
}

static void print_text(const json_t *result)
{
	const char *ring = json_string_value(json_object_get(result, "ring"));
	char primaries[SHARE_TEXT_SIZE], copies[SHARE_TEXT_SIZE];

	if (json_is_false(json_object_get(result, "changed"))) {
		printf("ring %s, epoch %.0f: nothing to change\n", ring,
		       number_at(result, "epoch"));
	} else if (!number_at(result, "previous_epoch")) {
		printf("ring %s, epoch 1: %.0f nodes, %.0f tokens\n", ring,
		       number_at(result, "nodes"), number_at(result, "tokens"));
	} else {
		printf("ring %s, epoch %.0f -> %.0f: %.0f nodes (%.0f added, %.0f removed, %.0f "
		       "changed)\n",
		       ring, number_at(result, "previous_epoch"), number_at(result, "epoch"),
		       number_at(result, "nodes"), number_at(result, "nodes_added"),
		       number_at(result, "nodes_removed"), number_at(result, "nodes_changed"));
		printf("Moved %s of primaries and %s of all copies.\n",
		       share_text(primaries, number_at(result, "primaries_moved")),
		       share_text(copies, number_at(result, "copies_moved")));
	}
}

static json_t *describe(const struct snapshot *now, uint64_t previous_epoch,
                        const struct diff *diff)
{
	// clang-format off
	return json_pack("{ss sb sI sI so si si si si si sf sf sf}",
		"ring", now->cluster.name,
		"changed", now->record.epoch != previous_epoch,
		"previous_epoch", (json_int_t)previous_epoch,
		"epoch", (json_int_t)now->record.epoch,
		"checksum", json_hex(now->record.checksum),
		"nodes", now->cluster.node_count,
		"tokens", now->ranges.count,
		"nodes_added", diff->nodes_added,
		"nodes_removed", diff->nodes_removed,
		"nodes_changed", diff->nodes_changed,
		"keys_moved", diff->keys_moved,
		"primaries_moved", diff->primaries_moved,
		"copies_moved", diff->copies_moved);
	// clang-format on
}

bool change_publish(const struct arguments *arguments, struct store *store,
                    const struct snapshot *current, struct snapshot *next, struct error *error)
{
	const uint64_t epoch = current ? current->record.epoch : 0;
	const bool changed = !current || snapshot_digest(current) != snapshot_digest(next);
	struct diff diff = {.nodes_added = next->cluster.node_count};

	if (arguments->if_epoch && arguments->if_epoch != epoch)
		return fail_as(error, ERROR_REFUSED,
		               "ring %s is at epoch %" PRIu64 ", not %" PRIu64
		               "; nothing was published",
		               next->cluster.name, epoch, arguments->if_epoch);
	if (current && (!diff_snapshots(&diff, current, next, error) ||
	                !check_staged(arguments, current, next, &diff, error)))
		return false;
	next->record.moved_ppm = (uint32_t)fmin(round(diff.keys_moved * 1e6), 1e6);
	if (changed && !store_publish(store, current, next, error))
		return false;
	return output_result(describe(changed ? next : current, epoch, &diff), arguments->json,
	                     print_text, error);
}

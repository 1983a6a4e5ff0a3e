#include "programs/ringside/change.h"

#include <inttypes.h>
#include <stdlib.h>

#include "control/transition/succession.h"
#include "programs/ringside/services.h"

enum {
	MAX_QUOTED_ID_BYTES = 200 // leaves room for what tells a replaced machine apart
};

static bool prepare(struct change *change, bool same_data, struct error *error)
{
	if (!snapshot_copy(&change->epoch, change->after, error))
		return false;
	if (succession_prepare(change->before, &change->epoch, same_data, error))
		return true;
	change->refusal = *error;
	snapshot_free(&change->epoch);
	return error->kind == ERROR_REFUSED;
}

// Measurements match nodes by id, and would miss that all of a replaced machine's data moves.
static bool rename_replaced(struct change *change, struct error *error)
{
	const struct snapshot *target = change->epoch.state.target;
	const struct snapshot *before = change->before;
	uint32_t line;

	for (uint32_t i = 0; target && i < before->cluster.node_count; i++) {
		const struct node *old = &before->cluster.nodes[i];
		const struct node *new = cluster_find_node(&target->cluster, old->id);
		char *id;

		if (!new || new->number == old->number)
			continue;
		if (change->before == before && !snapshot_copy(&change->renamed, before, error))
			return false;
		change->before = &change->renamed;
		int size = (int)strnlen(old->id, MAX_QUOTED_ID_BYTES);

		while (size && (old->id[size] & 0xc0) == 0x80) // not within a character
			size--;
		if (asprintf(&id, "%.*s (old, number %u)", size, old->id, old->number) < 0)
			return fail_memory(error);
		free(change->renamed.cluster.nodes[i].id);
		change->renamed.cluster.nodes[i].id = id;
	}
	return change->before == before || cluster_finish(&change->renamed.cluster, &line, error);
}

bool change_measure(struct change *change, const struct snapshot *before,
                    const struct snapshot *after, bool same_data, struct error *error)
{
	*change = (struct change){
		.before = before,
		.after = after,
		.changed = !before || snapshot_digest(before) != snapshot_digest(after),
		.diff.nodes_added = after->cluster.node_count,
	};
	if (!prepare(change, same_data, error))
		return false;
	if (before &&
	    (!rename_replaced(change, error) ||
	     !transfers_measure(&change->transfers, &change->diff, change->before, after, error) ||
	     !balance_measure(&change->old_balance, change->before, error)))
		return false;
	return balance_measure(&change->new_balance, after, error) && guards_check(change, error);
}

void change_free(struct change *change)
{
	transfers_free(&change->transfers);
	balance_free(&change->old_balance);
	balance_free(&change->new_balance);
	json_decref(change->guards);
	snapshot_free(&change->epoch);
	snapshot_free(&change->renamed);
}

// Names every reason at once, as one --yes accepts them all.
static bool check_accepted(const struct change *change, const struct arguments *arguments,
                           struct error *error)
{
	char reasons[sizeof(error->text)] = "";
	const json_t *guard;
	size_t index;

	json_array_foreach(change->guards, index, guard) {
		const size_t used = strlen(reasons);

		if (arguments->yes && *json_text_at(guard, "option"))
			continue;
		if (!*json_text_at(guard, "option"))
			return fail_as(error, ERROR_REFUSED, "%s", json_text_at(guard, "message"));
		snprintf(reasons + used, sizeof(reasons) - used, "%s. ",
		         json_text_at(guard, "message"));
	}
	return !*reasons || fail_as(error, ERROR_REFUSED, "%sNothing was published", reasons);
}

static bool check_epoch(const struct arguments *arguments, const struct snapshot *current,
                        const char *ring, struct error *error)
{
	const uint64_t epoch = current ? current->record.epoch : 0;

	if (!arguments->if_epoch || arguments->if_epoch == epoch)
		return true;
	return fail_as(error, ERROR_REFUSED,
	               "ring %s is at epoch %" PRIu64 ", not %" PRIu64 "; nothing was published",
	               ring, epoch, arguments->if_epoch);
}

bool change_publish(const struct arguments *arguments, struct store *store,
                    const struct snapshot *current, struct snapshot *next, struct error *error)
{
	struct change change = {0};
	json_t *report = NULL;
	// The report comes first, so that nothing can fail between publishing and saying so.
	bool ok = check_epoch(arguments, current, next->cluster.name, error) &&
	          change_measure(&change, current, next, arguments->same_data, error) &&
	          check_accepted(&change, arguments, error) &&
	          services_check_unique(store, current, next, error) &&
	          (report = change_report(&change, arguments, false, error));

	change.epoch.record.moved_ppm = diff_moved_ppm(&change.diff);
	ok = ok && (!change.changed || succession_publish(store, current, &change.epoch, error));
	if (ok) {
		const struct snapshot *now = current && !change.changed ? current : &change.epoch;

		json_put(report, "checksum", json_hex(now->record.checksum));
		change_print(report, arguments);
	}
	json_decref(report);
	change_free(&change);
	return ok;
}

#include "programs/ringside/change.h"

#include <inttypes.h>
#include <math.h>

bool change_measure(struct change *change, const struct snapshot *before,
                    const struct snapshot *after, struct error *error)
{
	*change = (struct change){
		.before = before,
		.after = after,
		.changed = !before || snapshot_digest(before) != snapshot_digest(after),
		.diff.nodes_added = after->cluster.node_count,
	};
	if (before &&
	    (!transfers_measure(&change->transfers, &change->diff, before, after, error) ||
	     !balance_measure(&change->old_balance, before, error)))
		return false;
	return balance_measure(&change->new_balance, after, error) && guards_check(change, error);
}

void change_free(struct change *change)
{
	transfers_free(&change->transfers);
	balance_free(&change->old_balance);
	balance_free(&change->new_balance);
	json_decref(change->guards);
}

static bool is_accepted(const json_t *guard, const struct arguments *arguments)
{
	const char *option = json_text_at(guard, "option");

	return (arguments->yes && !strcmp(option, "--yes")) ||
	       (arguments->same_data && !strcmp(option, "--same-data"));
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

		if (is_accepted(guard, arguments))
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
	          change_measure(&change, current, next, error) &&
	          check_accepted(&change, arguments, error) &&
	          (report = change_report(&change, arguments, false, error));

	next->record.moved_ppm = (uint32_t)fmin(round(change.diff.keys_moved * 1e6), 1e6);
	ok = ok && (!change.changed || store_publish(store, current, next, error));
	if (ok) {
		const struct snapshot *now = current && !change.changed ? current : next;

		json_put(report, "checksum", json_hex(now->record.checksum));
		change_print(report, arguments);
	}
	json_decref(report);
	change_free(&change);
	return ok;
}

#include "control/health/warden.h"

#include <stdlib.h>

void warden_init(struct warden *warden, struct store *store, const struct warden_settings *settings,
                 uint32_t ring_number)
{
	*warden = (struct warden){
		.settings = settings,
		.judge.policy = &settings->policy,
		.lease = {.store = store, .name = warden->lease_name, .term_ms = settings->term_ms},
	};
	ledger_lease_name(warden->lease_name, ring_number);
}

void warden_close(struct warden *warden)
{
	lease_release(&warden->lease);
	ledger_free(&warden->ledger);
	judge_free(&warden->judge);
}

// Takes the message.
static void tell(const struct warden *warden, const char *kind, const char *node_id,
                 json_t *message)
{
	const struct snapshot *snapshot = &warden->judge.snapshot;
	json_t *event = json_pack("{ss sI ss ss* so}", "ring", snapshot->cluster.name, "epoch",
	                          (json_int_t)snapshot->record.epoch, "event", kind, "node",
	                          node_id, "message", message);

	if (event)
		warden->settings->report(warden->settings, event);
	json_decref(event);
}

static bool is_news(uint64_t *told, const char *text)
{
	const uint64_t before = *told;

	*told = *text ? XXH3_64bits(text, strlen(text)) : 0;
	return *told != before;
}

bool warden_follow(struct warden *warden, const struct manifest_entry *entry, struct error *error)
{
	struct judge *judge = &warden->judge;
	struct snapshot snapshot;

	if (entry->checksum == judge->snapshot.record.checksum)
		return true;
	if (!store_load(warden->lease.store, entry, &snapshot, error))
		return false;
	if (snapshot.lineage != judge->snapshot.lineage)
		warden->leading_token = 0;
	return judge_adopt(judge, &snapshot, error);
}

bool warden_leads(const struct warden *warden)
{
	return lease_is_held(&warden->lease) && warden->leading_token == warden->lease.token;
}

bool warden_stand(struct warden *warden, struct error *error)
{
	struct lease *lease = &warden->lease;

	// What it saw before a gap is stale, even if nobody else led meanwhile.
	if (!warden_leads(warden))
		warden->leading_token = 0;
	if (!lease_hold(lease, error)) {
		if (error->kind != ERROR_CONFLICT)
			return false;
		if (*lease->holder && is_news(&warden->told_role, lease->holder))
			tell(warden, "standing_by", NULL,
			     json_sprintf("standing by for %s", lease->holder));
		return true;
	}
	if (warden->leading_token == lease->token)
		return true;
	if (!ledger_take_over(&warden->ledger, lease, &warden->judge, error))
		return error->kind == ERROR_CONFLICT;
	warden->leading_token = lease->token;
	warden->told_role = 0;
	tell(warden, "leading", NULL,
	     json_sprintf("leading; at most %u of %u nodes may be down", warden->judge.cap.limit,
	                  warden->judge.cap.nodes));
	return true;
}

static bool write_ledger(struct warden *warden, struct error *error)
{
	if (ledger_write(&warden->ledger, &warden->lease, &warden->judge, error))
		return true;
	warden->leading_token = 0;
	return false;
}

// Replaces the epoch with one that says the same.
static bool fence(struct warden *warden, struct error *error)
{
	struct judge *judge = &warden->judge;
	struct snapshot next;
	const bool ok = succession_draft(&judge->snapshot, &next, error) &&
	                succession_publish(warden->lease.store, &judge->snapshot, &next, error) &&
	                judge_adopt(judge, &next, error);

	snapshot_free(&next);
	if (ok)
		tell(warden, "fenced", NULL, json_string("cut off an unfinished publication"));
	return ok;
}

static void tell_marks(const struct warden *warden)
{
	const struct judge *judge = &warden->judge;

	for (uint32_t i = 0; i < judge->members.node_count; i++) {
		const struct node *node = &judge->members.nodes[i];
		const struct health *health = snapshot_health(&judge->snapshot, node->number);

		if (!judge->patients[i].has_changed)
			continue;
		if (node_is_down(&judge->snapshot, node))
			tell(warden, "down", node->id,
			     json_sprintf("node \"%s\" is down: %s", node->id,
			                  judge->patients[i].finding.problem));
		else
			tell(warden, "up", node->id,
			     json_sprintf("node \"%s\" is up%s", node->id,
			                  health ? ", and waits for `ringside migrate run`" : ""));
	}
}

static bool publish(struct warden *warden, struct error *error)
{
	struct judge *judge = &warden->judge;
	struct snapshot next = {0};

	warden->ledger.publishing_over =
		max_u64(warden->ledger.publishing_over, judge->snapshot.record.epoch);
	const bool ok = write_ledger(warden, error) &&
	                health_publish(warden->lease.store, &judge->snapshot, judge->marks,
	                               judge->mark_count, &next, error) &&
	                judge_adopt_marked(judge, &next, error);

	snapshot_free(&next);
	if (ok)
		tell_marks(warden);
	return ok;
}

bool warden_conclude(struct warden *warden, uint64_t now_ns, struct error *error)
{
	struct judge *judge = &warden->judge;

	if (!warden_leads(warden))
		return true;
	if (warden->ledger.publishing_over == judge->snapshot.record.epoch && !fence(warden, error))
		return error->kind == ERROR_CONFLICT;
	judge_round(judge, now_ns);
	const bool ok =
		(!judge->mark_count || publish(warden, error)) && write_ledger(warden, error);

	if (is_news(&warden->told_alarm, judge->alarm))
		tell(warden, *judge->alarm ? "alarm" : "alarm_over", NULL,
		     *judge->alarm ? json_sprintf("ALARM: %s", judge->alarm)
		                   : json_string("the alarm is over"));
	return ok || error->kind == ERROR_CONFLICT;
}

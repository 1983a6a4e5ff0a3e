#include "control/health/judge.h"

#include <stdio.h>
#include <stdlib.h>

void judge_free(struct judge *judge)
{
	snapshot_free(&judge->snapshot);
	free(judge->patients);
	free(judge->marks);
	*judge = (struct judge){.policy = judge->policy};
}

void judge_forget(struct judge *judge)
{
	for (uint32_t i = 0; i < judge->members.node_count; i++)
		judge->patients[i] = (struct patient){0};
	judge->mark_count = judge->rounds_to_rest = 0;
	judge->is_blind = false;
	*judge->alarm = '\0';
}

static void carry_over(const struct judge *old, const struct node *was, const struct judge *new,
                       const struct node *node)
{
	struct patient *patient = &new->patients[node - new->members.nodes];

	// Numbers are used again, and a new address is another machine.
	if (strcmp(was->id, node->id) != 0 || strcmp(was->address, node->address) != 0)
		return;
	*patient = old->patients[was - old->members.nodes];
	patient->has_changed =
		node_is_down(&old->snapshot, was) != node_is_down(&new->snapshot, node);
	if (!patient->has_changed)
		return;
	if (!node_is_down(&new->snapshot, node))
		patient->vitals.streak = 0; // an operator's `up` gets a fresh trial
	else if (!snapshot_health(&new->snapshot, node->number)->by_operator)
		vitals_strike(&patient->vitals);
}

bool judge_adopt(struct judge *judge, struct snapshot *snapshot, struct error *error)
{
	struct judge next = *judge;
	uint16_t *old_index = cluster_index_by_number(&judge->members);

	next.snapshot = *snapshot;
	*snapshot = (struct snapshot){0};
	next.members = snapshot_members(&next.snapshot);
	next.patients = calloc(next.members.node_count + 1, sizeof(*next.patients));
	next.marks = calloc(next.members.node_count + 1, sizeof(*next.marks));
	next.mark_count = 0;
	const bool ok = ((old_index && next.patients && next.marks) || fail_memory(error)) &&
	                cap_measure(&next.cap, &next.snapshot, judge->policy->max_down, error);

	for (uint32_t i = 0; ok && i < next.members.node_count; i++) {
		const struct node *node = &next.members.nodes[i];

		if (old_index[node->number] != NO_NODE)
			carry_over(judge, &judge->members.nodes[old_index[node->number]], &next,
			           node);
	}
	free(old_index);
	judge_free(ok ? judge : &next);
	if (ok)
		*judge = next;
	return ok;
}

// An outage that spreads over several rounds is then gathered into few epochs.
bool judge_adopt_marked(struct judge *judge, struct snapshot *snapshot, struct error *error)
{
	judge->rounds_to_rest = judge->policy->damping.fall - 1;
	return judge_adopt(judge, snapshot, error);
}

// Most nodes failing at once is more likely the prober's own trouble, and a share of them picked
// blindly would only lose copies that work. Nodes that are known to be down tell nothing.
static bool check_sight(struct judge *judge)
{
	uint32_t probed = 0, failing = 0;

	for (uint32_t i = 0; i < judge->members.node_count; i++) {
		const struct node *node = &judge->members.nodes[i];
		const enum outcome outcome = judge->patients[i].finding.outcome;

		if (outcome == OUTCOME_UNKNOWN || !cap_counts(&judge->snapshot, node) ||
		    (outcome == OUTCOME_FAILED && node_is_down(&judge->snapshot, node)))
			continue;
		probed++;
		failing += outcome == OUTCOME_FAILED;
	}
	if (2 * failing <= probed ||
	    (failing <= judge->cap.limit && (failing < probed || probed == 1)))
		return true;
	snprintf(judge->alarm, ALARM_SIZE,
	         "%u of %u nodes fail at once, which may be the prober's own fault, so it marks no "
	         "more down; if they are, use `ringside node down --yes`",
	         failing, probed);
	return false;
}

static void add_mark(struct judge *judge, const struct node *node, bool down)
{
	judge->marks[judge->mark_count++] = (struct health_mark){node->number, down, false};
}

// Returns how many of the nodes that the cap counts stay down.
static uint32_t mark_recovered(struct judge *judge, uint64_t now_ns)
{
	uint32_t down = judge->cap.down;

	for (uint32_t i = 0; i < judge->members.node_count; i++) {
		const struct node *node = &judge->members.nodes[i];

		if (!node_is_down(&judge->snapshot, node) ||
		    snapshot_health(&judge->snapshot, node->number)->by_operator ||
		    !vitals_have_recovered(&judge->patients[i].vitals, &judge->policy->damping,
		                           now_ns))
			continue;
		add_mark(judge, node, false);
		down -= cap_counts(&judge->snapshot, node);
	}
	return down;
}

static void mark_failed(struct judge *judge, uint32_t down)
{
	const struct node *example = NULL;
	uint32_t held = 0;

	for (uint32_t i = 0; i < judge->members.node_count; i++) {
		const struct node *node = &judge->members.nodes[i];

		if (node_is_down(&judge->snapshot, node) ||
		    !vitals_have_failed(&judge->patients[i].vitals, &judge->policy->damping))
			continue;
		const bool counts = cap_counts(&judge->snapshot, node);

		if (!counts || down < judge->cap.limit) {
			add_mark(judge, node, true);
			down += counts;
		} else if (!held++) {
			example = node;
		}
	}
	if (example)
		snprintf(judge->alarm, ALARM_SIZE,
		         "the cap of %u of %u nodes down holds back %u more, such as \"%s\"; to "
		         "pass it, use `ringside node down --yes`",
		         judge->cap.limit, judge->cap.nodes, held, example->id);
}

static void check_coverage(struct judge *judge)
{
	uint32_t count = 0, first = 0;

	for (uint32_t i = 0; i < judge->members.node_count; i++) {
		const struct finding *finding = &judge->patients[i].finding;

		if (finding->outcome == OUTCOME_UNKNOWN && *finding->problem && !count++)
			first = i;
	}
	if (count)
		snprintf(judge->alarm, ALARM_SIZE,
		         "%u of %u nodes cannot be probed and are left as they are, such as "
		         "\"%s\": %s",
		         count, judge->members.node_count, judge->members.nodes[first].id,
		         judge->patients[first].finding.problem);
}

void judge_round(struct judge *judge, uint64_t now_ns)
{
	const bool was_blind = judge->is_blind;

	*judge->alarm = '\0';
	judge->mark_count = 0;
	check_coverage(judge); // the alarms that follow take precedence
	judge->is_blind = !check_sight(judge);
	for (uint32_t i = 0; i < judge->members.node_count; i++) {
		struct patient *patient = &judge->patients[i];
		enum outcome outcome = patient->finding.outcome;

		// Sight may have returned halfway through the round.
		if (outcome == OUTCOME_FAILED && (judge->is_blind || was_blind))
			outcome = OUTCOME_UNKNOWN;
		vitals_record(&patient->vitals, &judge->policy->damping, outcome,
		              node_is_down(&judge->snapshot, &judge->members.nodes[i]), now_ns);
	}
	mark_failed(judge, mark_recovered(judge, now_ns));
	if (judge->rounds_to_rest) {
		judge->rounds_to_rest--;
		judge->mark_count = 0;
	}
}

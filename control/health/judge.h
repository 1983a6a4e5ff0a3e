// Turns rounds of probes of one ring into marks. It touches no network, store or clock.
#pragma once

#include "control/health/cap.h"
#include "control/health/damping.h"
#include "control/transition/succession.h"

enum {
	PROBLEM_SIZE = 64,
	ALARM_SIZE = 512,
};

// What a probe found.
struct finding {
	enum outcome outcome;
	char problem[PROBLEM_SIZE]; // empty if it passed, or if nothing is amiss yet
};

struct policy {
	struct damping damping;
	double max_down; // a share of the nodes; see cap_measure()
};

struct patient {
	struct finding finding; // the caller fills it in for each round
	struct vitals vitals;
	bool has_changed; // went down or up with the snapshot last adopted
};

struct judge {
	const struct policy *policy; // the caller sets this, and zeroes the rest

	struct snapshot snapshot;
	struct cluster members;   // borrowed from the snapshot
	struct patient *patients; // one for each member
	struct cap cap;

	struct health_mark *marks; // what the last round calls for
	uint32_t mark_count;
	char alarm[ALARM_SIZE]; // or ""

	uint32_t rounds_to_rest;
	bool is_blind;
};

// Takes the snapshot over, on failure too. What is known of a machine that stays is kept.
bool judge_adopt(struct judge *judge, struct snapshot *snapshot, struct error *error);

// Takes in the patients' findings, and sets the marks and the alarm.
void judge_round(struct judge *judge, uint64_t now_ns);

// Adopts the snapshot that holds the last round's marks.
bool judge_adopt_marked(struct judge *judge, struct snapshot *snapshot, struct error *error);

// Forgets every probe and strike.
void judge_forget(struct judge *judge);

void judge_free(struct judge *judge);

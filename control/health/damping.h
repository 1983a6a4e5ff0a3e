// When one node has failed, and when it is back. The caller supplies the clock.
#pragma once

#include "engine/base.h"

enum outcome {
	OUTCOME_UNKNOWN, // the probe could not be made, which says nothing about the node
	OUTCOME_PASSED,
	OUTCOME_FAILED,
};

enum { MAX_STRIKES = 6 };

struct damping {
	uint32_t fall, rise; // probes in a row
	uint32_t wait_ms;    // after a second strike; each further one doubles it
};

struct vitals {
	enum outcome outcome; // of the last probe
	uint32_t streak;      // probes in a row with that outcome
	uint64_t streak_began_ns;
	uint32_t strikes;       // recent times that the node was marked down
	uint64_t clean_from_ns; // when the time that forgives the next strike began, or 0
};

void vitals_record(struct vitals *vitals, const struct damping *damping, enum outcome outcome,
                   bool is_down, uint64_t now_ns);

// The prober has marked the node down.
void vitals_strike(struct vitals *vitals);

bool vitals_have_failed(const struct vitals *vitals, const struct damping *damping);
bool vitals_have_recovered(const struct vitals *vitals, const struct damping *damping,
                           uint64_t now_ns);

// How long a node with these strikes must pass every probe before it is marked up.
uint64_t damping_wait_ms(const struct damping *damping, uint32_t strikes);

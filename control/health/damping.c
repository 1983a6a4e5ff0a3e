#include "control/health/damping.h"

uint64_t damping_wait_ms(const struct damping *damping, uint32_t strikes)
{
	return strikes < 2 ? 0 : (uint64_t)damping->wait_ms << (strikes - 2);
}

// Slower than the longest wait, or a node could flap for ever without earning that.
static void forgive(struct vitals *vitals, const struct damping *damping, bool is_down,
                    uint64_t now_ns)
{
	const uint64_t period_ns = 2 * damping_wait_ms(damping, MAX_STRIKES) * NS_PER_MS;

	if (is_down || !vitals->strikes) {
		vitals->clean_from_ns = 0;
	} else if (!vitals->clean_from_ns) {
		vitals->clean_from_ns = now_ns;
	} else if (now_ns - vitals->clean_from_ns >= period_ns) {
		vitals->strikes--;
		vitals->clean_from_ns = now_ns;
	}
}

void vitals_record(struct vitals *vitals, const struct damping *damping, enum outcome outcome,
                   bool is_down, uint64_t now_ns)
{
	if (outcome != vitals->outcome)
		vitals->streak = 0;
	if (!vitals->streak)
		vitals->streak_began_ns = now_ns;
	vitals->outcome = outcome;
	vitals->streak += vitals->streak < UINT32_MAX;
	forgive(vitals, damping, is_down, now_ns);
}

void vitals_strike(struct vitals *vitals)
{
	vitals->strikes += vitals->strikes < MAX_STRIKES;
}

bool vitals_have_failed(const struct vitals *vitals, const struct damping *damping)
{
	return vitals->outcome == OUTCOME_FAILED && vitals->streak >= damping->fall;
}

bool vitals_have_recovered(const struct vitals *vitals, const struct damping *damping,
                           uint64_t now_ns)
{
	return vitals->outcome == OUTCOME_PASSED && vitals->streak >= damping->rise &&
	       now_ns - vitals->streak_began_ns >=
	               damping_wait_ms(damping, vitals->strikes) * NS_PER_MS;
}

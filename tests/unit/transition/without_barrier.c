// Linked into a copy of `ringside` that is never installed, to show that the proof needs the
// barrier.
#include "control/transition/succession.h"

uint64_t no_barrier_ms(const struct snapshot *snapshot) __asm__("__wrap_succession_barrier_ms");

uint64_t no_barrier_ms(const struct snapshot *snapshot)
{
	(void)snapshot;
	return 0;
}

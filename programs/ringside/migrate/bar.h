// Shows a coordinator's report on stderr: a line whenever it turns to something else, and on a
// terminal a progress bar below.
#pragma once

#include <jansson.h>

#include "engine/base.h"

struct bar {
	bool is_terminal, is_drawn;
	uint64_t drawn_ns;
	json_t *line; // as last printed
	double keys_moved, bytes_moved;
};

void bar_show(void *bar, const json_t *report);
void bar_close(struct bar *bar);

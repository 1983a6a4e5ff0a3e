// `analyze` builds its report in parts. Each adds its keys, which docs/commands.md lists.
#pragma once

#include "programs/ringside/command.h"
#include "programs/ringside/describe.h"

struct analysis {
	const struct arguments *arguments;
	const struct snapshot *ring;
	const struct snapshot *before; // what --store or --from has in place of the file, or NULL
	struct balance balance;        // of the ring's hash space
	json_t *report;
	json_t *pictures; // what the page needs beyond the report; NULL without --html
};

bool analysis_add_outages(struct analysis *analysis, struct error *error);
bool analysis_add_traffic(struct analysis *analysis, struct error *error);
bool analysis_add_trials(struct analysis *analysis, struct error *error);
bool analysis_add_recommendation(struct analysis *analysis, struct error *error);

void analysis_print(const json_t *report, size_t top);

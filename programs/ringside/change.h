// The road that `plan`, `apply` and `rollback` share: measure, find what is not safe, publish,
// report.
#pragma once

#include "programs/ringside/command.h"
#include "programs/ringside/describe.h"
#include "snapshot/placement/analysis/transfers.h"

#define REPORT_OPTIONS \
	OPTION("data-size", "SIZE", option_size, data_size, \
	       "one copy of all the data, such as 24TiB, to show bytes"), \
		OPTION("same-data", NULL, option_switch, same_data, \
	               "nodes with a new address still hold their data"), \
		TOP_OPTION

#define CHANGE_OPTIONS \
	OPTION("yes", NULL, option_switch, yes, \
	       "accept a large move or drop, or an overloaded zone"), \
		OPTION("if-epoch", "N", option_count, if_epoch, \
	               "refuse unless the ring is at this epoch"), \
		REPORT_OPTIONS

struct change {
	const struct snapshot *before, *after; // `before` is NULL for a ring's first epoch
	bool changed;
	struct snapshot epoch; // what an apply publishes: `after`, or a transition to it
	struct error refusal;  // why there is no such epoch, if its kind is set
	// If machines are replaced under their own ids, `before` is this copy, which tells them
	// apart.
	struct snapshot renamed;
	struct diff diff;
	struct transfers transfers;
	struct balance old_balance, new_balance;
	json_t *guards; // see guards_check()
};

// Free the change on failure too.
bool change_measure(struct change *change, const struct snapshot *before,
                    const struct snapshot *after, bool same_data, struct error *error);
void change_free(struct change *change);

// Lists what `apply` would refuse: {"guard", "message", "option"}, where the option is the one that
// accepts it, or null.
bool guards_check(struct change *change, struct error *error);

// The result, but for what only publishing can add; describe_movement() explains `thorough`. NULL
// on failure.
json_t *change_report(const struct change *change, const struct arguments *arguments, bool thorough,
                      struct error *error);

// Prints the report as JSON or text.
void change_print(const json_t *report, const struct arguments *arguments);

bool change_publish(const struct arguments *arguments, struct store *store,
                    const struct snapshot *current, struct snapshot *next, struct error *error);

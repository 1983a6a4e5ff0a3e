// The road that `apply` and `rollback` share: compare, refuse what is not safe, publish, report.
#pragma once

#include "programs/ringside/command.h"

#define CHANGE_OPTIONS \
	OPTION("if-epoch", "N", option_count, if_epoch, \
	       "refuse unless the ring is at this epoch"), \
		OPTION("same-data", NULL, option_switch, same_data, \
	               "nodes with a new address still hold their data")

// `current` is NULL for a ring's first epoch.
bool change_publish(const struct arguments *arguments, struct store *store,
                    const struct snapshot *current, struct snapshot *next, struct error *error);

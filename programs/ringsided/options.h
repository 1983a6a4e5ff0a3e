#pragma once

#include "programs/ringsided/settings.h"
#include "snapshot/config/options.h"

// The one table of options. Setters that need more than a field are at offset 0, and get it all.
extern const struct option_spec daemon_options[];

// Reads a file whose keys are the table's names.
bool option_config(void *settings, const char *path, struct error *error);

bool option_adds_port(const struct option_spec *option);

bool settings_add_eal_argument(struct settings *settings, char *argument, struct error *error);

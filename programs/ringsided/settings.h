// The daemon's options, from flags and from --config. docs/daemon.md describes them.
#pragma once

#include "dataplane/port.h"

enum {
	MAX_PORTS = 32,
	MAX_KEPT_TEXTS = 1024,
	MAX_EAL_ARGUMENTS = 128,
};

struct settings {
	const char *store, *copy, *name, *metrics, *flow_file;
	uint32_t flows;
	bool spin, no_hot_keys, sample_keys, version, help;
	struct prefix_list allowed;

	// A port's options follow it. Those before any port are for all, and for the devices that
	// only EAL arguments name.
	struct port_config defaults;
	struct port_config ports[MAX_PORTS];
	unsigned port_count;

	char *eal_arguments[MAX_EAL_ARGUMENTS];
	int eal_argument_count;

	char *kept_texts[MAX_KEPT_TEXTS]; // values from --config
	unsigned kept_count;
};

// Takes zeroed settings. For --help it prints the help.
bool settings_parse(struct settings *settings, int argc, char **argv, struct error *error);
void settings_free(struct settings *settings);

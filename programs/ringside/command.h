// The `ringside` commands. Each has a file, and main.c has their table.
#pragma once

#include "snapshot/config/options.h"
#include "snapshot/manifest.h"

// Every command's options. Its own table says which it takes.
struct arguments {
	const char *store, *file, *server, *ring;
	uint64_t epoch, if_epoch;
	bool json, hex, same_data;
	struct operands operands;
};

struct command {
	const char *name, *usage, *summary;
	int min_operands, max_operands;
	const struct option_spec *options;
	bool (*run)(const struct arguments *arguments, struct error *error);
};

extern const struct command apply_command, rollback_command, lookup_command, ranges_command,
	status_command, history_command, export_command;

// clang-format off
#define OPTION(name, value_name, setter, field, help) \
	{name, value_name, help, setter, offsetof(struct arguments, field)}
// clang-format on

#define STORE_OPTION OPTION("store", "DIRECTORY", option_text, store, "the store")
#define FILE_OPTION OPTION("file", "FILE", option_text, file, "a cluster file, in place of a store")
#define RING_OPTION OPTION("ring", "NAME", option_text, ring, "which ring, if there are several")
#define EPOCH_OPTION OPTION("epoch", "N", option_count, epoch, "an earlier epoch of the store")
#define JSON_OPTION OPTION("json", NULL, option_switch, json, "print JSON")

// Opens --store, which must have been given.
struct store *source_open_store(const struct arguments *arguments, struct error *error);

// Loads what --file, or --store with --ring and --epoch, names.
bool source_load(const struct arguments *arguments, struct snapshot *snapshot, struct error *error);

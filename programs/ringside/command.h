// The `ringside` commands. Each has a file, and main.c has their table.
#pragma once

#include "snapshot/config/options.h"
#include "snapshot/manifest.h"

enum {
	MAX_LISTED_NAMES = 64,
	DEFAULT_TOP = 10,
};

struct name_list {
	const char *names[MAX_LISTED_NAMES];
	unsigned count;
};

// The options that commands share; each one's table says which it takes. A command with options of
// its own has a struct that starts with this one.
struct arguments {
	const char *store, *file, *server, *ring;
	const char *from, *save, *plan, *html;
	const char *trace, *columns, *remove;
	struct name_list down, down_zones;
	uint64_t epoch, if_epoch, top;
	double data_size, target;
	bool json, hex, same_data, yes, explain;
	struct operands operands;
};

struct command {
	const char *name, *usage, *summary;
	int min_operands, max_operands;
	const struct option_spec *options;
	size_t arguments_size; // of that struct, if it has one
	bool (*run)(const struct arguments *arguments, struct error *error);
};

extern const struct command plan_command, apply_command, lookup_command, ranges_command,
	status_command, history_command, export_command, rollback_command, analyze_command,
	import_command, migrate_command, node_command, probe_command, top_command, follow_command,
	recover_command;

// clang-format off
#define OPTION(name, value_name, setter, field, help) \
	{name, value_name, help, setter, offsetof(struct arguments, field)}
// clang-format on

#define STORE_OPTION \
	OPTION("store", "STORE", option_text, store, "a directory, or etcd://HOST,HOST,HOST/PREFIX")
#define FILE_OPTION OPTION("file", "FILE", option_text, file, "a cluster file, in place of a store")
#define RING_OPTION OPTION("ring", "NAME", option_text, ring, "which ring, if there are several")
#define EPOCH_OPTION OPTION("epoch", "N", option_count, epoch, "an earlier epoch of the store")
#define JSON_OPTION OPTION("json", NULL, option_switch, json, "print JSON")
#define FROM_OPTION \
	OPTION("from", "FILE", option_text, from, "the ring as it is now, in place of a store")
#define HTML_OPTION OPTION("html", "PAGE", option_text, html, "also write a page with pictures")
#define TOP_OPTION OPTION("top", "N", option_count, top, "rows to show in long tables (10)")

// Adds to a struct name_list.
bool option_name(void *field, const char *text, struct error *error);

// Opens --store, which must have been given.
struct store *source_open_store(const struct arguments *arguments, struct error *error);

// Loads what --file, or --store with --ring and --epoch, names.
bool source_load(const struct arguments *arguments, struct snapshot *snapshot, struct error *error);

// Compiles a cluster file as the successor of what --store or --from holds. If that is nothing,
// `before` is left zeroed. Free both on failure too.
bool source_load_change(const struct arguments *arguments, const char *path,
                        struct snapshot *before, struct snapshot *after, struct error *error);

static inline const struct snapshot *unless_zeroed(const struct snapshot *snapshot)
{
	return *snapshot->cluster.name ? snapshot : NULL;
}

// Refuses an output file that is one of the command's inputs.
bool source_check_output(const struct arguments *arguments, const char *path, struct error *error);

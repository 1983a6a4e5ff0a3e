// Command lines. One table gives a program its parsing, its help and its --config file.
#pragma once

#include <stdio.h>

#include "engine/error.h"

struct option_spec {
	const char *name;       // NULL ends the table
	const char *value_name; // NULL for a switch
	const char *help;
	// Converts the text, which is NULL for a switch, into the field at `offset` in the target.
	// A failure's message is put after the option's name. The text outlives the target.
	bool (*set)(void *field, const char *text, struct error *error);
	size_t offset;
};

// Setters for a bool, a const char *, a uint64_t above zero, a double above zero, and a uint32_t of
// milliseconds.
bool option_switch(void *field, const char *text, struct error *error);
bool option_text(void *field, const char *text, struct error *error);
bool option_count(void *field, const char *text, struct error *error);
bool option_real(void *field, const char *text, struct error *error);
bool option_duration(void *field, const char *text, struct error *error);

// A double of bytes, written as 24TiB, 500 GB or 1e9.
bool option_size(void *field, const char *text, struct error *error);

struct operands {
	char **words; // those that are not options, in order
	int count;
	int before_dashes; // how many of them came before a `--`
	bool help;         // -h or --help was given
};

// Applies the options in order, reordering argv. Failures are ERROR_USAGE.
bool options_parse(const struct option_spec *table, void *target, int argc, char **argv,
                   struct operands *operands, struct error *error);

bool option_apply(const struct option_spec *option, void *target, const char *text,
                  struct error *error);

void options_print_help(FILE *out, const struct option_spec *table);

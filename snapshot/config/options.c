#include "snapshot/config/options.h"

#include <getopt.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "snapshot/config/text.h"

enum {
	MAX_OPTIONS = 48,
	FIRST_OPTION = 256, // what getopt returns for the table's first, clear of any letter
	OPERAND = 1,
};

bool option_switch(void *field, const char *text, struct error *error)
{
	(void)text, (void)error;
	*(bool *)field = true;
	return true;
}

bool option_text(void *field, const char *text, struct error *error)
{
	*(const char **)field = text;
	return *text || fail(error, "is empty");
}

bool option_count(void *field, const char *text, struct error *error)
{
	return text_to_integer(text, 1, INT64_MAX, field, error);
}

bool option_real(void *field, const char *text, struct error *error)
{
	return text_to_real(text, field, error) &&
	       (*(double *)field > 0 || fail(error, "\"%s\" is not above zero", text));
}

bool option_duration(void *field, const char *text, struct error *error)
{
	return text_to_duration(text, field, error);
}

bool option_size(void *field, const char *text, struct error *error)
{
	static const char *const units[][2] = {{"", "B"},     {"kB", "KiB"}, {"MB", "MiB"},
	                                       {"GB", "GiB"}, {"TB", "TiB"}, {"PB", "PiB"}};
	char *unit;
	const double number = strtod(text, &unit);

	unit += strspn(unit, " ");
	for (unsigned power = 0; number > 0 && number < 0x1p64 && power < COUNT_OF(units);
	     power++) {
		for (int binary = 0; binary < 2; binary++) {
			if (strcasecmp(unit, units[power][binary]) != 0)
				continue;
			*(double *)field = number * pow(binary ? 1024 : 1000, power);
			return true;
		}
	}
	return fail(error, "\"%.40s\" is not a size such as 500GB or 24TiB", text);
}

bool option_apply(const struct option_spec *option, void *target, const char *text,
                  struct error *error)
{
	struct error cause;

	return option->set((char *)target + option->offset, text, &cause) ||
	       fail_as(error, ERROR_USAGE, "--%s %s", option->name, cause.text);
}

bool options_parse(const struct option_spec *table, void *target, int argc, char **argv,
                   struct operands *operands, struct error *error)
{
	struct option longs[MAX_OPTIONS + 2] = {{"help", no_argument, NULL, 'h'}};

	for (int i = 0; table[i].name && i < MAX_OPTIONS; i++)
		longs[i + 1] = (struct option){table[i].name, table[i].value_name != NULL, NULL,
		                               FIRST_OPTION + i};
	*operands = (struct operands){.words = argv + 1};
	optind = 0;
	for (int found, at = 1; (found = getopt_long(argc, argv, "-:h", longs, NULL)) != -1;
	     at = optind) {
		if (found == OPERAND)
			operands->words[operands->count++] = optarg;
		else if (found == 'h')
			operands->help = true;
		else if (found == ':')
			return fail_as(error, ERROR_USAGE, "%s needs a value", argv[at]);
		else if (found < FIRST_OPTION)
			return fail_as(error, ERROR_USAGE, "unknown option %s; see --help",
			               argv[at]);
		else if (!option_apply(&table[found - FIRST_OPTION], target, optarg, error))
			return false;
	}
	operands->before_dashes = operands->count;
	while (optind < argc)
		operands->words[operands->count++] = argv[optind++];
	return true;
}

void options_print_help(FILE *out, const struct option_spec *table)
{
	for (const struct option_spec *option = table; option->name; option++) {
		char usage[64];

		snprintf(usage, sizeof(usage), "--%s %s", option->name,
		         option->value_name ? option->value_name : "");
		fprintf(out, "  %-22s %s\n", usage, option->help);
	}
}

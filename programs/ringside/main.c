#include <signal.h>
#include <stdlib.h>

#include "programs/ringside/command.h"

static const struct command *const commands[] = {
	&plan_command,    &apply_command,   &lookup_command,  &ranges_command,
	&status_command,  &history_command, &export_command,  &rollback_command,
	&analyze_command, &import_command,  &migrate_command, &node_command,
	&probe_command,   &top_command,     &follow_command,  &recover_command,
};

static void print_overview(FILE *out)
{
	fputs("usage: ringside COMMAND [OPTION...]\n\n", out);
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		fprintf(out, "  %-10s %s\n", commands[i]->name, commands[i]->summary);
	fputs("\n`ringside COMMAND --help` lists its options.\n"
	      "Exit status: 0 done, 1 failed, 2 usage, 3 refused for safety.\n",
	      out);
}

static bool parse_and_run(const struct command *command, struct arguments *arguments, int argc,
                          char **argv, struct error *error)
{
	const struct operands *operands = &arguments->operands;

	if (!options_parse(command->options, arguments, argc, argv, &arguments->operands, error))
		return false;
	if (operands->help) {
		printf("usage: ringside %s %s\n%s\n\n", command->name, command->usage,
		       command->summary);
		options_print_help(stdout, command->options);
		return true;
	}
	if (operands->count < command->min_operands || operands->count > command->max_operands)
		return fail_as(error, ERROR_USAGE, "usage: ringside %s %s", command->name,
		               command->usage);
	return command->run(arguments, error);
}

static bool run(const struct command *command, int argc, char **argv, struct error *error)
{
	struct arguments *arguments =
		calloc(1, max_u64(sizeof(*arguments), command->arguments_size));

	if (!arguments)
		return fail_memory(error);
	arguments->top = DEFAULT_TOP;
	const bool ok = parse_and_run(command, arguments, argc, argv, error);

	free(arguments);
	return ok;
}

static bool dispatch(int argc, char **argv, struct error *error)
{
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		if (!strcmp(argv[0], commands[i]->name))
			return run(commands[i], argc, argv, error);
	if (!strcmp(argv[0], "--version"))
		puts("ringside " RINGSIDE_VERSION);
	else if (!strcmp(argv[0], "--help") || !strcmp(argv[0], "-h") || !strcmp(argv[0], "help"))
		print_overview(stdout);
	else
		return fail_as(error, ERROR_USAGE, "unknown command \"%s\"; see --help", argv[0]);
	return true;
}

int main(int argc, char **argv)
{
	struct error error;

	if (argc < 2) {
		print_overview(stderr);
		return ERROR_USAGE;
	}
	signal(SIGXFSZ, SIG_IGN); // a file size limit is a write error like any other
	if (dispatch(argc - 1, argv + 1, &error) &&
	    (!(fflush(stdout) || ferror(stdout)) || fail(&error, "cannot write the output: %m")))
		return 0;
	fprintf(stderr, "ringside: %s\n", error.text);
	return error_exit_status(&error);
}

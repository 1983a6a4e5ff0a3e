#include "snapshot/config/import/import.h"

#include "programs/ringside/command.h"
#include "programs/ringside/output.h"
#include "snapshot/config/cluster_file.h"
#include "snapshot/config/text.h"
#include "snapshot/placement/imported/imported.h"

struct import_arguments {
	struct arguments common;
	struct import_request request;
};

static void print_text(const json_t *file)
{
	const char *strategy = json_text_at(file, "strategy");

	printf("# Imported from %s. Every key has the owners that it has there.\n", strategy);
	if (!strcmp(strategy, "cassandra") || !strcmp(strategy, "redis"))
		printf("# Changes are immediate because %s moves its own data, and this ring only "
		       "mirrors it:\n"
		       "# change the cluster there, then import and apply again.\n",
		       strategy);
	else
		puts("# Changes are immediate, as in the original: a key that moves is a cache "
		     "miss.\n"
		     "# If these nodes hold the only copy of their data, set `changes: staged`.");
	cluster_file_print(stdout, file);
}

static bool check_request(const struct import_request *request, struct error *error)
{
	const enum strategy strategy = request->strategy;
	struct replication replication;

	if (!strategy_is_imported(strategy))
		return fail(error, "--from is missing; see --help");
	if (request->pool && strategy != STRATEGY_TWEMPROXY && strategy != STRATEGY_NGINX)
		return fail(error, "--pool goes only with twemproxy and nginx");
	if (request->unsigned_char && strategy != STRATEGY_TWEMPROXY)
		return fail(error, "--unsigned-char goes only with twemproxy");
	if (strategy != STRATEGY_CASSANDRA)
		return !request->replication ||
		       fail(error, "--replication goes only with cassandra");
	if (!request->replication)
		return fail(error,
		            "`nodetool ring` does not say how a keyspace is replicated; give "
		            "--replication simple:3, or dc1:3,dc2:2");
	return replication_parse(&replication, request->replication, error);
}

static bool run(const struct arguments *arguments, struct error *error)
{
	struct import_request request = ((const struct import_arguments *)arguments)->request;
	struct snapshot snapshot;

	request.path = arguments->operands.words[0];
	request.notes = stderr;
	if (!check_request(&request, error)) {
		error->kind = ERROR_USAGE;
		return false;
	}
	const bool ok =
		import_compile(&snapshot, &request, error) &&
		output_result(cluster_file_of(&snapshot), arguments->json, print_text, error);

	snapshot_free(&snapshot);
	return ok;
}

static bool option_kind(void *field, const char *text, struct error *error)
{
	unsigned index;
	const bool ok = text_to_choice(text, strategy_names + STRATEGY_LIBMEMCACHED, &index, error);

	*(enum strategy *)field = STRATEGY_LIBMEMCACHED + index;
	return ok;
}

static bool option_ring_number(void *field, const char *text, struct error *error)
{
	return text_to_u32(text, 0, UINT16_MAX, field, error);
}

#define FIELD(name) offsetof(struct import_arguments, request.name)

static const struct option_spec options[] = {
	{"from", "KIND", "libmemcached, twemproxy, nginx, cassandra or redis", option_kind,
         FIELD(strategy)},
	{"pool", "NAME", "which twemproxy pool or nginx upstream, if there are several",
         option_text, FIELD(pool)},
	{"replication", "FACTORS", "the Cassandra keyspace's: simple:3, or dc1:3,dc2:2",
         option_text, FIELD(replication)},
	{"unsigned-char", NULL, "twemproxy runs on Arm Linux, where fnv1a_64 differs",
         option_switch, FIELD(unsigned_char)},
	{"name", "NAME", "the ring's name (the pool's, or KIND)", option_text, FIELD(name)},
	{"number", "N", "the ring's number (0)", option_ring_number, FIELD(number)},
	JSON_OPTION,
	{0},
};

const struct command import_command = {
	.name = "import",
	.usage = "--from KIND FILE",
	.summary = "print a cluster file that places keys as another program does",
	.min_operands = 1,
	.max_operands = 1,
	.options = options,
	.arguments_size = sizeof(struct import_arguments),
	.run = run,
};

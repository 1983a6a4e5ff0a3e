#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>

#include "programs/mover-redis/mover.h"
#include "snapshot/config/options.h"
#include "snapshot/config/text.h"
#include "snapshot/file.h"

enum {
	CONTRACT = 1,
	DEFAULT_TIMEOUT_MS = 30 * 1000,
};

static const struct {
	const char *name;
	enum scope scope;
	batch_fn *handle;
} scans[] = {
	{"copy", SCOPE_SENT, batch_copy},
	{"catch_up", SCOPE_MOVING, batch_catch_up},
	{"verify", SCOPE_MOVING, batch_verify},
	{"clean_up", SCOPE_UNOWNED, batch_delete},
};

static bool option_database(void *field, const char *text, struct error *error)
{
	return text_to_u32(text, 0, INT32_MAX, field, error);
}

// clang-format off
#define OPTION(name, value_name, setter, field, help) \
	{name, value_name, help, setter, offsetof(struct access, field)}
// clang-format on

static const struct option_spec options[] = {
	OPTION("password-file", "FILE", option_text, password_file, "its first line is for AUTH"),
	OPTION("user", "NAME", option_text, user, "an ACL user"),
	OPTION("database", "N", option_database, database, "the database number (0)"),
	OPTION("timeout", "TIME", option_duration, timeout_ms, "for each reply (30s)"),
	OPTION("tls", NULL, option_switch, tls, "connect with TLS, and check the servers' names"),
	OPTION("ca-file", "FILE", option_text, ca_file,
               "whom to trust, in place of the system's list"),
	OPTION("certificate-file", "FILE", option_text, certificate_file, "a client certificate"),
	OPTION("key-file", "FILE", option_text, key_file, "its key"),
	{0},
};

static bool prepare_access(struct access *access, struct error *error)
{
	if (access->user && !access->password_file)
		return fail_as(error, ERROR_USAGE, "--user needs --password-file");
	if (!access->certificate_file != !access->key_file)
		return fail_as(error, ERROR_USAGE, "--certificate-file and --key-file go together");
	access->tls |= access->ca_file || access->certificate_file;
	if (access->tls && !tls_check(error))
		return false;
	if (!access->password_file)
		return true;
	access->password = file_read_password(access->password_file, error);
	if (!access->password)
		error->kind = ERROR_USAGE;
	return access->password;
}

static bool run_scan(struct mover *mover, size_t index, const char *path, struct error *error)
{
	struct ringside_error problem;
	struct bytes file;

	if (!file_read(path, MAX_SNAPSHOT_BYTES, &file, error))
		return false;
	struct ringside_ring *ring = ringside_open_snapshot(file.data, file.size, NULL, &problem);

	free(file.data);
	if (!ring)
		return fail_as(error, ERROR_USAGE, "%s: %s", path, problem.message);
	mover->reader = ringside_reader_open(ring);
	const bool ok = (mover->reader || fail_memory(error)) &&
	                scan(mover, scans[index].scope, scans[index].handle, error);

	ringside_reader_close(mover->reader);
	ringside_close(ring);
	return ok;
}

static bool run_task(struct mover *mover, json_t *task, struct error *error)
{
	const char *operation, *path, *cursor = "0";
	struct server server = {0};
	int contract, number, expects_fence;
	json_t *targets, *target;
	json_error_t problem;
	json_int_t token;
	size_t index;

	// clang-format off
	if (json_unpack_ex(task, &problem, 0, "{si ss ss sI ss so s{si ss ss} sb sF s?s}",
		"contract", &contract, "operation", &operation, "lineage", &mover->lineage,
		"token", &token, "snapshot", &path, "targets", &targets,
		"node", "number", &number, "id", &server.id, "address", &server.address,
		"expect_fence", &expects_fence, "bytes_per_second", &mover->bytes_per_second,
		"cursor", &cursor))
		// clang-format on
		return fail_as(error, ERROR_USAGE, "the task: %s", problem.text);
	if (contract != CONTRACT)
		return fail_as(error, ERROR_USAGE, "unknown contract %d; upgrade the mover",
		               contract);
	json_array_foreach(targets, index, target)
		mover->is_target[(uint16_t)json_integer_value(target)] = true;
	mover->token = token;
	snprintf(mover->fence, sizeof(mover->fence), "%s %" PRIu64, mover->lineage, mover->token);
	mover->node = (uint16_t)number;
	mover->servers[mover->node] = server;
	mover->cursor = strtoull(cursor, NULL, 10);
	mover->started_ns = mover->reported_ns = clock_now_ns();
	if (!server_connect(&mover->servers[mover->node], &mover->access, error))
		return false;
	if (!strcmp(operation, "fence"))
		return fence_raise(mover, expects_fence, error);
	for (index = 0; index < COUNT_OF(scans); index++)
		if (!strcmp(operation, scans[index].name))
			return run_scan(mover, index, path, error);
	return fail_as(error, ERROR_USAGE, "unknown operation \"%s\"", operation);
}

static bool run(struct mover *mover, int argc, char **argv, struct error *error)
{
	struct operands operands;
	json_error_t problem;

	mover->access.timeout_ms = DEFAULT_TIMEOUT_MS;
	if (!options_parse(options, &mover->access, argc, argv, &operands, error))
		return false;
	if (operands.help) {
		puts("usage: ringside migrate run --store STORE -- ringside-mover-redis "
		     "[OPTION...]\n"
		     "copies, verifies and deletes keys on Redis or Valkey nodes\n");
		options_print_help(stdout, options);
		return true;
	}
	if (operands.count)
		return fail_as(error, ERROR_USAGE, "unexpected \"%s\"; see --help",
		               *operands.words);
	if (!prepare_access(&mover->access, error))
		return false;
	json_t *task = json_loadf(stdin, 0, &problem);
	const bool ok = task ? run_task(mover, task, error)
	                     : fail_as(error, ERROR_USAGE, "the task: %s", problem.text);

	json_decref(task);
	return ok;
}

int main(int argc, char **argv)
{
	static struct mover mover;
	struct error error;

	signal(SIGPIPE, SIG_IGN);
	const bool ok = run(&mover, argc, argv, &error);

	for (size_t number = 0; number < COUNT_OF(mover.servers); number++)
		if (mover.servers[number].context)
			server_close(&mover.servers[number]);
	free(mover.access.password);
	if (ok)
		return 0;
	report_line(json_pack("{so?}", "error", json_string(error.text)));
	return error_exit_status(&error);
}

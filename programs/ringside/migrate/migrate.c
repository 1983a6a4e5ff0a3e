#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "control/transition/coordinator.h"
#include "control/transition/progress.h"
#include "programs/ringside/command.h"
#include "programs/ringside/migrate/bar.h"
#include "programs/ringside/migrate/status.h"
#include "programs/ringside/output.h"
#include "snapshot/config/text.h"

#define WRITERS_WARNING \
	"every program that writes to the nodes of ring %s must follow Ringside's answers, as " \
	"docs/movers.md describes. One that does not, such as a twemproxy left running, goes on " \
	"writing to copies that are about to be deleted"

enum {
	DEFAULT_TASKS = 4,
	MAX_TASKS = 256,
	DEFAULT_MOVER_TIMEOUT_MS = 60 * 1000,
};

enum verb {
	VERB_RUN,
	VERB_PAUSE,
	VERB_RESUME,
	VERB_ABORT,
};

struct migrate_arguments {
	struct arguments common;
	uint64_t tasks;
	double rate;
	uint32_t mover_timeout_ms;
	bool writers_follow, accept_loss, stay;
};

static volatile sig_atomic_t is_interrupted;

static void interrupt(int signal_number)
{
	is_interrupted = signal_number;
}

static bool ask_about_writers(const char *ring, struct error *error)
{
	char answer[16] = "";

	if (!isatty(STDIN_FILENO))
		return fail_as(error, ERROR_REFUSED,
		               WRITERS_WARNING
		               ". Confirm that once, with --writers-follow-ringside",
		               ring);
	fprintf(stderr, "Before data moves, " WRITERS_WARNING ".\nDo all writers follow? (yes/no) ",
	        ring);
	return (fgets(answer, sizeof(answer), stdin) && !strcasecmp(answer, "yes\n")) ||
	       fail_as(error, ERROR_REFUSED, "not confirmed; nothing was moved");
}

static bool confirm_writers(const struct migrate_arguments *arguments, struct store *store,
                            const struct snapshot *ring, struct error *error)
{
	json_t *progress = progress_read(store, ring->cluster.number, ring->lineage, error);
	const bool ok =
		progress &&
		(json_is_true(json_object_get(progress, "writers_follow")) ||
	         ((arguments->writers_follow || ask_about_writers(ring->cluster.name, error)) &&
	          progress_update(store, ring, json_pack("{sb}", "writers_follow", true), error)));

	json_decref(progress);
	return ok;
}

static bool drive(const struct migrate_arguments *arguments, struct store *store,
                  const struct snapshot *ring, json_t *result, struct error *error)
{
	const struct operands *operands = &arguments->common.operands;
	const struct sigaction action = {.sa_handler = interrupt, .sa_flags = SA_RESTART};
	struct bar bar = {.is_terminal = isatty(STDERR_FILENO)};

	if (!confirm_writers(arguments, store, ring, error))
		return false;
	char **mover = calloc(operands->count, sizeof(*mover));

	if (!mover)
		return fail_memory(error);
	memcpy(mover, operands->words + 1, (operands->count - 1) * sizeof(*mover));
	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	signal(SIGCHLD, SIG_DFL); // if it were ignored, a mover's exit status would be lost
	const bool ok = coordinator_run(
		&(struct coordinator_options){
			.store = store,
			.ring = ring->cluster.name,
			.mover = mover,
			.max_tasks = arguments->tasks ? arguments->tasks : DEFAULT_TASKS,
			.bytes_per_second = arguments->rate,
			.mover_timeout_ms = arguments->mover_timeout_ms
	                                            ? arguments->mover_timeout_ms
	                                            : DEFAULT_MOVER_TIMEOUT_MS,
			.accept_loss = arguments->accept_loss,
			.stay = arguments->stay,
			.stop = &is_interrupted,
			.show = bar_show,
			.context = &bar,
		},
		error);

	json_object_set_new(result, "keys_moved", json_whole(bar.keys_moved));
	json_object_set_new(result, "bytes_moved", json_whole(bar.bytes_moved));
	bar_close(&bar);
	free(mover);
	return ok;
}

static bool set_paused(struct store *store, const struct snapshot *ring, bool paused,
                       struct error *error)
{
	return progress_update(store, ring, json_pack("{sb}", "paused", paused), error);
}

// A step or a health mark that gets in first is no reason to give up.
static bool turn_back(struct store *store, const struct snapshot *ring, struct error *error)
{
	bool ok;

	do {
		struct snapshot current, next = {0};

		ok = store_load_current(store, ring->cluster.name, &current, error) &&
		     transition_abort(store, &current, &next, error);
		snapshot_free(&current);
		snapshot_free(&next);
	} while (!ok && error->kind == ERROR_CONFLICT);
	return ok && set_paused(store, ring, false, error);
}

static void print_text(const json_t *result)
{
	printf("ring %s is at epoch %.0f, step %s", json_text_at(result, "name"),
	       json_number_at(result, "epoch"), json_text_at(result, "step"));
	if (json_at(result, "keys_moved"))
		printf("; moved %.0f keys, %s", json_number_at(result, "keys_moved"),
		       AS(BYTES, json_number_at(result, "bytes_moved")));
	puts(json_is_true(json_at(result, "paused")) ? "; migration is paused" : "");
	migrate_print_status(result);
}

static bool describe(struct store *store, const char *name, json_t *result, struct error *error)
{
	struct snapshot ring;

	if (!store_load_current(store, name, &ring, error))
		return false;
	json_object_update_new(
		result, json_pack("{ss sI}", "name", name, "epoch", (json_int_t)ring.record.epoch));
	json_object_update_new(result, migrate_status(store, &ring));
	snapshot_free(&ring);
	return true;
}

static bool check_usage(const struct migrate_arguments *arguments, unsigned *verb,
                        struct error *error)
{
	static const char *const verbs[] = {"run", "pause", "resume", "abort", NULL};
	const struct operands *operands = &arguments->common.operands;

	if (!text_to_choice(operands->words[0], verbs, verb, error)) {
		error->kind = ERROR_USAGE;
		return false;
	}
	if ((*verb == VERB_RUN) != (operands->count > 1))
		return fail_as(error, ERROR_USAGE, "usage: ringside migrate %s --store STORE%s",
		               verbs[*verb], *verb == VERB_RUN ? " -- MOVER [ARGUMENT...]" : "");
	if (arguments->tasks > MAX_TASKS)
		return fail_as(error, ERROR_USAGE, "--tasks is above the limit of %d", MAX_TASKS);
	return !(arguments->accept_loss && arguments->stay) ||
	       fail_as(error, ERROR_USAGE,
	               "--accept-loss is for a loss that you know of, so it does not go with "
	               "--stay");
}

static bool run(const struct arguments *common, struct error *error)
{
	const struct migrate_arguments *arguments = (const struct migrate_arguments *)common;
	struct snapshot ring = {0};
	unsigned verb;

	if (!check_usage(arguments, &verb, error))
		return false;
	struct store *store = source_open_store(common, error);
	json_t *result = json_object();
	bool ok = store && store_load_current(store, common->ring, &ring, error);

	if (ok && verb == VERB_RUN) {
		ok = drive(arguments, store, &ring, result, error);
	} else if (ok && verb == VERB_ABORT) {
		ok = turn_back(store, &ring, error);
	} else if (ok) {
		ok = set_paused(store, &ring, verb == VERB_PAUSE, error);
		json_object_set_new(result, "paused", json_boolean(verb == VERB_PAUSE));
	}
	ok = ok && describe(store, ring.cluster.name, result, error) &&
	     output_result(json_incref(result), common->json, print_text, error);
	json_decref(result);
	snapshot_free(&ring);
	store_close(store);
	return ok;
}

// clang-format off
#define OWN_OPTION(name, value_name, setter, field, help) \
	{name, value_name, help, setter, offsetof(struct migrate_arguments, field)}
// clang-format on

static const struct option_spec options[] = {
	STORE_OPTION,
	RING_OPTION,
	OWN_OPTION("tasks", "N", option_count, tasks, "movers at once (4)"),
	OWN_OPTION("rate", "SIZE", option_size, rate,
                   "bytes a second for all movers together, such as 50MiB (no limit)"),
	OWN_OPTION("mover-timeout", "TIME", option_duration, mover_timeout_ms,
                   "how long a mover may be silent (60s)"),
	OWN_OPTION("writers-follow-ringside", NULL, option_switch, writers_follow,
                   "answer the question that a ring's first run asks"),
	OWN_OPTION("stay", NULL, option_switch, stay,
                   "keep running, for later transitions and nodes that return"),
	OWN_OPTION("accept-loss", NULL, option_switch, accept_loss,
                   "give up the keys whose every good copy is down or gone"),
	JSON_OPTION,
	{0},
};

const struct command migrate_command = {
	.name = "migrate",
	.usage = "(run | pause | resume | abort) --store STORE [-- MOVER [ARGUMENT...]]",
	.summary = "move the data of a transition, and resync nodes that have returned",
	.min_operands = 1,
	.max_operands = INT32_MAX,
	.options = options,
	.arguments_size = sizeof(struct migrate_arguments),
	.run = run,
};

// `follow`: keeps a local copy of a store, for programs on this host that embed libringside.
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "control/stores/thread.h"
#include "control/stores/tracker.h"
#include "programs/ringside/command.h"
#include "programs/ringside/output.h"

enum { STOP_MS = 1000 };

struct follow_arguments {
	struct arguments common;
	const char *copy, *name;
};

struct following {
	struct tracker tracker;
	bool as_json;
	int stop_pipe[2];
};

// The copy has been written by now, and that is all there is to serving.
static bool install(void *context, uint32_t slot, const struct snapshot *snapshot,
                    uint64_t valid_until_ns, struct error *error)
{
	(void)slot, (void)valid_until_ns, (void)error;
	if (((struct following *)context)->as_json) {
		json_t *line = json_pack("{ss sI}", "ring", snapshot->cluster.name, "epoch",
		                         (json_int_t)snapshot->record.epoch);

		json_dumpf(line, stdout, 0);
		putchar('\n');
		json_decref(line);
	} else {
		printf("ring %s: at epoch %" PRIu64 "\n", snapshot->cluster.name,
		       snapshot->record.epoch);
	}
	fflush(stdout);
	return true;
}

static void set_validity(void *context, uint32_t slot, uint64_t valid_until_ns)
{
	(void)context, (void)slot, (void)valid_until_ns;
}

static void report(void *context, const char *text)
{
	(void)context;
	fprintf(stderr, "ringside: %s\n", text);
}

static void *follow(void *context)
{
	struct following *following = context;

	tracker_resume(&following->tracker);
	do
		tracker_poll(&following->tracker);
	while (tracker_wait(&following->tracker, following->stop_pipe[0]));
	return NULL;
}

static bool follow_until_signalled(struct following *following, struct error *error)
{
	pthread_t thread;
	sigset_t stops;

	signal(SIGPIPE, SIG_IGN); // the copy matters more than whoever read the log
	sigemptyset(&stops);
	sigaddset(&stops, SIGTERM);
	sigaddset(&stops, SIGINT);
	pthread_sigmask(SIG_BLOCK, &stops, NULL);
	if (pipe(following->stop_pipe))
		return fail(error, "cannot follow the store: %m");
	if (!thread_start(&thread, follow, following, error))
		return false;
	sigwait(&stops, &(int){0});
	close(following->stop_pipe[1]);
	store_interrupt(following->tracker.follower.store);
	if (!thread_join_within(thread, STOP_MS))
		_exit(0);
	return true;
}

static bool run(const struct arguments *common, struct error *error)
{
	const struct follow_arguments *arguments = (const struct follow_arguments *)common;
	static struct following following; // too large for the stack
	char host[HOST_NAME_MAX + 1] = "", name[sizeof(host) + PATH_MAX];

	if (!common->store || !arguments->copy)
		return fail_as(error, ERROR_USAGE, "usage: ringside follow %s",
		               follow_command.usage);
	gethostname(host, sizeof(host) - 1);
	snprintf(name, sizeof(name), "%s:%s", host, arguments->copy);
	following.as_json = common->json;
	following.tracker.follower.hooks =
		(struct follower_hooks){&following, install, set_validity, report};
	const bool ok = tracker_open(&following.tracker, common->store, arguments->copy,
	                             arguments->name ? arguments->name : name, "follow", error) &&
	                follow_until_signalled(&following, error);

	if (!tracker_close(&following.tracker))
		_exit(0);
	return ok;
}

const struct command follow_command = {
	.name = "follow",
	.usage = "--store STORE --copy DIRECTORY",
	.summary = "keep a local copy of a store, for programs that embed the library",
	.options =
		(const struct option_spec[]){
			STORE_OPTION,
			{"copy", "DIRECTORY", "where to keep it", option_text,
                         offsetof(struct follow_arguments, copy)},
			{"name", "NAME",
                         "what `status` calls this follower (its host and directory)", option_text,
                         offsetof(struct follow_arguments, name)},
			JSON_OPTION,
			{0}},
	.arguments_size = sizeof(struct follow_arguments),
	.run = run,
};

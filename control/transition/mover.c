#include "control/transition/mover.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	SNAPSHOT_DESCRIPTOR = 3,
	CANNOT_RUN = 127, // as a shell has it
};

int mover_make_file(const void *bytes, size_t size, struct error *error)
{
	const int file = memfd_create("ringside", MFD_CLOEXEC);
	size_t done = 0;

	for (ssize_t count = 1; file >= 0 && done < size && count > 0;
	     done += count > 0 ? count : 0)
		count = pwrite(file, (const char *)bytes + done, size - done, (off_t)done);
	if (file >= 0 && done == size)
		return file;
	fail(error, "cannot make a file in memory: %m");
	if (file >= 0)
		close(file);
	return -1;
}

// In a group of its own, so that a script's children are killed with it.
_Noreturn static void become_mover(char *const *command, pid_t parent, int task, int output,
                                   int snapshot)
{
	if (!setpgid(0, 0) && !prctl(PR_SET_PDEATHSIG, SIGKILL) && getppid() == parent &&
	    dup2(task, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0 &&
	    dup2(snapshot, SNAPSHOT_DESCRIPTOR) >= 0 && !fcntl(SNAPSHOT_DESCRIPTOR, F_SETFD, 0))
		execvp(command[0], command);
	_exit(CANNOT_RUN);
}

static bool spawn(struct mover *mover, char *const *command, int task, int snapshot,
                  struct error *error)
{
	const pid_t parent = getpid();
	int ends[2];

	if (pipe2(ends, O_CLOEXEC))
		return fail(error, "cannot start the mover: %m");
	const pid_t pid = fork();

	if (!pid)
		become_mover(command, parent, task, ends[1], snapshot);
	const bool ok = pid > 0 || fail(error, "cannot start the mover: %m");

	close(ends[1]);
	if (!ok) {
		close(ends[0]);
		return false;
	}
	setpgid(pid, pid); // whichever of the two comes first
	fcntl(ends[0], F_SETFL, O_NONBLOCK);
	mover->pid = pid;
	mover->output = ends[0];
	return true;
}

bool mover_start(struct mover *mover, char *const *command, const json_t *task, int snapshot_file,
                 struct error *error)
{
	char *text = json_dumps(task, JSON_COMPACT);

	*mover = (struct mover){.said = json_object(), .heard_ns = clock_now_ns()};
	if (!text)
		return fail_memory(error);
	const int file = mover_make_file(text, strlen(text), error);

	free(text);
	if (file < 0)
		return false;
	const bool ok = spawn(mover, command, file, snapshot_file, error);

	close(file);
	return ok;
}

static bool take_lines(struct mover *mover, struct error *error)
{
	for (const char *end; (end = memchr(mover->line, '\n', mover->line_size));) {
		const size_t size = end + 1 - mover->line;

		if (json_object_update_new(mover->said, json_loadb(mover->line, size, 0, NULL)))
			return fail_as(error, ERROR_USAGE,
			               "the mover printed \"%.*s\", which is not a JSON object",
			               (int)min_u64(size - 1, 60), mover->line);
		mover->line_size -= size;
		memmove(mover->line, end + 1, mover->line_size);
		mover->heard_ns = clock_now_ns();
	}
	return mover->line_size < sizeof(mover->line) ||
	       fail_as(error, ERROR_USAGE, "the mover printed a line of more than %d bytes",
	               MAX_MOVER_LINE);
}

// The leader is reaped last, so the group's id cannot yet be another's.
static int reap(struct mover *mover)
{
	int status = 0;

	kill(-mover->pid, SIGKILL);
	while (waitpid(mover->pid, &status, 0) < 0 && errno == EINTR)
		continue;
	close(mover->output);
	mover->pid = 0;
	return status;
}

bool mover_collect(struct mover *mover, struct error *error)
{
	siginfo_t ended = {0};
	ssize_t count;

	// Asked first, so that all it said before it ended is read below.
	waitid(P_PID, mover->pid, &ended, WEXITED | WNOHANG | WNOWAIT);
	while ((count = read(mover->output, mover->line + mover->line_size,
	                     sizeof(mover->line) - mover->line_size)) > 0) {
		mover->line_size += count;
		if (!take_lines(mover, error))
			return false;
	}
	if (!ended.si_pid) {
		if (!count) // its output closes a moment before it ends
			usleep(500);
		return true;
	}
	const int status = reap(mover);
	const char *reason = json_string_value(json_object_get(mover->said, "error"));

	if (WIFSIGNALED(status))
		return fail(error, "the mover was killed by signal %d", WTERMSIG(status));
	const int code = WEXITSTATUS(status);
	const enum error_kind kind =
		code == ERROR_USAGE || code == CANNOT_RUN ? ERROR_USAGE : ERROR_FAILED;

	if (reason)
		return fail_as(error, kind, "%s", reason);
	if (code == CANNOT_RUN)
		return fail_as(error, kind, "the mover cannot be run; check its path");
	return !code || fail_as(error, kind, "the mover ended with status %d", code);
}

void mover_close(struct mover *mover)
{
	if (mover->pid)
		reap(mover);
	json_decref(mover->said);
	mover->said = NULL;
}

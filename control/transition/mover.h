// One run of a mover program, as docs/movers.md specifies it.
#pragma once

#include <jansson.h>
#include <sys/types.h>

#include "snapshot/snapshot.h"

#define MOVER_SNAPSHOT_PATH "/dev/fd/3"

enum {
	MOVER_CONTRACT = 1,
	MAX_MOVER_LINE = 4096,
};

struct mover {
	pid_t pid;    // 0 unless it runs
	int output;   // readable when it has said something or ended
	json_t *said; // the latest value of each field that it has reported
	uint64_t heard_ns;
	size_t line_size;
	char line[MAX_MOVER_LINE];
};

// A file in memory, or -1.
int mover_make_file(const void *bytes, size_t size, struct error *error);

// The program does not outlive this thread. ERROR_USAGE if it cannot be run.
bool mover_start(struct mover *mover, char *const *command, const json_t *task, int snapshot_file,
                 struct error *error);

// Takes in what it has said, without waiting, and notices if it has ended. False if it failed:
// ERROR_USAGE means that trying again is pointless.
bool mover_collect(struct mover *mover, struct error *error);

// Kills it if it runs. Commands that it has already sent may still arrive; fencing stops those.
void mover_close(struct mover *mover);

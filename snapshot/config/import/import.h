// From another program's description of its ring to a snapshot that places every key as it does.
#pragma once

#include <stdio.h>

#include "snapshot/snapshot.h"

struct import_request {
	enum strategy strategy;  // an imported one
	const char *path;        // "-" is standard input
	const char *name;        // of the ring; by default the pool's, or else the strategy's
	const char *pool;        // twemproxy's pool or nginx's upstream, if the file has several
	const char *replication; // cassandra: "simple:3" or "dc1:3,dc2:2"
	uint32_t number;
	bool unsigned_char; // twemproxy runs where `char` is unsigned
	FILE *notes;        // gets a line for all that is left out, or that the user should know
};

// On failure the snapshot is left zeroed.
bool import_compile(struct snapshot *snapshot, const struct import_request *request,
                    struct error *error);

// The UDP client. remote.c chooses among servers, remote_rows.c asks one of them for rows, and
// remote_nodes.c keeps the node table.
#pragma once

#include "client/boundary.h"
#include "client/channel.h"
#include "engine/roster.h"

struct remote_nodes {
	uint64_t digest;
	struct hasher hasher;
	bool keys_only; // the ring is changing its hash
	struct roster roster;
	uint8_t *records;
};

struct ringside_remote {
	struct ringside_remote_options options;
	struct channel *channels;
	size_t current; // the server that last answered

	bool has_ring; // and so its name, number, lineage and newest epoch
	char ring_name[MAX_NAME_BYTES + 1];
	uint16_t ring_number;
	uint64_t lineage, epoch;
	struct remote_nodes nodes;
	size_t room; // for a row, as the last reply gave it

	struct ringside_answer answer;
	struct exchange exchanges[MAX_IN_FLIGHT];
	uint64_t hashes[RINGSIDE_MAX_BATCH];
	uint8_t rows[RINGSIDE_MAX_BATCH * MAX_ROW_SIZE];
};

// Exchanges the first `count` with the current server, and holds the replies to the lineage and the
// newest epoch seen. Statuses that come with a ring's header are left to the caller.
bool remote_exchange(struct ringside_remote *remote, size_t count, struct error *error);

// Of these two, ERROR_CONFLICT means that the ring changed meanwhile and that trying again will do.
// The first fills the answer from one snapshot of the current server.
bool remote_fetch_rows(struct ringside_remote *remote, const struct key *keys, size_t count,
                       struct error *error);
bool remote_fetch_nodes(struct ringside_remote *remote, struct error *error);
void remote_nodes_free(struct remote_nodes *nodes);

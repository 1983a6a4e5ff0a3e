// A node's fence is a key that holds a ring's lineage and the highest token that it has been shown.
#include <inttypes.h>
#include <stdlib.h>

#include "programs/mover-redis/mover.h"

#define INSTANCE_FIELD "\nrun_id:"

void fence_queue_check(struct server *server)
{
	redisAppendCommand(server->context, "GET " FENCE_KEY);
}

static bool lost_data(const struct server *server, struct error *error)
{
	return fail_as(error, ERROR_REFUSED,
	               "%s has lost the key " FENCE_KEY ", so it has lost data; see \"A node has "
	               "lost its data\" in docs/runbook.md",
	               server->id);
}

bool fence_check(const struct mover *mover, struct server *server, struct error *error)
{
	const redisReply *held = server_reply(server, REDIS_REPLY_STRING, error);

	if (!held)
		return false;
	if (!held->str)
		return lost_data(server, error);
	return !strcmp(held->str, mover->fence) ||
	       fail_as(error, ERROR_REFUSED,
	               "fenced off: %s holds \"%.40s\", and this pass is \"%s\"", server->id,
	               held->str, mover->fence);
}

bool fence_watch(const struct mover *mover, struct server *server, const struct key *keys,
                 size_t count, struct error *error)
{
	server_queue_keys(server, "WATCH", FENCE_KEY, keys, count);
	fence_queue_check(server);
	return server_skip(server, 1, error) && fence_check(mover, server, error);
}

static bool check_raisable(const struct mover *mover, const struct server *server, const char *held,
                           struct error *error)
{
	const size_t length = strlen(mover->lineage);

	if (strncmp(held, mover->lineage, length) != 0 || held[length] != ' ')
		return fail_as(
			error, ERROR_REFUSED,
			"%s holds the keys of another ring, which a mover would delete; give it "
			"a database of its own, or empty it",
			server->id);
	return strtoull(held + length, NULL, 10) < mover->token ||
	       fail_as(error, ERROR_USAGE,
	               "fenced off: %s has seen a later pass. Either another coordinator has taken "
	               "over, or the store has gone back and needs `ringside recover`",
	               server->id);
}

static bool try_raise(const struct mover *mover, struct server *server, bool is_expected,
                      bool *is_raised, struct error *error)
{
	redisAppendCommand(server->context, "WATCH " FENCE_KEY);
	fence_queue_check(server);
	const redisReply *held = server_skip(server, 1, error)
	                                 ? server_reply(server, REDIS_REPLY_STRING, error)
	                                 : NULL;

	if (!held)
		return false;
	if (!held->str && is_expected)
		return lost_data(server, error);
	*is_raised = held->str && !strcmp(held->str, mover->fence);
	if (*is_raised)
		return true;
	if (held->str && !check_raisable(mover, server, held->str, error))
		return false;
	redisAppendCommand(server->context, "MULTI");
	redisAppendCommand(server->context, "SET " FENCE_KEY " %s", mover->fence);
	return server_commit(server, 1, is_raised, error);
}

bool fence_raise(struct mover *mover, bool is_expected, struct error *error)
{
	struct server *server = &mover->servers[mover->node];

	for (bool is_raised = false; !is_raised;)
		if (!try_raise(mover, server, is_expected, &is_raised, error))
			return false;
	redisAppendCommand(server->context, "INFO server");
	const redisReply *info = server_reply(server, REDIS_REPLY_STRING, error);
	const char *id = info && info->str ? strstr(info->str, INSTANCE_FIELD) : NULL;

	if (!id)
		return info && fail_as(error, ERROR_USAGE, "%s reports no run_id", server->id);
	id += strlen(INSTANCE_FIELD);
	report_line(json_pack("{ss%}", "instance", id, strcspn(id, "\r\n")));
	return true;
}

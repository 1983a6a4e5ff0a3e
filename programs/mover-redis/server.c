#include "programs/mover-redis/server.h"

#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>

#include "client/endpoint.h"
#include "engine/host.h"
#include "programs/mover-redis/mover.h"

enum { DEFAULT_PORT = 6379 };

static bool blame(const struct server *server, struct error *error)
{
	return fail_within(error, "%s at %s", server->id, server->address);
}

static bool open_socket(struct server *server, const struct access *access, struct error *error)
{
	const struct timeval timeout = {access->timeout_ms / 1000,
	                                access->timeout_ms % 1000 * 1000L};
	char host[NI_MAXHOST], port[NI_MAXSERV];
	struct endpoint endpoint;
	struct host named;

	if (*server->address == '/') {
		server->context = redisConnectUnixWithTimeout(server->address, timeout);
	} else if (endpoint_resolve(&endpoint, server->address, DEFAULT_PORT, error)) {
		if (getnameinfo((struct sockaddr *)&endpoint.address, endpoint.size, host,
		                sizeof(host), port, sizeof(port), NI_NUMERICHOST | NI_NUMERICSERV))
			return fail(error, "not an address of the Internet");
		server->context =
			redisConnectWithTimeout(host, (int)strtol(port, NULL, 10), timeout);
	} else {
		return false;
	}
	if (!server->context)
		return fail_memory(error);
	if (server->context->err || redisSetTimeout(server->context, timeout) != REDIS_OK)
		return fail(error, "%s", server->context->errstr);
	host_parse(&named, server->address, DEFAULT_PORT);
	return !access->tls || tls_start(server->context, named.name, access, error);
}

bool server_connect(struct server *server, const struct access *access, struct error *error)
{
	if (!open_socket(server, access, error))
		return blame(server, error);
	if (access->user)
		redisAppendCommand(server->context, "AUTH %s %s", access->user, access->password);
	else if (access->password)
		redisAppendCommand(server->context, "AUTH %s", access->password);
	if (access->database)
		redisAppendCommand(server->context, "SELECT %u", access->database);
	return server_skip(server, !!access->password + !!access->database, error);
}

void server_close(struct server *server)
{
	freeReplyObject(server->reply);
	redisFree(server->context);
}

void server_queue_keys(struct server *server, const char *command, const char *first,
                       const struct key *keys, size_t count)
{
	const char *words[MAX_BATCH + 2] = {command, first};
	size_t sizes[MAX_BATCH + 2] = {strlen(command), first ? strlen(first) : 0};
	int used = first ? 2 : 1;

	for (size_t i = 0; i < count; i++, used++) {
		words[used] = keys[i].bytes;
		sizes[used] = keys[i].size;
	}
	redisAppendCommandArgv(server->context, used, words, sizes);
}

void server_flush(struct server *server)
{
	for (int done = 0; !done && redisBufferWrite(server->context, &done) == REDIS_OK;)
		continue;
}

static bool check_reply(const redisReply *reply, int type, struct error *error)
{
	static const char *const lasting[] = {"NOAUTH", "WRONGPASS", "NOPERM", "ERR AUTH",
	                                      "ERR DB index"};
	enum error_kind kind = ERROR_FAILED;

	if (reply->type != REDIS_REPLY_ERROR)
		return type == ANY_REPLY || reply->type == type || reply->type == REDIS_REPLY_NIL ||
		       fail(error, "a reply of an unexpected type");
	for (size_t i = 0; i < COUNT_OF(lasting); i++)
		if (!strncmp(reply->str, lasting[i], strlen(lasting[i])))
			kind = ERROR_USAGE;
	return fail_as(error, kind, "%s", reply->str);
}

redisReply *server_reply(struct server *server, int type, struct error *error)
{
	void *reply = NULL;

	freeReplyObject(server_keep_reply(server));
	if (server->context->err || redisGetReply(server->context, &reply) != REDIS_OK || !reply) {
		fail(error, "%s", server->context->errstr);
	} else {
		server->reply = reply;
		if (check_reply(reply, type, error))
			return reply;
	}
	blame(server, error);
	return NULL;
}

redisReply *server_keep_reply(struct server *server)
{
	redisReply *reply = server->reply;

	server->reply = NULL;
	return reply;
}

bool server_skip(struct server *server, size_t count, struct error *error)
{
	while (count--)
		if (!server_reply(server, ANY_REPLY, error))
			return false;
	return true;
}

bool server_commit(struct server *server, size_t command_count, bool *committed,
                   struct error *error)
{
	redisAppendCommand(server->context, "EXEC");
	const redisReply *results = server_skip(server, 1 + command_count, error)
	                                    ? server_reply(server, REDIS_REPLY_ARRAY, error)
	                                    : NULL;

	if (!results)
		return false;
	*committed = results->type == REDIS_REPLY_ARRAY;
	for (size_t i = 0; i < results->elements; i++)
		if (!check_reply(results->element[i], ANY_REPLY, error))
			return blame(server, error);
	return true;
}

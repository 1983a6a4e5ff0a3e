// A connection to one Redis or Valkey server. Commands are queued, and replies taken in order.
#pragma once

#include <hiredis.h>

#include "engine/error.h"
#include "engine/hash.h"

struct access {
	const char *user, *password_file;
	char *password;
	uint32_t database;
	uint32_t timeout_ms;
	bool tls;
	const char *ca_file, *certificate_file, *key_file;
};

struct server {
	const char *id, *address;
	redisContext *context; // NULL until it is connected
	redisReply *reply;     // the latest
};

enum { ANY_REPLY = -1 };

bool server_connect(struct server *server, const struct access *access, struct error *error);
void server_close(struct server *server);

// Queues the command, then `first` unless it is NULL, then the keys.
void server_queue_keys(struct server *server, const char *command, const char *first,
                       const struct key *keys, size_t count);

// Sends what is queued, so that two servers can work at once. A failure shows in the next reply.
void server_flush(struct server *server);

// The next reply, which lasts until the one after. NULL if it is an error, or neither of this type
// nor nil.
redisReply *server_reply(struct server *server, int type, struct error *error);

// Hands the latest reply over, for freeReplyObject().
redisReply *server_keep_reply(struct server *server);

// Takes replies that only have to be no error.
bool server_skip(struct server *server, size_t count, struct error *error);

// Takes the replies from MULTI to EXEC. Sets *committed unless a watched key had been touched.
bool server_commit(struct server *server, size_t command_count, bool *committed,
                   struct error *error);

// Both are ERROR_USAGE if hiredis has no TLS.
bool tls_check(struct error *error);
bool tls_start(redisContext *context, const char *host, const struct access *access,
               struct error *error);

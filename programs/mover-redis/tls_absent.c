#include "programs/mover-redis/server.h"

bool tls_check(struct error *error)
{
	return fail_as(
		error, ERROR_USAGE,
		"this mover was built on a hiredis without TLS; build it with hiredis_ssl 1.0 "
		"or later");
}

bool tls_start(redisContext *context, const char *host, const struct access *access,
               struct error *error)
{
	(void)context, (void)host, (void)access;
	return tls_check(error);
}

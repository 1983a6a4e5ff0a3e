// hiredis alone checks a certificate's issuer but not its name, so the session is set up here.
#include "programs/mover-redis/server.h"

#ifdef HAVE_HIREDIS_SSL

#include <hiredis_ssl.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

bool tls_check(struct error *error)
{
	return OPENSSL_init_ssl(0, NULL) || fail(error, "cannot start OpenSSL");
}

static bool load_files(SSL_CTX *settings, const struct access *access, struct error *error)
{
	if (!(access->ca_file ? SSL_CTX_load_verify_locations(settings, access->ca_file, NULL)
	                      : SSL_CTX_set_default_verify_paths(settings)))
		return fail_as(error, ERROR_USAGE, "cannot load the certificates of --ca-file");
	return !access->certificate_file ||
	       (SSL_CTX_use_certificate_chain_file(settings, access->certificate_file) &&
	        SSL_CTX_use_PrivateKey_file(settings, access->key_file, SSL_FILETYPE_PEM)) ||
	       fail_as(error, ERROR_USAGE, "cannot load --certificate-file and --key-file");
}

static bool shake_hands(redisContext *context, SSL *session, const char *host, struct error *error)
{
	if (!session)
		return fail_memory(error);
	SSL_set_verify(session, SSL_VERIFY_PEER, NULL);
	if ((X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), host) ||
	     (SSL_set1_host(session, host) && SSL_set_tlsext_host_name(session, host))) &&
	    redisInitiateSSL(context, session) == REDIS_OK)
		return true; // the context owns the session now
	SSL_free(session);
	return fail(error, "TLS: %s", context->errstr);
}

bool tls_start(redisContext *context, const char *host, const struct access *access,
               struct error *error)
{
	SSL_CTX *settings = SSL_CTX_new(TLS_client_method());
	const bool ok = (settings || fail_memory(error)) && load_files(settings, access, error) &&
	                shake_hands(context, SSL_new(settings), host, error);

	SSL_CTX_free(settings);
	return ok;
}

#else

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

#endif

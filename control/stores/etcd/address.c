#include "control/stores/etcd/address.h"

#include <stdio.h>
#include <unistd.h>

#include "snapshot/config/options.h"

#define HOST_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_"

enum {
	DEFAULT_PORT = 2379,
	DEFAULT_TIMEOUT_MS = 2000,
};

static bool option_file(void *field, const char *text, struct error *error)
{
	return (!access(text, R_OK) || fail(error, "cannot read the file: %m")) &&
	       option_text(field, text, error);
}

static const struct option_spec options[] = {
	{.name = "ca", .set = option_file, .offset = offsetof(struct etcd_address, ca)},
	{.name = "cert", .set = option_file, .offset = offsetof(struct etcd_address, cert)},
	{.name = "key", .set = option_file, .offset = offsetof(struct etcd_address, key)},
	{.name = "user", .set = option_text, .offset = offsetof(struct etcd_address, user)},
	{.name = "password-file",
         .set = option_file,
         .offset = offsetof(struct etcd_address, password_file)},
	{.name = "timeout",
         .set = option_duration,
         .offset = offsetof(struct etcd_address, timeout_ms)},
	{0},
};

static bool parse_options(struct etcd_address *address, char *rest, struct error *error)
{
	for (char *value; (value = strsep(&rest, "&"));) {
		const char *name = strsep(&value, "=");
		const struct option_spec *option = options;

		while (option->name && strcmp(option->name, name) != 0)
			option++;
		if (!option->name || !value)
			return fail(error,
			            "its options are ca=FILE, cert=FILE, key=FILE, user=NAME, "
			            "password-file=FILE and timeout=TIME");
		if (!option->set((char *)address + option->offset, value, error))
			return fail_within(error, "%s", option->name);
	}
	if (!address->has_tls && (address->ca || address->cert || address->key))
		return fail(error, "ca, cert and key are for TLS, which is etcds://");
	if (!address->user != !address->password_file)
		return fail(error, "user and password-file go together");
	if (address->key && !address->cert)
		return fail(error, "key needs cert");
	return address->timeout_ms || fail(error, "timeout must be above zero");
}

static bool add_endpoint(struct etcd_address *address, const char *text, struct error *error)
{
	struct host host;

	if (!host_parse(&host, text, DEFAULT_PORT) ||
	    host.name[strspn(host.name, *text == '[' ? HOST_BYTES ":" : HOST_BYTES)])
		return fail(error, "member %u is not HOST, HOST:PORT or [IPV6]:PORT",
		            address->endpoint_count + 1);
	if (address->endpoint_count == MAX_ENDPOINTS)
		return fail(error, "more members than the limit of %d", MAX_ENDPOINTS);
	host_text(address->endpoints[address->endpoint_count++], &host);
	return true;
}

static bool set_prefix(struct etcd_address *address, const char *path, struct error *error)
{
	size_t size = path ? strlen(path) : 0;

	while (size && path[size - 1] == '/')
		size--;
	if (!size)
		return fail(error, "it needs a prefix, as in etcd://host/ringside");
	if (size > MAX_PREFIX_BYTES)
		return fail(error, "its prefix is longer than the limit of %d bytes",
		            MAX_PREFIX_BYTES);
	snprintf(address->prefix, sizeof(address->prefix), "/%.*s/", (int)size, path);
	return !strstr(address->prefix, "//") ||
	       fail(error, "its prefix has two slashes in a row; give the scheme only once");
}

static bool parse(struct etcd_address *address, const char *location, struct error *error)
{
	if (!address->has_tls && strncmp(location, "etcd://", 7) != 0)
		return fail(error, "it is neither a directory, etcd:// nor etcds://");
	if (strlen(location) >= MAX_LOCATION_BYTES)
		return fail(error, "longer than the limit of %d bytes", MAX_LOCATION_BYTES - 1);
	const int size = (int)strcspn(location, "?");

	if (memchr(location, '@', size))
		return fail(error, "a password does not belong in it; "
		                   "add ?user=NAME&password-file=FILE");
	snprintf(address->location, sizeof(address->location), "%.*s", size, location);
	snprintf(address->words, sizeof(address->words), "%s", strstr(location, "://") + 3);
	char *query = address->words, *path = strsep(&query, "?"), *hosts = strsep(&path, "/");

	if (!set_prefix(address, path, error))
		return false;
	for (const char *host; (host = strsep(&hosts, ","));)
		if (!add_endpoint(address, host, error))
			return false;
	return parse_options(address, query, error);
}

bool etcd_address_parse(struct etcd_address *address, const char *location, struct error *error)
{
	*address = (struct etcd_address){
		.has_tls = !strncmp(location, "etcds://", 8),
		.timeout_ms = DEFAULT_TIMEOUT_MS,
	};
	if (parse(address, location, error))
		return true;
	error->kind = ERROR_USAGE;
	return fail_within(error, "the store's address");
}

#include <jansson.h>
#include <stdarg.h>
#include <stdlib.h>

#include "snapshot/config/document.h"
#include "snapshot/config/import/importer.h"
#include "snapshot/config/text.h"
#include "snapshot/file.h"
#include "snapshot/placement/placement.h"

static const struct {
	importer_fn *read;
	struct hasher hasher;
} kinds[STRATEGY_COUNT] = {
	[STRATEGY_LIBMEMCACHED] = {import_libmemcached, {.function = HASH_MD5}},
	[STRATEGY_TWEMPROXY] = {import_twemproxy, {.function = HASH_FNV1A_64}},
	[STRATEGY_NGINX] = {import_nginx, {.function = HASH_NGINX_CRC32}},
	[STRATEGY_CASSANDRA] = {import_cassandra, {.function = HASH_CASSANDRA_MURMUR3}},
	[STRATEGY_REDIS] = {import_redis, {.function = HASH_REDIS_CRC16, .tag = {'{', '}'}}},
};

static bool blame(const struct importer *importer, struct error *error)
{
	if (importer->line)
		return fail_within(error, "%s:%u", importer->request->path, importer->line);
	return fail_within(error, "%s", importer->request->path);
}

void importer_note(const struct importer *importer, const char *format, ...)
{
	struct error note;
	char text[sizeof(note.text)];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	error_format(&note, ERROR_FAILED, "warning: %s", text);
	blame(importer, &note);
	fprintf(importer->request->notes, "ringside: %s\n", note.text);
}

char *importer_next_line(struct importer *importer)
{
	while (*importer->rest) {
		char *line = importer->rest + strspn(importer->rest, BLANKS);
		char *end = line + strcspn(line, "\r\n");

		importer->rest = end + (!strncmp(end, "\r\n", 2) ? 2 : !!*end);
		importer->line++;
		while (end > line && strchr(BLANKS, end[-1]))
			end--;
		*end = 0;
		if (*line && *line != '#')
			return line;
	}
	return NULL;
}

static bool check_utf8(const char *text, struct error *error)
{
	json_t *string = json_string(text ? text : "");
	const bool ok = string;

	json_decref(string);
	return ok || fail(error, "a name is not valid; save the file as UTF-8 text");
}

bool importer_add_node(struct importer *importer, struct node node)
{
	node.line = node.line ? node.line : importer->line;
	return check_utf8(node.id, importer->error) && check_utf8(node.zone, importer->error) &&
	       check_utf8(node.traits[TRAIT_DATACENTER], importer->error) &&
	       cluster_add_node(&importer->cluster, &node, importer->error);
}

bool importer_check_host(struct importer *importer, const char *host)
{
	const char *allowed =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ" DIGITS ".-_:[]%";

	// A bare number is a port or weight that has come loose, and dashes are a heading's rule.
	if (host[strspn(host, allowed)] || !host[strspn(host, DIGITS "-")])
		return fail(importer->error, "\"%.60s\" is not a host name or address", host);
	return true;
}

char *address_text(char address[ADDRESS_TEXT_SIZE], const char *host, const char *port)
{
	snprintf(address, ADDRESS_TEXT_SIZE,
	         strchr(host, ':') && *host != '[' ? "[%s]:%s" : "%s:%s", host, port);
	return address;
}

bool importer_number(struct importer *importer, const char *what, const char *text, uint32_t min,
                     uint32_t max, uint32_t *value)
{
	struct error cause;
	uint64_t number;

	if (text[strspn(text, "-" DIGITS)])
		return fail(importer->error, "%s \"%.40s\" is not a whole number", what, text);
	if (!text_to_integer(text, min, max, &number, &cause))
		return fail(importer->error, "%s %s", what, cause.text);
	*value = (uint32_t)number;
	return true;
}

static bool set_name(struct importer *importer, const char *name)
{
	return (check_utf8(name, importer->error) &&
	        cluster_set_name(&importer->cluster, name, importer->error)) ||
	       fail_within(importer->error, "give another --name");
}

bool importer_offer_pool(struct importer *importer, const char *name, bool *is_chosen)
{
	const struct import_request *request = importer->request;
	const size_t used = strlen(importer->pools);

	snprintf(importer->pools + used, sizeof(importer->pools) - used, "%s%s", used ? ", " : "",
	         name);
	*is_chosen = request->pool ? !strcmp(name, request->pool) : !importer->pool_count;
	importer->pool_count++;
	if (*is_chosen && importer->pools_chosen++)
		return fail(importer->error, "\"%.60s\" is defined twice", name);
	return !*is_chosen || request->name || set_name(importer, name);
}

bool importer_check_pool(struct importer *importer, const char *kind)
{
	const char *wanted = importer->request->pool;

	importer->line = 0;
	if (!importer->pool_count)
		return fail(importer->error, "no %s was found", kind);
	if (!importer->pools_chosen)
		return fail(importer->error, "no %s is called \"%.60s\"; there is: %s", kind,
		            wanted, importer->pools);
	if (!wanted && importer->pool_count > 1)
		return fail(importer->error, "choose one %s with --pool: %s", kind,
		            importer->pools);
	return true;
}

static bool read_text(struct importer *importer)
{
	const char *path = importer->request->path;
	struct bytes file;

	if (!file_read_input(path, MAX_DOCUMENT_BYTES, &file, importer->error))
		return false;
	importer->text = importer->rest = (char *)file.data;
	if (strlen(importer->text) != file.size)
		return fail(importer->error, "%s holds a zero byte; save the file as UTF-8 text",
		            path);
	importer->rest += byte_order_mark_size(file.data, file.size);
	return true;
}

static bool read_file(struct importer *importer)
{
	const enum strategy strategy = importer->request->strategy;

	if (strategy == STRATEGY_TWEMPROXY)
		return import_twemproxy(importer);
	return read_text(importer) &&
	       (kinds[strategy].read(importer) || blame(importer, importer->error));
}

static bool compile(struct importer *importer, struct snapshot *snapshot)
{
	importer->line = 0;
	if (!importer->cluster.node_count)
		return fail(importer->error, "it lists no servers");
	return cluster_finish(&importer->cluster, &importer->line, importer->error) &&
	       placement_compile(snapshot, &importer->cluster, NULL, importer->error) &&
	       importer_report(importer, snapshot);
}

bool import_compile(struct snapshot *snapshot, const struct import_request *request,
                    struct error *error)
{
	struct importer importer = {.request = request, .error = error};
	struct cluster *cluster = &importer.cluster;

	*snapshot = (struct snapshot){0};
	cluster_init(cluster);
	cluster->number = request->number;
	cluster->strategy = request->strategy;
	cluster->hasher = kinds[request->strategy].hasher;
	cluster->changes = CHANGES_IMMEDIATE;
	const bool ok = set_name(&importer, request->name ? request->name
	                                                  : strategy_names[request->strategy]) &&
	                read_file(&importer) &&
	                (compile(&importer, snapshot) || blame(&importer, error));

	if (!ok)
		snapshot_free(snapshot);
	cluster_free(cluster);
	free(importer.text);
	return ok;
}

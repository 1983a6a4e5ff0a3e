// A list of host[:port[:weight]], a line each or joined by commas.
#include "snapshot/config/import/importer.h"

enum { DEFAULT_PORT = 11211 };

static bool read_server(struct importer *importer, char *host)
{
	uint32_t port = 0, weight = 1;

	if (*host == '/')
		return fail(importer->error, "Unix sockets such as \"%.60s\" are not supported",
		            host);
	char *bracket = *host == '[' ? strchr(host, ']') : NULL;
	char *rest = bracket ? bracket : host;

	if (!bracket && (*host == '[' || strstr(host, "::")))
		return fail(importer->error,
		            "\"%.60s\": an IPv6 address needs its brackets, as in [::1]:11211",
		            host);
	strsep(&rest, ":");
	const char *port_text = strsep(&rest, ":");

	if (!importer_check_host(importer, host) ||
	    (port_text && !importer_number(importer, "port", port_text, 0, UINT16_MAX, &port)) ||
	    (rest && !importer_number(importer, "weight", rest, 0, MAX_WEIGHT, &weight)))
		return false;
	if (!port_text)
		importer_note(importer, "\"%.60s\" has no port; taking it for a server on %d", host,
		              DEFAULT_PORT);
	char id[ADDRESS_TEXT_SIZE];

	// To libmemcached, port 0 is the default and weight 0 is 1.
	snprintf(id, sizeof(id), "%s:%u", host, port ? port : DEFAULT_PORT);
	return importer_add_node(
		importer, (struct node){.id = id, .address = id, .weight = weight ? weight : 1});
}

bool import_libmemcached(struct importer *importer)
{
	for (char *line; (line = importer_next_line(importer));) {
		*strchrnul(line, '#') = 0;
		for (char *item, *place; (item = strsep(&line, ","));) {
			char *server = strtok_r(item, BLANKS, &place);
			const char *extra = server ? strtok_r(NULL, BLANKS, &place) : NULL;

			if (extra)
				return fail(importer->error,
				            "\"%.60s %.40s\" is not host:port or host:port:weight",
				            server, extra);
			if (server && !read_server(importer, server))
				return false;
		}
	}
	return true;
}

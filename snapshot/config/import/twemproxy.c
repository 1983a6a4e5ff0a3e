// One pool of a nutcracker.yml.
#include <stdlib.h>
#include <strings.h>

#include "snapshot/config/document.h"
#include "snapshot/config/import/importer.h"
#include "snapshot/config/text.h"
#include "snapshot/placement/imported/imported.h"

enum {
	DEFAULT_PORT = 11211,
	// Before 0.5.0 a label, a dash and a number had to fit in 86 bytes.
	MAX_PORTABLE_LABEL = 80,
};

// clang-format off
enum setting { SERVERS, HASH, HASH_TAG, DISTRIBUTION, AUTO_EJECT_HOSTS };
static const char *const settings[] = {
	"servers", "hash", "hash_tag", "distribution", "auto_eject_hosts",
	// These place nothing.
	"listen", "timeout", "backlog", "client_connections", "redis", "redis_auth", "redis_db",
	"tcpkeepalive", "reuseport", "preconnect", "server_connections", "server_retry_timeout",
	"server_failure_limit", NULL,
};

static const char *const hash_names[] = {
	"fnv1a_64", "md5", "murmur", "crc32a", "crc32", "crc16", NULL,
};
static const uint8_t hash_functions[] = {
	HASH_FNV1A_64, HASH_TWEMPROXY_MD5, HASH_MURMUR, HASH_CRC32, HASH_TWEMPROXY_CRC32,
	HASH_TWEMPROXY_CRC16,
};
// clang-format on

struct pool {
	struct importer *importer;
	uint64_t seen;
};

// Cuts off what follows the last colon, and returns it; or NULL.
static char *cut_field(char *text)
{
	char *colon = strrchr(text, ':');

	if (!colon)
		return NULL;
	*colon = 0;
	return colon + 1;
}

// The node gets the label only if its id would give another.
static bool add_labelled(struct importer *importer, struct node node, const char *label)
{
	const struct key implied = ketama_label(&importer->cluster, &node);

	if (implied.size != strlen(label) || memcmp(implied.bytes, label, implied.size) != 0)
		node.traits[TRAIT_LABEL] = (char *)label;
	if (!importer_add_node(importer, node))
		return false;
	if (strlen(label) > MAX_PORTABLE_LABEL)
		importer_note(importer,
		              "a name of over %d bytes is placed as twemproxy 0.5.0 does; earlier "
		              "versions may cut it short",
		              MAX_PORTABLE_LABEL);
	return true;
}

static bool add_server(struct importer *importer, char *text, const char *as_written)
{
	char *place, *host = strtok_r(text, BLANKS, &place);
	char *name = host ? strtok_r(NULL, BLANKS, &place) : NULL;
	const bool is_socket = host && *host == '/';
	const char *weight_text = host ? cut_field(host) : NULL;
	const char *port_text = is_socket ? "" : weight_text ? cut_field(host) : NULL;
	char id[ADDRESS_TEXT_SIZE], address[ADDRESS_TEXT_SIZE];
	uint32_t weight, port = 0;

	if (!weight_text || !port_text || (name && strtok_r(NULL, BLANKS, &place)))
		return fail(importer->error,
		            "server \"%.80s\" is not host:port:weight, and perhaps a name",
		            as_written);
	if (!importer_number(importer, "weight", weight_text, 1, MAX_WEIGHT, &weight) ||
	    (!is_socket && (!importer_check_host(importer, host) ||
	                    !importer_number(importer, "port", port_text, 1, UINT16_MAX, &port))))
		return false;
	snprintf(id, sizeof(id), "%s:%s", host, port_text);
	const struct node node = {
		.id = name        ? name
	              : is_socket ? host
	                          : id,
		.address = is_socket ? host : address_text(address, host, port_text),
		.weight = weight,
	};

	return add_labelled(importer, node, name ? name : port == DEFAULT_PORT ? host : id);
}

static bool read_server(struct document *document, void *context)
{
	struct importer *importer = context;
	const char *text;

	if (!document_scalar(document, "a server", &text))
		return false;
	char *copy = strdup(text);

	importer->line = document_position(document).line;
	const bool ok = copy ? add_server(importer, copy, text) : fail_memory(importer->error);

	free(copy);
	return ok || document_blame(document, document_position(document));
}

static bool set(struct importer *importer, enum setting setting, const char *text)
{
	struct hasher *hasher = &importer->cluster.hasher;
	unsigned index;

	if (setting == HASH) {
		if (!text_to_choice(text, hash_names, &index, importer->error))
			return fail_within(importer->error, "this hash is not supported");
		hasher->function = hash_functions[index];
	} else if (setting == HASH_TAG) {
		return hasher_set_tag(hasher, text, importer->error) ||
		       fail_within(importer->error, "hash_tag");
	} else if (setting == DISTRIBUTION && strcasecmp(text, "ketama") != 0) {
		return fail(importer->error,
		            "distribution \"%.40s\" is not supported: only ketama is a ring", text);
	} else if (setting == AUTO_EJECT_HOSTS && !strcasecmp(text, "true")) {
		importer_note(importer, "auto_eject_hosts is not carried over: this is the ring "
		                        "with no server ejected");
	}
	return true;
}

static bool read_setting(struct document *document, const char *key, struct position at,
                         void *context)
{
	struct pool *pool = context;
	const char *text;
	unsigned setting;

	if (!document_match_key(document, key, at, settings, &pool->seen, &setting))
		return false;
	if (setting == SERVERS)
		return document_list(document, key, read_server, pool->importer);
	pool->importer->line = at.line;
	return document_scalar(document, key, &text) &&
	       (set(pool->importer, setting, text) || document_blame(document, at));
}

static bool read_pool(struct document *document, const char *name, struct position at,
                      void *importer)
{
	bool is_chosen;

	if (!importer_offer_pool(importer, name, &is_chosen))
		return document_blame(document, at);
	return is_chosen ? document_mapping(document, "a pool", read_setting,
	                                    &(struct pool){importer, 0})
	                 : document_skip(document);
}

static bool read_pools(struct document *document, void *importer)
{
	return document_mapping(document, "a twemproxy file", read_pool, importer) &&
	       (importer_check_pool(importer, "pool") ||
	        fail_within(document->error, "%s", document->path));
}

bool import_twemproxy(struct importer *importer)
{
	struct hasher *hasher = &importer->cluster.hasher;

	if (!document_read(importer->request->path, read_pools, importer, importer->error))
		return false;
	if (hasher->function == HASH_FNV1A_64 && importer->request->unsigned_char)
		hasher->function = HASH_FNV1A_64_UNSIGNED;
	return true;
}

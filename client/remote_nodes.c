#include <stdlib.h>

#include "client/remote.h"

void remote_nodes_free(struct remote_nodes *nodes)
{
	free((void *)nodes->roster.entries);
	free(nodes->records);
	*nodes = (struct remote_nodes){0};
}

static bool describe(struct ringside_remote *remote, struct wire_description *description,
                     struct error *error)
{
	struct exchange *exchange = remote->exchanges;
	const struct key name = {remote->ring_name, strlen(remote->ring_name)};

	*(struct wire_request *)exchange->bytes = wire_request_header(WIRE_DESCRIBE, 0);
	exchange->size =
		wire_put_keys(exchange->bytes, WIRE_MAX_DATAGRAM, sizeof(*description), &name, 1);
	if (!remote_exchange(remote, 1, error))
		return false;
	if (exchange->reply->status || exchange->size < WIRE_HEADER_SIZE + sizeof(*description))
		return fail(error, "the ring's description is cut short");
	memcpy(description, exchange->reply + 1, sizeof(*description));
	if (!hash_function_name(description->hash_function & ~WIRE_KEYS_ONLY))
		return fail(error, "the ring has an unknown hash; upgrade Ringside");
	if (name.size &&
	    strncmp(description->name, remote->ring_name, sizeof(description->name)) != 0)
		return fail(error, "it described another ring than \"%s\"", remote->ring_name);
	remote->has_ring = true;
	memcpy(remote->ring_name, description->name, MAX_NAME_BYTES);
	remote->ring_number = exchange->reply->ring_number;
	remote->lineage = exchange->reply->lineage;
	remote->epoch = exchange->reply->epoch;
	remote->room = ROW_SIZE(exchange->reply->width);
	return true;
}

// Appends a page to the records, and moves `next_number` past it.
static bool fetch_page(struct ringside_remote *remote, struct remote_nodes *nodes, size_t *size,
                       uint32_t *next_number, struct error *error)
{
	struct exchange *exchange = remote->exchanges;
	struct wire_request *request = (struct wire_request *)exchange->bytes;
	const uint32_t first = *next_number;

	exchange->size = remote->options.max_datagram;
	memset(exchange->bytes, 0, exchange->size);
	*request = wire_request_header(WIRE_NODES, remote->ring_number);
	request->first_node = (uint16_t)first;
	if (!remote_exchange(remote, 1, error))
		return false;
	if (exchange->reply->roster_digest != nodes->digest)
		return fail_as(error, ERROR_CONFLICT, "the node table keeps changing");
	const uint8_t *page = exchange->bytes + WIRE_HEADER_SIZE;
	const size_t page_size = exchange->size - WIRE_HEADER_SIZE;
	struct roster_entry entry;

	for (size_t at = 0; roster_read_record(page + at, page_size - at, &entry);
	     at += entry.record_size)
		*next_number = load_u16(page + at) + 1;
	if (*next_number <= first)
		return fail(error, "a page of the node table is not valid");
	uint8_t *records = realloc(nodes->records, *size + page_size);

	if (!records)
		return fail_memory(error);
	memcpy(records + *size, page, page_size);
	nodes->records = records;
	*size += page_size;
	return true;
}

bool remote_fetch_nodes(struct ringside_remote *remote, struct error *error)
{
	struct wire_description ring;

	if (!describe(remote, &ring, error))
		return false;
	struct remote_nodes *nodes = &remote->nodes;
	struct roster_entry *entries = calloc(ring.node_number_end + 1, sizeof(*entries));
	bool ok = entries || fail_memory(error);
	size_t size = 0;

	remote_nodes_free(nodes);
	*nodes = (struct remote_nodes){
		.digest = remote->exchanges[0].reply->roster_digest,
		.hasher = {ring.seed,
	                   ring.hash_function & ~WIRE_KEYS_ONLY,
	                   {ring.hash_tag[0], ring.hash_tag[1]}},
		.keys_only = ring.hash_function & WIRE_KEYS_ONLY,
		.roster.entries = entries,
	};
	for (uint32_t number = 0; ok && number < ring.node_number_end;)
		ok = fetch_page(remote, nodes, &size, &number, error);
	if (ok &&
	    (!roster_index(&nodes->roster, entries, ring.node_number_end, nodes->records, size) ||
	     nodes->roster.node_count != ring.node_count))
		ok = fail(error, "the node table is not valid");
	if (!ok)
		remote_nodes_free(nodes);
	return ok;
}

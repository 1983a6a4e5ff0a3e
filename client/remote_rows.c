// Keys are hashed here and sent as hashes: eight bytes each, whatever their length. Only while the
// ring changes its hash do the keys themselves cross the network.
#include "client/remote.h"
#include "snapshot/row_check.h"

// A reply comes from outside, and callers index the node table by what its rows hold.
static bool row_is_sound(const struct roster *roster, const uint8_t *row, unsigned width)
{
	for (unsigned place = row_owner_count(row, width); place-- > 0;) {
		const uint16_t number = row_node(row, width, place);

		if (number >= roster->entry_count || !roster->entries[number].id)
			return false;
	}
	return row_is_well_formed(row, width);
}

static bool changed(struct error *error)
{
	return fail_as(error, ERROR_CONFLICT, "the ring keeps changing");
}

static bool take_rows(struct ringside_remote *remote, const struct wire_reply *reply, size_t asked,
                      uint64_t sent_ns, struct error *error)
{
	struct ringside_answer *answer = &remote->answer;
	const uint8_t *rows = (const uint8_t *)(reply + 1);
	const size_t row_size = ROW_SIZE(reply->width), room = remote->room;

	if (reply->roster_digest != remote->nodes.digest || reply->status == WIRE_HASH_MISMATCH) {
		remote_nodes_free(&remote->nodes);
		return changed(error);
	}
	remote->room = row_size;
	if ((answer->epoch && reply->epoch != answer->epoch) ||
	    (reply->count < asked && row_size > room))
		return changed(error);
	if (reply->status)
		return fail(error, "it answered %s", wire_status_name(reply->status));
	bool sound = reply->count == asked && (!answer->epoch || reply->width == answer->width);

	for (size_t i = 0; sound && i < asked; i++)
		sound = row_is_sound(&remote->nodes.roster, rows + i * row_size, reply->width);
	if (!sound)
		return fail(error, "its reply is not valid");
	answer->lineage = reply->lineage;
	answer->epoch = reply->epoch;
	answer->width = reply->width;
	answer->row_size = row_size;
	// From before the request left, since the reply may have been a long time on its way.
	answer->valid_until_ns =
		min_u64(answer->valid_until_ns, sent_ns + reply->valid_for_ms * NS_PER_MS);
	memcpy(remote->rows + answer->count * row_size, rows, asked * row_size);
	answer->count += asked;
	return true;
}

// Returns how many of the keys from `first` on the request holds.
static size_t write_request(const struct ringside_remote *remote, struct exchange *exchange,
                            const struct key *keys, size_t first, size_t count)
{
	struct wire_request *request = (struct wire_request *)exchange->bytes;
	const size_t capacity = remote->options.max_datagram;

	if (remote->nodes.keys_only && count) {
		*request = wire_request_header(WIRE_KEYS, remote->ring_number);
		exchange->size = wire_put_keys(exchange->bytes, capacity, remote->room,
		                               keys + first, count - first);
	} else if (count) {
		*request = wire_request_header(WIRE_HASHES, remote->ring_number);
		request->hash_function = remote->nodes.hasher.function;
		request->seed = remote->nodes.hasher.seed;
		exchange->size = wire_put_hashes(exchange->bytes, capacity, remote->room,
		                                 remote->hashes + first, count - first);
	} else {
		*request = wire_request_header(WIRE_KEYS, remote->ring_number);
		exchange->size = WIRE_HEADER_SIZE;
	}
	request->epoch = remote->epoch;
	return request->count;
}

// Asks for as many of the keys still unanswered as may be in flight at once.
static bool ask_round(struct ringside_remote *remote, const struct key *keys, size_t count,
                      struct error *error)
{
	size_t asked[MAX_IN_FLIGHT], requests = 0, next = remote->answer.count;

	do {
		asked[requests] =
			write_request(remote, &remote->exchanges[requests], keys, next, count);
		next += asked[requests++];
	} while (next < count && requests < MAX_IN_FLIGHT);

	const uint64_t sent_ns = clock_now_ns();

	if (!remote_exchange(remote, requests, error))
		return false;
	for (size_t i = 0; i < requests; i++)
		if (!take_rows(remote, remote->exchanges[i].reply, asked[i], sent_ns, error))
			return false;
	return true;
}

static bool keys_can_be_asked(const struct remote_nodes *nodes, const struct key *keys,
                              size_t count)
{
	for (size_t i = 0; nodes->keys_only && i < count; i++)
		if (keys[i].size > WIRE_MAX_KEY_BYTES)
			return false;
	return true;
}

bool remote_fetch_rows(struct ringside_remote *remote, const struct key *keys, size_t count,
                       struct error *error)
{
	const struct remote_nodes *nodes = &remote->nodes;

	// Before a key is refused, see whether the change of hash is over.
	if ((!nodes->roster.entries || !keys_can_be_asked(nodes, keys, count)) &&
	    !remote_fetch_nodes(remote, error))
		return false;
	if (!keys_can_be_asked(nodes, keys, count))
		return fail_as(
			error, ERROR_USAGE,
			"while the ring changes its hash, a server takes keys of at most %d bytes",
			WIRE_MAX_KEY_BYTES);
	if (!nodes->keys_only)
		hasher_hash_batch(&nodes->hasher, keys, count, remote->hashes);
	remote->answer = (struct ringside_answer){
		.valid_until_ns = UINT64_MAX,
		.rows = remote->rows,
		.nodes = &nodes->roster,
		.nodes_digest = nodes->digest,
		.hasher = hasher_publish(&nodes->hasher),
	};
	do {
		if (!ask_round(remote, keys, count, error))
			return false;
	} while (remote->answer.count < count);
	return true;
}

// Keys are hashed here and sent as hashes: eight bytes each, whatever their length, and the keys
// themselves never cross the network.
#include "client/remote.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
	DEFAULT_TIMEOUT_MS = 250,
	DEFAULT_ATTEMPTS = 3,
	DEFAULT_DATAGRAM = 1232, // the least IPv6 MTU, less headers
	MAX_RESTARTS = 16,       // of one attempt, when the ring changes under it
};

static bool check_reply(struct ringside_remote *remote, const struct wire_reply *reply,
                        struct error *error)
{
	if (reply->status == WIRE_UNKNOWN_RING && !remote->ring_name[0])
		return fail_as(error, ERROR_NOT_FOUND,
		               "it serves several rings, or none; name one");
	if (reply->status == WIRE_UNKNOWN_RING)
		return fail_as(error, ERROR_NOT_FOUND, "it serves no ring \"%s\"",
		               remote->ring_name);
	if (!reply->epoch)
		return fail(error, "it answered %s", wire_status_name(reply->status));
	if (!remote->has_ring)
		return true;
	if (reply->lineage != remote->lineage)
		return fail_as(error, ERROR_REFUSED,
		               "it serves another lineage, %016" PRIx64 " and not %016" PRIx64,
		               reply->lineage, remote->lineage);
	if (reply->epoch < remote->epoch)
		return fail_as(error, ERROR_REFUSED,
		               "it serves epoch %" PRIu64 ", older than the %" PRIu64
		               " already seen",
		               reply->epoch, remote->epoch);
	return true;
}

bool remote_exchange(struct ringside_remote *remote, size_t count, struct error *error)
{
	if (!channel_exchange(&remote->channels[remote->current], remote->exchanges, count,
	                      remote->options.timeout_ms, error))
		return false;
	for (size_t i = 0; i < count; i++)
		if (!check_reply(remote, remote->exchanges[i].reply, error))
			return false;
	for (size_t i = 0; i < count && remote->has_ring; i++)
		remote->epoch = max_u64(remote->epoch, remote->exchanges[i].reply->epoch);
	return true;
}

// A reply comes from outside, and callers index the node table by what its rows hold.
static bool rows_are_sound(const struct roster *roster, const struct wire_reply *reply)
{
	const uint8_t *row = (const uint8_t *)(reply + 1);

	for (size_t i = 0; i < reply->count; i++, row += ROW_SIZE(reply->width)) {
		for (unsigned place = 0; place < reply->width; place++) {
			const uint16_t number = row_node(row, reply->width, place);

			if (row_mark(row, place) &&
			    (number >= roster->entry_count || !roster->entries[number].id))
				return false;
		}
	}
	return true;
}

static bool take_rows(struct ringside_remote *remote, const struct wire_reply *reply, size_t asked,
                      uint64_t sent_ns, struct error *error)
{
	struct ringside_answer *answer = &remote->answer;

	remote->room = ROW_SIZE(reply->width);
	if (reply->roster_digest != remote->nodes.digest && !remote_fetch_nodes(remote, error))
		return false;
	if (answer->nodes_digest != remote->nodes.digest || reply->count < asked ||
	    (answer->epoch && (reply->epoch != answer->epoch || reply->width != answer->width)))
		return fail_as(error, ERROR_CONFLICT, "the ring keeps changing");
	if (reply->status || reply->count > asked || !rows_are_sound(&remote->nodes.roster, reply))
		return fail(error, "its reply is not valid");
	answer->lineage = reply->lineage;
	answer->epoch = reply->epoch;
	answer->width = reply->width;
	answer->row_size = ROW_SIZE(reply->width);
	// From before the request left, since the reply may have been a long time on its way.
	answer->valid_until_ns =
		min_u64(answer->valid_until_ns, sent_ns + reply->valid_for_ms * NS_PER_MS);
	memcpy(remote->rows + answer->count * answer->row_size, reply + 1,
	       asked * answer->row_size);
	answer->count += asked;
	return true;
}

// Asks for as many of the hashes still unanswered as may be in flight at once.
static bool ask_round(struct ringside_remote *remote, size_t count, struct error *error)
{
	struct wire_request header = wire_request_header(WIRE_HASHES, remote->ring_number);
	size_t asked[MAX_IN_FLIGHT], requests = 0, next = remote->answer.count;

	header.epoch = remote->epoch;
	header.hash_function = remote->nodes.hasher.function;
	header.seed = remote->nodes.hasher.seed;
	do {
		struct exchange *exchange = &remote->exchanges[requests];

		*(struct wire_request *)exchange->bytes = header;
		exchange->size = wire_put_hashes(exchange->bytes, remote->options.max_datagram,
		                                 remote->room, remote->hashes + next, count - next);
		asked[requests] = ((struct wire_request *)exchange->bytes)->count;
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

static bool ask(struct ringside_remote *remote, const struct key *keys, size_t count,
                struct error *error)
{
	if (!remote->nodes.roster.entries && !remote_fetch_nodes(remote, error))
		return false;
	hasher_hash_batch(&remote->nodes.hasher, keys, count, remote->hashes);
	remote->answer = (struct ringside_answer){
		.valid_until_ns = UINT64_MAX,
		.rows = remote->rows,
		.nodes = &remote->nodes.roster,
		.nodes_digest = remote->nodes.digest,
	};
	do {
		if (!ask_round(remote, count, error))
			return false;
	} while (remote->answer.count < count);
	return true;
}

const struct ringside_answer *ringside_remote_lookup(struct ringside_remote *remote,
                                                     const struct ringside_key *keys, size_t count,
                                                     struct ringside_error *out)
{
	const size_t servers = remote->options.server_count;
	struct error error, telling;

	telling.kind = ERROR_TIMED_OUT;
	for (size_t attempt = 0; attempt < remote->options.attempts * servers; attempt++) {
		int restarts = 0;

		do {
			if (ask(remote, keys_of(keys), min_u64(count, RINGSIDE_MAX_BATCH), &error))
				return &remote->answer;
		} while (error.kind == ERROR_CONFLICT && ++restarts < MAX_RESTARTS);
		error_prefix(&error, "server %s", remote->channels[remote->current].name);
		if (telling.kind == ERROR_TIMED_OUT) // what a server said tells more than silence
			telling = error;
		remote->current = (remote->current + 1) % servers;
	}
	error_publish(&telling, out);
	return NULL;
}

static bool configure(struct ringside_remote *remote, const struct ringside_remote_options *given,
                      struct error *error)
{
	struct ringside_remote_options *options = &remote->options;

	if (!options_copy(options, sizeof(*options), given, error))
		return false;
	const size_t servers = options->server_count;

	options->server_count = 0; // counts those opened
	options->timeout_ms = options->timeout_ms ? options->timeout_ms : DEFAULT_TIMEOUT_MS;
	options->attempts = options->attempts ? options->attempts : DEFAULT_ATTEMPTS;
	options->max_datagram = options->max_datagram ? options->max_datagram : DEFAULT_DATAGRAM;
	if (!servers)
		return fail_as(error, ERROR_USAGE, "no server was given");
	if (options->max_datagram < WIRE_HEADER_SIZE + MAX_RECORD_SIZE ||
	    options->max_datagram > WIRE_MAX_DATAGRAM)
		return fail_as(error, ERROR_USAGE, "max_datagram is outside the limits of %d to %d",
		               WIRE_HEADER_SIZE + MAX_RECORD_SIZE, WIRE_MAX_DATAGRAM);
	if (options->ring && strlen(options->ring) > MAX_NAME_BYTES)
		return fail_as(error, ERROR_USAGE, "a ring's name has at most %d bytes",
		               MAX_NAME_BYTES);
	if (options->ring)
		memcpy(remote->ring_name, options->ring, strlen(options->ring));
	remote->channels = calloc(servers, sizeof(*remote->channels));
	if (!remote->channels)
		return fail_memory(error);
	for (size_t i = 0; i < servers; i++, options->server_count++)
		if (!channel_open(&remote->channels[i], options->servers[i], error))
			return false;
	return true;
}

struct ringside_remote *ringside_remote_open(const struct ringside_remote_options *options,
                                             struct ringside_error *out)
{
	struct ringside_remote *remote = calloc(1, sizeof(*remote));
	struct error error;

	if (!(remote ? configure(remote, options, &error) : fail_memory(&error)))
		error_publish(&error, out);
	else if (ringside_remote_lookup(remote, NULL, 0, out))
		return remote;
	ringside_remote_close(remote);
	return NULL;
}

void ringside_remote_close(struct ringside_remote *remote)
{
	if (!remote)
		return;
	for (size_t i = 0; remote->channels && i < remote->options.server_count; i++)
		channel_close(&remote->channels[i]);
	free(remote->channels);
	remote_nodes_free(&remote->nodes);
	free(remote);
}

uint64_t ringside_remote_hash(const struct ringside_remote *remote, const void *key, size_t size)
{
	return hasher_hash_any(&remote->nodes.hasher, key, size);
}

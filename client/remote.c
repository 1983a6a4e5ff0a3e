#include "client/remote.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
	DEFAULT_TIMEOUT_MS = 250,
	DEFAULT_ATTEMPTS = 3,
	DEFAULT_DATAGRAM = 1232, // the least IPv6 MTU, less headers
	MIN_DATAGRAM = WIRE_HEADER_SIZE + 2 + WIRE_MAX_KEY_BYTES,
	MAX_RESTARTS = 16, // of one attempt, when the ring changes under it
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
	if ((remote->has_ring || remote->lineage) && reply->lineage != remote->lineage)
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
			if (remote_fetch_rows(remote, keys_of(keys),
			                      min_u64(count, RINGSIDE_MAX_BATCH), &error))
				return &remote->answer;
		} while (error.kind == ERROR_CONFLICT && ++restarts < MAX_RESTARTS);
		if (error.kind == ERROR_USAGE) { // no other server would do better
			telling = error;
			break;
		}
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
	remote->lineage = options->lineage;
	if (!servers || !options->servers)
		return fail_as(error, ERROR_USAGE, "no server was given");
	if (options->max_datagram < MIN_DATAGRAM || options->max_datagram > WIRE_MAX_DATAGRAM)
		return fail_as(error, ERROR_USAGE, "max_datagram is outside the limits of %d to %d",
		               MIN_DATAGRAM, WIRE_MAX_DATAGRAM);
	if (options->ring && strlen(options->ring) > MAX_NAME_BYTES)
		return fail_as(error, ERROR_USAGE, "a ring's name has at most %d bytes",
		               MAX_NAME_BYTES);
	if (options->ring)
		memcpy(remote->ring_name, options->ring, strlen(options->ring));
	remote->channels = calloc(servers, sizeof(*remote->channels));
	if (!remote->channels)
		return fail_memory(error);
	for (size_t i = 0; i < servers; i++) {
		options->server_count++;
		if (!channel_open(&remote->channels[i], options->servers[i], error))
			return false;
	}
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

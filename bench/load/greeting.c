// Before a run: is the server there, and what do its replies need?
#include <unistd.h>

#include "bench/load/load.h"
#include "dataplane/checksum.h"

enum { GREETING_ATTEMPTS = 50 };

// Sends one request until it is answered, and returns the reply.
static const struct wire_reply *ask(struct session *session, struct wire_request header,
                                    const struct key *key, size_t room, struct error *error)
{
	uint8_t bytes[WIRE_HEADER_SIZE + sizeof(struct wire_description)];
	const size_t size =
		wire_put_keys(bytes, sizeof(bytes), room, key, key != NULL) - WIRE_HEADER_SIZE;
	const struct request request = {bytes + WIRE_HEADER_SIZE, 0, key != NULL, size,
	                                checksum_add_bytes(0, bytes + WIRE_HEADER_SIZE, size)};
	struct datagram datagrams[BURST];

	for (int attempt = 0; attempt < GREETING_ATTEMPTS && !session_was_interrupted();
	     attempt++) {
		session->link->send(session->link, &header, &request, 1);
		for (int waited_ms = 0; waited_ms < 100; waited_ms++, usleep(1000)) {
			for (size_t i = session->link->receive(session->link, datagrams);
			     i-- > 0;) {
				const struct wire_reply *reply =
					wire_read_reply(datagrams[i].bytes, datagrams[i].size);

				if (session->settings->echo)
					return (const struct wire_reply *)datagrams[i].bytes;
				if (!reply || reply->operation != (header.operation | WIRE_REPLY))
					continue;
				if (!reply->status && datagrams[i].size >= WIRE_HEADER_SIZE + room)
					return reply;
				fail(error, "%s answers %s%s", session->settings->server,
				     wire_status_name(reply->status),
				     reply->status == WIRE_UNKNOWN_RING
				             ? "; name one of its rings with --ring"
				             : "");
				return NULL;
			}
		}
	}
	fail(error, "%s does not answer", session->settings->server);
	return NULL;
}

bool session_greet(struct session *session, size_t *room, struct error *error)
{
	const struct load_settings *settings = session->settings;
	const struct key name = {settings->ring, settings->ring ? strlen(settings->ring) : 0};

	if (name.size > MAX_NAME_BYTES)
		return fail_as(error, ERROR_USAGE, "a ring's name has at most %d bytes",
		               MAX_NAME_BYTES);
	const struct wire_reply *reply = ask(session, wire_request_header(WIRE_DESCRIBE, 0), &name,
	                                     sizeof(struct wire_description), error);

	if (!reply)
		return false;
	session->header = wire_request_header(WIRE_KEYS, reply->ring_number);
	session->header.flags = settings->full ? WIRE_FULL : 0;
	*room = ROW_SIZE(3); // an echo gets the requests that a three-replica ring would
	if (settings->echo)
		return true;
	memcpy(session->ring, ((const struct wire_description *)(reply + 1))->name, MAX_NAME_BYTES);
	reply = ask(session, session->header, NULL, 0, error);
	if (reply)
		*room = reply->room;
	return reply;
}

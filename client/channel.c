#include "client/channel.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>

bool channel_open(struct channel *channel, const char *address, struct error *error)
{
	struct endpoint server;

	channel->fd = -1;
	snprintf(channel->name, sizeof(channel->name), "%s", address);
	if (!endpoint_resolve(&server, address, WIRE_PORT, error)) {
		channel->unreachable = *error;
		return error->kind != ERROR_USAGE;
	}
	channel->fd = socket(server.address.ss_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (channel->fd < 0 ||
	    connect(channel->fd, (struct sockaddr *)&server.address, server.size)) {
		fail(&channel->unreachable, "%m");
		channel_close(channel);
	}
	return true;
}

void channel_close(struct channel *channel)
{
	if (channel->fd >= 0)
		close(channel->fd);
	channel->fd = -1;
}

static bool send_unanswered(const struct channel *channel, const struct exchange *exchanges,
                            size_t count)
{
	for (const struct exchange *e = exchanges; e < exchanges + count; e++)
		while (!e->reply && send(channel->fd, e->bytes, e->size, 0) < 0)
			if (errno != EINTR)
				return false;
	return true;
}

// Returns whether the datagram answers a request that was still open. Late replies do not.
static bool accept_reply(struct exchange *exchanges, size_t count, uint32_t first_id,
                         const uint8_t *datagram, size_t size)
{
	const struct wire_reply *reply = wire_read_reply(datagram, size);

	if (!reply || reply->id - first_id >= count)
		return false;
	struct exchange *exchange = &exchanges[reply->id - first_id];
	const struct wire_request *request = (const struct wire_request *)exchange->bytes;

	if (exchange->reply || reply->operation != (request->operation | WIRE_REPLY) ||
	    reply->flags & WIRE_FULL)
		return false;
	exchange->reply = memcpy(exchange->bytes, datagram, size);
	exchange->size = size;
	return true;
}

bool channel_exchange(struct channel *channel, struct exchange *exchanges, size_t count,
                      uint32_t timeout_ms, struct error *error)
{
	uint8_t datagram[WIRE_MAX_DATAGRAM];
	size_t unanswered = count;
	uint32_t first_id;

	if (channel->fd < 0)
		return fail_as(error, ERROR_TIMED_OUT, "%s", channel->unreachable.text);
	// Unpredictable, so that a reply cannot be forged from off the path.
	if (getentropy(&first_id, sizeof(first_id)))
		return fail(error, "no random number for a request id: %m");
	for (size_t i = 0; i < count; i++) {
		((struct wire_request *)exchanges[i].bytes)->id = first_id + i;
		exchanges[i].reply = NULL;
	}
	for (int half = 0; half < 2 && unanswered; half++) {
		const uint64_t deadline_ns = clock_now_ns() + timeout_ms * NS_PER_MS / 2;

		if (!send_unanswered(channel, exchanges, count))
			return fail_as(error, ERROR_TIMED_OUT, "%m");
		for (uint64_t now_ns; unanswered && (now_ns = clock_now_ns()) < deadline_ns;) {
			const ssize_t size =
				recv(channel->fd, datagram, sizeof(datagram), MSG_DONTWAIT);

			if (size >= 0)
				unanswered -=
					accept_reply(exchanges, count, first_id, datagram, size);
			else if (errno != EAGAIN && errno != EINTR)
				return fail_as(error, ERROR_TIMED_OUT, "%m");
			else
				poll(&(struct pollfd){channel->fd, POLLIN, 0}, 1,
				     (int)clock_ms_until(deadline_ns, now_ns) + 1);
		}
	}
	return !unanswered || fail_as(error, ERROR_TIMED_OUT, "no reply within %u ms", timeout_ms);
}

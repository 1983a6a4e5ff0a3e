#include "client/channel.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

// On failure the socket that there was stays, so that an outage of DNS is not one of lookups.
static bool connect_to_server(struct channel *channel, struct error *error)
{
	struct endpoint server;

	if (!endpoint_resolve(&server, channel->name, WIRE_PORT, error))
		return false;
	const int fd = socket(server.address.ss_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	const bool ok =
		(fd >= 0 && !connect(fd, (struct sockaddr *)&server.address, server.size)) ||
		fail(error, "%m");
	const int unwanted = ok ? channel->fd : fd;

	if (unwanted >= 0)
		close(unwanted);
	if (ok)
		channel->fd = fd;
	return ok;
}

bool channel_open(struct channel *channel, const char *address, struct error *error)
{
	*channel = (struct channel){.fd = -1, .name = strdup(address)};
	if (!channel->name)
		return fail_memory(error);
	return connect_to_server(channel, error) || error->kind != ERROR_USAGE;
}

void channel_close(struct channel *channel)
{
	if (channel->fd >= 0)
		close(channel->fd);
	free(channel->name);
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

// False, with errno, if the socket fails.
static bool receive_until(const struct channel *channel, struct exchange *exchanges, size_t count,
                          uint32_t first_id, uint64_t deadline_ns, size_t *unanswered)
{
	uint8_t datagram[WIRE_MAX_DATAGRAM];

	for (uint64_t now_ns; *unanswered && (now_ns = clock_now_ns()) < deadline_ns;) {
		const ssize_t size = recv(channel->fd, datagram, sizeof(datagram), MSG_DONTWAIT);

		if (size >= 0)
			*unanswered -= accept_reply(exchanges, count, first_id, datagram, size);
		else if (errno != EAGAIN && errno != EINTR)
			return false;
		else
			poll(&(struct pollfd){channel->fd, POLLIN, 0}, 1,
			     (int)clock_ms_until(deadline_ns, now_ns) + 1);
	}
	return true;
}

bool channel_exchange(struct channel *channel, struct exchange *exchanges, size_t count,
                      uint32_t timeout_ms, struct error *error)
{
	static const uint8_t eighths[] = {1, 1, 2, 4};
	size_t unanswered = count;
	uint32_t first_id;
	bool ok = true;

	if ((channel->fd < 0 || channel->suspect) && !connect_to_server(channel, error) &&
	    channel->fd < 0) {
		error->kind = ERROR_TIMED_OUT;
		return false;
	}
	// Unpredictable, so that a reply cannot be forged from off the path.
	if (getentropy(&first_id, sizeof(first_id)))
		return fail(error, "no random number for a request id: %m");
	for (size_t i = 0; i < count; i++) {
		((struct wire_request *)exchanges[i].bytes)->id = first_id + i;
		exchanges[i].reply = NULL;
	}
	// Each wait has its own start, so that a process that was paused still reads its replies.
	for (size_t i = 0; ok && unanswered && i < COUNT_OF(eighths); i++)
		ok = send_unanswered(channel, exchanges, count) &&
		     receive_until(channel, exchanges, count, first_id,
		                   clock_now_ns() + timeout_ms * NS_PER_MS * eighths[i] / 8,
		                   &unanswered);
	channel->suspect = unanswered;
	if (!ok)
		return fail_as(error, ERROR_TIMED_OUT, "%m");
	return !unanswered || fail_as(error, ERROR_TIMED_OUT, "no reply within %u ms", timeout_ms);
}

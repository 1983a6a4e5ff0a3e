// A flow is a socket of its own, and so a source port.
#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "bench/load/load.h"
#include "client/endpoint.h"

enum {
	MAX_FLOWS = 1000,
	BUFFER_BYTES = 4 << 20,
};

struct socket_link {
	struct link link;
	int epoll_fd, fds[MAX_FLOWS];
	size_t next_flow;
	struct mmsghdr incoming[BURST];
	struct iovec vectors[BURST];
	uint8_t buffers[BURST][WIRE_MAX_DATAGRAM];
};

static size_t send_burst(struct link *base, const struct wire_request *header,
                         const struct request *requests, size_t count)
{
	struct socket_link *link = (struct socket_link *)base;
	struct wire_request headers[BURST];
	struct iovec vectors[BURST][2];
	struct mmsghdr messages[BURST];

	for (size_t i = 0; i < count; i++) {
		headers[i] = *header;
		headers[i].id += i;
		headers[i].count = requests[i].key_count;
		vectors[i][0] = (struct iovec){&headers[i], sizeof(*header)};
		vectors[i][1] = (struct iovec){(void *)requests[i].body, requests[i].body_size};
		messages[i].msg_hdr = (struct msghdr){.msg_iov = vectors[i], .msg_iovlen = 2};
	}
	const int sent = sendmmsg(link->fds[link->next_flow++ % link->link.flows], messages, count,
	                          MSG_DONTWAIT);

	return sent > 0 ? sent : 0;
}

static size_t receive_burst(struct link *base, struct datagram *datagrams)
{
	struct socket_link *link = (struct socket_link *)base;
	struct epoll_event ready = {.data.fd = link->fds[0]};

	if (link->link.flows > 1 && epoll_wait(link->epoll_fd, &ready, 1, 0) < 1)
		return 0;
	const int count = recvmmsg(ready.data.fd, link->incoming, BURST, MSG_DONTWAIT, NULL);

	for (int i = 0; i < count; i++)
		datagrams[i] = (struct datagram){link->buffers[i], link->incoming[i].msg_len};
	return count > 0 ? count : 0;
}

static void close_link(struct link *base)
{
	struct socket_link *link = (struct socket_link *)base;

	while (link->link.flows)
		close(link->fds[--link->link.flows]);
	close(link->epoll_fd);
	free(link);
}

static bool open_flows(struct socket_link *link, const struct load_settings *settings,
                       struct error *error)
{
	struct endpoint server;

	if (settings->flows > MAX_FLOWS)
		return fail_as(error, ERROR_USAGE, "over sockets --flows has a limit of %d",
		               MAX_FLOWS);
	if (!endpoint_resolve(&server, settings->server, WIRE_PORT, error))
		return false;
	link->link.max_datagram = settings->mtu - (server.address.ss_family == AF_INET6 ? 48 : 28);
	while (link->link.flows < max_u64(1, settings->flows)) {
		const int fd = socket(server.address.ss_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);

		if (fd < 0)
			return fail(error, "cannot open a socket: %m");
		link->fds[link->link.flows++] = fd;
		if (setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &(int){BUFFER_BYTES}, sizeof(int)) ||
		    connect(fd, (struct sockaddr *)&server.address, server.size) ||
		    (settings->flows > 1 && epoll_ctl(link->epoll_fd, EPOLL_CTL_ADD, fd,
		                                      &(struct epoll_event){EPOLLIN, {.fd = fd}})))
			return fail(error, "cannot reach %s: %m", settings->server);
	}
	return true;
}

struct link *link_open_socket(const struct load_settings *settings, struct error *error)
{
	struct socket_link *link = calloc(1, sizeof(*link));

	if (!link) {
		fail_memory(error);
		return NULL;
	}
	// A window that a socket buffer of the usual size holds.
	link->link = (struct link){send_burst, receive_burst, close_link, "socket",
	                           .default_window = 128};
	link->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	for (size_t i = 0; i < BURST; i++) {
		link->vectors[i] = (struct iovec){link->buffers[i], sizeof(link->buffers[i])};
		link->incoming[i].msg_hdr =
			(struct msghdr){.msg_iov = &link->vectors[i], .msg_iovlen = 1};
	}
	if (open_flows(link, settings, error))
		return &link->link;
	close_link(&link->link);
	return NULL;
}

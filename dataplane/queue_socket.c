// --listen: a kernel socket that fills the same batch as a device.
#include <errno.h>
#include <linux/sock_diag.h>
#include <stdlib.h>
#include <unistd.h>

#include "dataplane/queue.h"

enum { RECEIVE_BUFFER_BYTES = 4 << 20 };

struct socket_burst {
	struct mmsghdr messages[BURST];
	struct slot {
		struct iovec vector;
		struct sockaddr_in6 source;
		// The address that was asked, which a reply hands back to be sent from.
		alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct in6_pktinfo))];
		alignas(CACHE_LINE) uint8_t bytes[WIRE_MAX_DATAGRAM];
	} slots[BURST];
};

static void prepare_slots(struct socket_burst *burst, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct slot *slot = &burst->slots[i];

		slot->vector = (struct iovec){slot->bytes, sizeof(slot->bytes)};
		burst->messages[i].msg_hdr = (struct msghdr){
			.msg_name = &slot->source,
			.msg_namelen = sizeof(slot->source),
			.msg_iov = &slot->vector,
			.msg_iovlen = 1,
			.msg_control = slot->control,
			.msg_controllen = sizeof(slot->control),
		};
	}
}

static size_t receive(struct queue *queue)
{
	const int count =
		recvmmsg(queue->fd, queue->socket_burst->messages, BURST, MSG_DONTWAIT, NULL);

	return count > 0 ? count : 0;
}

// Whether a socket on a wildcard address was asked at an address of its own, and not by broadcast.
// The reply keeps that address and is routed afresh.
static bool keep_asked_address(const struct station *station, struct msghdr *message)
{
	struct cmsghdr *control = CMSG_FIRSTHDR(message);

	if (!control)
		return true;
	if (control->cmsg_level == IPPROTO_IP) {
		struct in_pktinfo *info = (struct in_pktinfo *)CMSG_DATA(control);

		info->ipi_ifindex = 0;
		return info->ipi_addr.s_addr == info->ipi_spec_dst.s_addr;
	}
	struct in6_pktinfo *info = (struct in6_pktinfo *)CMSG_DATA(control);
	const bool is_ipv6 = !IN6_IS_ADDR_V4MAPPED(&info->ipi6_addr);

	if (!IN6_IS_ADDR_LINKLOCAL(&info->ipi6_addr))
		info->ipi6_ifindex = 0;
	return address_is_unicast(info->ipi6_addr.s6_addr + (is_ipv6 ? 0 : 12), is_ipv6,
	                          &station->addresses);
}

static enum verdict judge(const struct station *station, struct msghdr *message)
{
	const struct prefix source = prefix_of_sockaddr(message->msg_name);

	if (message->msg_flags & MSG_TRUNC)
		return DROP_TOO_LONG;
	if (!keep_asked_address(station, message))
		return DROP_OTHER_ADDRESS;
	// Both families keep the port in the same place.
	if (!((const struct sockaddr_in6 *)message->msg_name)->sin6_port ||
	    !address_is_unicast(source.address, source.is_ipv6, &station->addresses))
		return DROP_BAD_SOURCE;
	return prefix_list_covers(&station->allowed, source.address, source.is_ipv6)
	               ? VERDICT_UDP
	               : DROP_NOT_ALLOWED;
}

static void send_replies(struct queue *queue, struct mmsghdr *replies, size_t count)
{
	for (size_t done = 0; done < count;) {
		const int sent = sendmmsg(queue->fd, replies + done, count - done, MSG_DONTWAIT);

		// A reply that cannot be sent must not hold up those behind it.
		counter_add(sent > 0 ? &queue->sent : &queue->drops[DROP_SEND_FAILED],
		            sent > 0 ? sent : 1);
		done += sent > 0 ? sent : 1;
	}
}

static void answer(struct queue *queue, size_t count, const struct catalog *catalog,
                   uint64_t now_ns)
{
	struct mmsghdr *messages = queue->socket_burst->messages;
	struct datagram datagrams[BURST];
	size_t request_count = 0, reply_count = 0;

	for (size_t i = 0; i < count; i++) {
		const enum verdict verdict = judge(queue->station, &messages[i].msg_hdr);

		if (verdict != VERDICT_UDP) {
			counter_add(&queue->drops[verdict], 1);
			continue;
		}
		datagrams[request_count] = (struct datagram){messages[i].msg_hdr.msg_iov->iov_base,
		                                             messages[i].msg_len};
		messages[request_count++] = messages[i];
	}
	responder_answer(&queue->responder, catalog, datagrams, request_count, now_ns);
	for (size_t i = 0; i < request_count; i++) {
		messages[i].msg_hdr.msg_iov->iov_len = datagrams[i].size;
		if (datagrams[i].size)
			messages[reply_count++] = messages[i];
	}
	send_replies(queue, messages, reply_count);
	prepare_slots(queue->socket_burst, count);
}

static bool set_option(int fd, int level, int name, int value)
{
	return !setsockopt(fd, level, name, &value, sizeof(value));
}

bool queue_init_socket(struct queue *queue, const struct station *station,
                       const struct sockaddr *address, socklen_t size, bool shared,
                       struct error *error)
{
	const struct prefix own = prefix_of_sockaddr(address);
	const bool is_wildcard = !(load_u64(own.address) | load_u64(own.address + 8));
	const int fd = socket(address->sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	queue->receive = receive;
	queue->answer = answer;
	queue->station = station;
	queue->fd = fd;
	if (fd < 0 || !set_option(fd, SOL_SOCKET, SO_REUSEPORT, shared) ||
	    !set_option(fd, SOL_SOCKET, SO_RCVBUF, RECEIVE_BUFFER_BYTES) ||
	    !(address->sa_family == AF_INET
	              ? set_option(fd, IPPROTO_IP, IP_PKTINFO, is_wildcard)
	              : set_option(fd, IPPROTO_IPV6, IPV6_RECVPKTINFO, is_wildcard)) ||
	    bind(fd, address, size))
		return fail(error, "%m; %s",
		            errno == EADDRINUSE
		                    ? "stop what is listening there, or choose another port"
		                    : "choose an address and port that this host can use");
	queue->socket_burst = aligned_alloc(CACHE_LINE, sizeof(*queue->socket_burst));
	if (!queue->socket_burst)
		return fail_memory(error);
	prepare_slots(queue->socket_burst, BURST);
	return true;
}

void queue_close_socket(struct queue *queue)
{
	if (queue->receive == receive && queue->fd >= 0)
		close(queue->fd);
	free(queue->socket_burst);
	queue->socket_burst = NULL;
	queue->fd = -1;
}

uint64_t queue_socket_overflows(const struct queue *queue)
{
	uint32_t values[SK_MEMINFO_VARS] = {0};
	socklen_t size = sizeof(values);

	getsockopt(queue->fd, SOL_SOCKET, SO_MEMINFO, values, &size);
	return values[SK_MEMINFO_DROPS];
}

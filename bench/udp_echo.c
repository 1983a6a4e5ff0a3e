// The kernel baseline: sends every datagram back, in batches, without ever sleeping.
#include <stdio.h>

#include "client/endpoint.h"
#include "engine/responder.h"

int main(int argc, char **argv)
{
	static uint8_t buffers[BURST][WIRE_MAX_DATAGRAM];
	struct sockaddr_storage sources[BURST];
	struct mmsghdr messages[BURST];
	struct iovec vectors[BURST];
	struct endpoint own;
	struct error error;

	if (argc != 2 || !endpoint_resolve(&own, argv[1], WIRE_PORT, &error)) {
		fputs("usage: udp-echo ADDRESS:PORT\n", stderr);
		return ERROR_USAGE;
	}
	const int fd = socket(own.address.ss_family, SOCK_DGRAM, 0);

	if (setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &(int){4 << 20}, sizeof(int)) ||
	    bind(fd, (struct sockaddr *)&own.address, own.size)) {
		perror(argv[1]);
		return ERROR_FAILED;
	}
	puts("udp-echo: ready");
	fflush(stdout);
	for (int count = BURST;;) {
		for (int i = 0; i < count; i++) {
			vectors[i] = (struct iovec){buffers[i], sizeof(buffers[i])};
			messages[i].msg_hdr = (struct msghdr){
				.msg_name = &sources[i],
				.msg_namelen = sizeof(sources[i]),
				.msg_iov = &vectors[i],
				.msg_iovlen = 1,
			};
		}
		count = recvmmsg(fd, messages, BURST, MSG_DONTWAIT, NULL);
		for (int i = 0; i < count; i++)
			vectors[i].iov_len = messages[i].msg_len;
		if (count > 0)
			sendmmsg(fd, messages, count, 0);
	}
}

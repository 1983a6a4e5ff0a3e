// A queue is one worker's share of a port: a pair of device queues, or a socket.
#pragma once

#include "dataplane/parse.h"
#include "engine/responder.h"

struct queue {
	// Takes in a burst, and returns its size.
	size_t (*receive)(struct queue *queue);
	// Answers or drops all of it.
	void (*answer)(struct queue *queue, size_t count, const struct catalog *catalog,
	               uint64_t now_ns);

	const struct station *station;
	int fd; // a socket to sleep on, or -1
	struct socket_burst *socket_burst;
	uint16_t port_id, queue_id;
	bool prefetch;
	struct rte_mbuf *mbufs[BURST];
	struct parser parser;

	// The worker writes, metrics read. At rest, received = sent + drops + responder.silences.
	alignas(CACHE_LINE) counter_t received;
	counter_t sent, drops[DROP_COUNT];
	struct responder responder;
};

// Each fills in a zeroed queue.
void queue_init_device(struct queue *queue, const struct station *station, uint16_t port_id,
                       uint16_t queue_id, bool prefetch);
bool queue_init_socket(struct queue *queue, const struct station *station,
                       const struct sockaddr *address, socklen_t size, bool shared,
                       struct error *error);

void queue_close_socket(struct queue *queue);

// Datagrams that the kernel dropped because the socket's buffer was full.
uint64_t queue_socket_overflows(const struct queue *queue);

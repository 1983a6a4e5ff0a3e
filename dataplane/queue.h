// A queue is one worker's share of a port: a pair of device queues, or a socket.
#pragma once

#include "dataplane/parse.h"
#include "dataplane/resolve.h"
#include "engine/responder.h"

enum { MAILBOX_SIZE = 256 };

// Neighbours on their way from one thread to one other. What does not fit is asked for again later.
struct mailbox {
	alignas(CACHE_LINE) _Atomic uint32_t written;
	alignas(CACHE_LINE) _Atomic uint32_t taken;
	struct neighbour items[MAILBOX_SIZE];
};

static inline bool mailbox_put(struct mailbox *mailbox, const struct neighbour *item)
{
	const uint32_t written = mailbox->written;

	if (written - mailbox->taken == MAILBOX_SIZE)
		return false;
	mailbox->items[written % MAILBOX_SIZE] = *item;
	mailbox->written = written + 1;
	return true;
}

static inline bool mailbox_take(struct mailbox *mailbox, struct neighbour *item)
{
	const uint32_t taken = mailbox->taken;

	if (LIKELY(taken == mailbox->written))
		return false;
	*item = mailbox->items[taken % MAILBOX_SIZE];
	mailbox->taken = taken + 1;
	return true;
}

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
	bool prefetch, is_wide;
	struct rte_mbuf *mbufs[BURST];
	struct parser parser;
	struct rte_mempool *pool;
	struct mailbox to_ask, heard; // from the control core, and to it

	// The worker writes, metrics read.
	alignas(CACHE_LINE) counter_t received;
	counter_t sent, drops[DROP_COUNT];
	counter_t forwarded, too_big;
	counter_t unpinned; // forwarded by the ring alone, as the flow table had no room
	struct responder responder;
};

// Each fills in a zeroed queue.
void queue_init_device(struct queue *queue, const struct station *station, uint16_t port_id,
                       uint16_t queue_id, struct rte_mempool *pool, bool prefetch);
bool queue_init_socket(struct queue *queue, const struct station *station,
                       const struct sockaddr *address, socklen_t size, bool shared,
                       struct error *error);

// For devices. Each takes the mbufs, and counts them.
void queue_send(struct queue *queue, struct rte_mbuf **mbufs, size_t count);
void queue_drop(struct queue *queue, struct rte_mbuf *mbuf, enum verdict reason);

void queue_close_socket(struct queue *queue);

// Datagrams that the kernel dropped because the socket's buffer was full.
uint64_t queue_socket_overflows(const struct queue *queue);

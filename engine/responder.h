// The server's half of the codec: turns a burst of requests into replies, in place. Sockets and
// DPDK ports share it.
#pragma once

#include "engine/hot.h"
#include "engine/view.h"
#include "engine/wire.h"

enum { BURST = 64 }; // datagrams at a time

struct datagram {
	uint8_t *bytes;
	size_t size;
};

// Why a datagram got no reply.
enum silence {
	SILENCE_TOO_SHORT,
	SILENCE_BAD_MAGIC,
	SILENCE_IS_REPLY,
	SILENCE_COUNT,
};

struct ring_counters {
	counter_t lookups;
	counter_t old_epoch_requests;
	uint64_t sampled_ns, sampled_lookups; // as of the last sample
};

// One for each thread. Start it zeroed.
struct responder {
	// By catalog slot; control writes them. With NULL no key is sampled or flagged.
	const struct hot_set *hot_sets;
	struct sampler sampler;

	// That thread writes, metrics read.
	counter_t silences[SILENCE_COUNT];
	counter_t replies[WIRE_STATUS_COUNT];
	struct ring_counters rings[MAX_RINGS]; // by catalog slot

	alignas(CACHE_LINE) uint64_t hashes[2 * WIRE_MAX_ROWS];
	struct key keys[2 * WIRE_MAX_ROWS];
	uint8_t rows[MAX_ROW_SIZE * 2 * WIRE_MAX_ROWS];
};

// Overwrites each of up to BURST requests with its reply, which is never longer, and sets its size:
// to zero if there is none. Returns how many have none. Read now_ns after the requests have
// arrived, so that valid_for is never generous. Never allocates or locks.
size_t responder_answer(struct responder *responder, const struct catalog *catalog,
                        struct datagram *datagrams, size_t count, uint64_t now_ns);

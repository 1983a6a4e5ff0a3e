// The flow table: which backend each connection was given. All workers share it without a lock, and
// it lives in a file, so that it outlasts the daemon however that ends. (rte_hash could do
// neither.)
//
// A flow is known by 48 bits of a keyed hash. Two flows that collide, one in 280 million with a
// million present, share a backend and are otherwise unharmed.
#pragma once

#include "engine/error.h"

enum flow_state {
	FLOW_NEW,         // one packet, or only SYNs; another flow may take its place
	FLOW_ESTABLISHED, // keeps its place until it has been idle too long
	FLOW_CLOSING,     // its client has sent FIN or RST
};

enum {
	IDENTITY_BITS = 13,
	FLOW_WINDOW = 16, // a flow lies in one of this many slots, from the start of its cache line
	SLOTS_PER_FLOW = 3,
};

// What is kept of a flow, in one word.
union flow {
	uint64_t word;
	struct {
		uint16_t node_number;
		// A digest of the node's id, so that a number that has passed to another is seen.
		uint16_t identity : IDENTITY_BITS;
		uint16_t state : 16 - IDENTITY_BITS;
		uint32_t expires_s; // on clock_now_ns()
	};
};

// The key is mixed with the backend, so that a slot half written, by another worker or by a daemon
// that was killed, matches no flow.
struct flow_slot {
	_Atomic uint64_t mixed_key, flow;
};

struct flows {
	struct flow_slot *slots;
	uint64_t line_count; // of four slots; a window's worth more follows
	uint64_t secret;     // for the hash, so that no one can aim at a line

	void *mapping;
	size_t mapping_size;
	int fd;
};

// Opens the file and takes over its flows, or makes it. With no path, nothing outlasts the process.
bool flows_open(struct flows *flows, const char *path, uint64_t capacity, struct error *error);
void flows_close(struct flows *flows);

static inline uint64_t flow_key(uint64_t hash, uint16_t ring_number)
{
	return hash >> 16 << 16 | ring_number;
}

static inline uint64_t flow_mixing(union flow flow)
{
	return flow.word << (48 - IDENTITY_BITS);
}

static inline size_t flows_slot_count(const struct flows *flows)
{
	return 4 * flows->line_count + FLOW_WINDOW;
}

ALWAYS_INLINE struct flow_slot *flows_window(const struct flows *flows, uint64_t key)
{
	return flows->slots + 4 * ((key >> 32) * flows->line_count >> 32);
}

// Returns the slot's key.
ALWAYS_INLINE uint64_t flow_slot_read(const struct flow_slot *slot, union flow *flow)
{
	flow->word = atomic_load_explicit(&slot->flow, memory_order_relaxed);
	return atomic_load_explicit(&slot->mixed_key, memory_order_relaxed) ^ flow_mixing(*flow);
}

// NULL if it is not there. The flow may have expired.
ALWAYS_INLINE struct flow_slot *flows_find(const struct flows *flows, uint64_t key,
                                           union flow *flow)
{
	struct flow_slot *slot = flows_window(flows, key), *end = slot + FLOW_WINDOW;
	size_t guess = 0;

	// Nearly all are in the first line, where a branch for each slot could not be predicted.
	// The mixing leaves a key's low half alone.
	for (size_t i = 1; i < 4; i++)
		guess |= i * ((uint32_t)atomic_load_explicit(
				      &slot[i].mixed_key, memory_order_relaxed) == (uint32_t)key);
	if (LIKELY(flow_slot_read(&slot[guess], flow) == key))
		return &slot[guess];
	for (; slot < end; slot++)
		if (flow_slot_read(slot, flow) == key)
			return slot;
	return NULL;
}

// False if another worker changed the slot first.
bool flow_slot_replace(struct flow_slot *slot, union flow seen, uint64_t key, union flow flow);

// False if every slot in its window holds an established flow.
bool flows_add(const struct flows *flows, uint64_t key, union flow flow, uint32_t now_s);

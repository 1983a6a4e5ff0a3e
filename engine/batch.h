// What the parts of the responder share while it works through a burst.
#pragma once

#include "engine/responder.h"

struct batch {
	struct responder *responder;
	const struct catalog *catalog;
	uint64_t now_ns;
	size_t silenced;

	const struct view *view; // of the ring being gathered, if any
	size_t slot;
	struct ring_counters *counters;
	struct wire_reply header; // what its replies have in common

	// A gathered request's count has been lowered to the number of its keys. The first `hashed`
	// keys have their hashes, and one that came as a hash has nothing else.
	size_t key_count, hashed, request_count;
	struct datagram *requests[BURST];
};

// Field by field, to spare clearing the requests.
static inline void batch_open(struct batch *batch, struct responder *responder,
                              const struct catalog *catalog, uint64_t now_ns)
{
	batch->responder = responder;
	batch->catalog = catalog;
	batch->now_ns = now_ns;
	batch->view = NULL;
	batch->key_count = batch->hashed = batch->request_count = batch->silenced = 0;
}

// Answers what has been gathered for another ring, and turns to this one. False if it is not
// served.
bool batch_select(struct batch *batch, uint16_t ring_number);

// From the responder's keys to its rows, with hot keys sampled and flagged.
void batch_find(struct batch *batch);

// Turns the request's header into a reply's. Magic, id, ring number and count stay as they are, and
// the body is left for the caller to overwrite.
ALWAYS_INLINE struct wire_reply *write_header(uint8_t *bytes, const struct wire_reply *common)
{
	const struct wire_request *request = (const struct wire_request *)bytes;
	struct wire_reply *reply = (struct wire_reply *)bytes;
	const size_t shared_from = offsetof(struct wire_reply, epoch);
	const uint64_t epoch = request->epoch;

	reply->operation |= WIRE_REPLY;
	reply->status = WIRE_OK;
	if (UNLIKELY(epoch != common->epoch) && epoch && common->epoch)
		reply->flags |= epoch < common->epoch ? WIRE_CLIENT_OLDER : WIRE_CLIENT_NEWER;
	memcpy(bytes + shared_from, (const uint8_t *)common + shared_from,
	       sizeof(*reply) - shared_from);
	return reply;
}

ALWAYS_INLINE enum wire_status read_key(const uint8_t **at, const uint8_t *end, struct key *key)
{
	if (UNLIKELY(end - *at < 2))
		return WIRE_MALFORMED;
	*key = (struct key){*at + 2, load_u16(*at)};
	if (UNLIKELY(key->size > WIRE_MAX_KEY_BYTES))
		return WIRE_KEY_TOO_LONG;
	if (UNLIKELY(key->size > (size_t)(end - *at) - 2))
		return WIRE_MALFORMED;
	*at += 2 + key->size;
	return WIRE_OK;
}

// Returns the number of rows that did not fit.
size_t reply_in_full(struct batch *batch, struct datagram *datagram, const uint8_t *rows,
                     size_t count);
void reply_with_nodes(struct batch *batch, struct datagram *datagram);
void reply_with_description(struct batch *batch, struct datagram *datagram);

// Samples the gathered lookups if it is time to, and flags the rows of hot keys.
void batch_sample(struct batch *batch);
void batch_flag_hot(struct batch *batch);

// Lookups for one ring are gathered across the burst, so that even one-key requests are searched in
// batches: hash all, search all, reply to all.
#include "engine/batch.h"

static const struct wire_reply header_without_ring;

static void refuse(struct batch *batch, struct datagram *datagram, const struct wire_reply *common,
                   enum wire_status status)
{
	((struct wire_request *)datagram->bytes)->flags &= WIRE_FULL;
	struct wire_reply *reply = write_header(datagram->bytes, common);

	reply->version = WIRE_VERSION;
	reply->status = (uint8_t)status;
	reply->count = 0;
	datagram->size = WIRE_HEADER_SIZE;
	counter_add(&batch->responder->replies[status], 1);
}

static void hash_gathered(struct batch *batch)
{
	hasher_hash_batch(&batch->view->hasher, batch->responder->keys + batch->hashed,
	                  batch->key_count - batch->hashed,
	                  batch->responder->hashes + batch->hashed);
	batch->hashed = batch->key_count;
}

void batch_find(struct batch *batch)
{
	struct responder *responder = batch->responder;

	hash_gathered(batch);
	if (UNLIKELY(batch->view->has_second))
		view_find_in_both(batch->view, responder->keys, responder->hashes, batch->key_count,
		                  responder->rows);
	else
		table_find_batch(&batch->view->table, responder->hashes, batch->key_count,
		                 responder->rows);
	if (responder->hot_sets) {
		if (batch->now_ns >= batch->counters->sampled_ns + SAMPLE_EVERY_NS)
			batch_sample(batch);
		if (atomic_load_explicit(&responder->hot_sets[batch->slot].count,
		                         memory_order_relaxed))
			batch_flag_hot(batch);
	}
}

static void answer_gathered(struct batch *batch)
{
	if (!batch->request_count)
		return;
	struct responder *responder = batch->responder;
	const struct wire_reply header = batch->header;
	const size_t row_size = batch->view->row_size;
	struct datagram *const *end = batch->requests + batch->request_count;
	const uint8_t *rows = responder->rows;

	batch_find(batch);
	for (struct datagram *const *each = batch->requests; each < end; each++) {
		uint8_t *bytes = (*each)->bytes;
		const struct wire_request *request = (const struct wire_request *)bytes;
		const size_t size = request->count * row_size;

		if (UNLIKELY(request->epoch < header.epoch) && request->epoch)
			counter_add(&batch->counters->old_epoch_requests, 1);
		if (UNLIKELY(request->flags & WIRE_FULL)) {
			batch->key_count -= reply_in_full(batch, *each, rows, request->count);
			batch->request_count--; // it has been counted
		} else {
			(*each)->size = WIRE_HEADER_SIZE + size;
			write_header(bytes, &header);
			if (LIKELY(size == ROW_SIZE(3))) // the commonest reply, without a call
				memcpy(bytes + WIRE_HEADER_SIZE, rows, ROW_SIZE(3));
			else
				memcpy(bytes + WIRE_HEADER_SIZE, rows, size);
		}
		rows += size;
	}
	counter_add(&responder->replies[WIRE_OK], batch->request_count);
	counter_add(&batch->counters->lookups, batch->key_count);
	batch->key_count = batch->hashed = batch->request_count = 0;
}

static void select_slot(struct batch *batch, size_t slot)
{
	const struct view *view = batch->catalog->views[slot];
	const uint64_t until_ns = atomic_load_explicit(&view->valid_until_ns, memory_order_relaxed);

	answer_gathered(batch);
	batch->view = view;
	batch->slot = slot;
	batch->counters = &batch->responder->rings[slot];
	batch->header = (struct wire_reply){
		.ring_number = view->ring_number,
		.epoch = view->epoch,
		.lineage = view->lineage,
		.roster_digest = view->roster_digest,
		.valid_for_ms = clock_ms_until(until_ns, batch->now_ns),
		.room = view->row_size,
		.width = view->width,
	};
}

bool batch_select(struct batch *batch, uint16_t ring_number)
{
	if (LIKELY(batch->view && batch->header.ring_number == ring_number))
		return true;
	for (size_t slot = 0; slot < batch->catalog->count; slot++) {
		if (batch->catalog->ring_numbers[slot] == ring_number) {
			select_slot(batch, slot);
			return true;
		}
	}
	return false;
}

ALWAYS_INLINE enum wire_status gather_keys(struct batch *batch, const struct datagram *datagram,
                                           size_t count)
{
	const uint8_t *at = datagram->bytes + WIRE_HEADER_SIZE;
	const uint8_t *end = datagram->bytes + datagram->size;
	struct key *restrict keys = batch->responder->keys + batch->key_count;
	size_t i = 0;

	// While keys are of one size, the next is found without waiting for this one's length.
	if (end - at >= 2) {
		const size_t size = min_u64(load_u16(at), WIRE_MAX_KEY_BYTES);
		const size_t fitting = min_u64(count, (uint32_t)(end - at) / (uint32_t)(2 + size));

		for (; i < fitting && load_u16(at) == size; i++, at += 2 + size)
			keys[i] = (struct key){at + 2, size};
	}
	for (; i < count; i++) {
		const enum wire_status status = read_key(&at, end, &keys[i]);

		if (UNLIKELY(status != WIRE_OK))
			return status;
	}
	return WIRE_OK;
}

static enum wire_status gather_hashes(struct batch *batch, const struct datagram *datagram,
                                      size_t count)
{
	const struct wire_request *request = (const struct wire_request *)datagram->bytes;
	const struct view *view = batch->view;
	struct responder *responder = batch->responder;

	if (request->hash_function != view->hasher.function || request->seed != view->hasher.seed ||
	    view->has_second)
		return WIRE_HASH_MISMATCH;
	if (datagram->size < WIRE_HEADER_SIZE + request->count * sizeof(uint64_t))
		return WIRE_MALFORMED;
	hash_gathered(batch);
	memcpy(responder->hashes + batch->hashed, request + 1, count * sizeof(uint64_t));
	if (responder->sampler.keeps_keys)
		memset(responder->keys + batch->hashed, 0, count * sizeof(struct key));
	batch->hashed += count;
	return WIRE_OK;
}

ALWAYS_INLINE enum wire_status gather_lookup(struct batch *batch, struct datagram *datagram)
{
	const struct wire_request *request = (const struct wire_request *)datagram->bytes;
	const struct view *view = batch->view;
	const size_t space = datagram->size - WIRE_HEADER_SIZE;
	size_t count = min_u64(request->count, WIRE_MAX_ROWS);

	if (UNLIKELY(count * view->row_size > space) && !(request->flags & WIRE_FULL)) {
		count = space / view->row_size;
		if (!count)
			return WIRE_NO_ROOM;
	}
	if (UNLIKELY(batch->key_count + count > COUNT_OF(batch->responder->hashes)))
		answer_gathered(batch);
	const enum wire_status status = LIKELY(request->operation == WIRE_KEYS)
	                                        ? gather_keys(batch, datagram, count)
	                                        : gather_hashes(batch, datagram, count);

	if (UNLIKELY(status != WIRE_OK))
		return status;
	((struct wire_request *)datagram->bytes)->count = (uint16_t)count;
	batch->requests[batch->request_count++] = datagram;
	batch->key_count += count;
	return WIRE_OK;
}

// The name is given as a key. An empty one means the only ring there is.
static enum wire_status select_ring_by_name(struct batch *batch, const struct datagram *datagram)
{
	const uint8_t *at = datagram->bytes + WIRE_HEADER_SIZE;
	struct key name;
	const enum wire_status status = read_key(&at, datagram->bytes + datagram->size, &name);

	if (status != WIRE_OK)
		return status;
	for (size_t slot = 0; slot < batch->catalog->count; slot++) {
		const char *candidate = batch->catalog->views[slot]->name;

		if (name.size ? strlen(candidate) == name.size &&
		                        !memcmp(candidate, name.bytes, name.size)
		              : batch->catalog->count == 1) {
			select_slot(batch, slot);
			return WIRE_OK;
		}
	}
	return WIRE_UNKNOWN_RING;
}

ALWAYS_INLINE enum wire_status check_and_select(struct batch *batch,
                                                const struct datagram *datagram)
{
	const struct wire_request *request = (const struct wire_request *)datagram->bytes;

	if (UNLIKELY(request->version != WIRE_VERSION))
		return WIRE_BAD_VERSION;
	if (UNLIKELY(request->operation < WIRE_KEYS || request->operation > WIRE_DESCRIBE ||
	             request->flags & ~WIRE_FULL))
		return WIRE_BAD_OPERATION;
	if (UNLIKELY(request->operation == WIRE_DESCRIBE) && request->count)
		return select_ring_by_name(batch, datagram);
	return batch_select(batch, request->ring_number) ? WIRE_OK : WIRE_UNKNOWN_RING;
}

ALWAYS_INLINE bool is_request(struct responder *responder, const struct datagram *datagram)
{
	const struct wire_request *request = (const struct wire_request *)datagram->bytes;
	enum silence silence;

	if (UNLIKELY(datagram->size < WIRE_HEADER_SIZE))
		silence = SILENCE_TOO_SHORT;
	else if (UNLIKELY(request->magic != WIRE_MAGIC))
		silence = SILENCE_BAD_MAGIC;
	else if (UNLIKELY(request->operation & WIRE_REPLY))
		silence = SILENCE_IS_REPLY;
	else
		return true;
	counter_add(&responder->silences[silence], 1);
	return false;
}

static __attribute__((noinline, flatten)) void accept_any(struct batch *batch,
                                                          struct datagram *datagram)
{
	const struct wire_request *request = (const struct wire_request *)datagram->bytes;

	if (UNLIKELY(!is_request(batch->responder, datagram))) {
		datagram->size = 0;
		batch->silenced++;
		return;
	}
	enum wire_status status = check_and_select(batch, datagram);

	if (UNLIKELY(status != WIRE_OK)) {
		refuse(batch, datagram, &header_without_ring, status);
	} else if (LIKELY(request->operation <= WIRE_HASHES)) {
		status = gather_lookup(batch, datagram);
		if (UNLIKELY(status != WIRE_OK))
			refuse(batch, datagram, &batch->header, status);
	} else if (request->operation == WIRE_NODES) {
		reply_with_nodes(batch, datagram);
	} else {
		reply_with_description(batch, datagram);
	}
}

// A short cut through accept_any() for a run of the commonest request: one key, for the ring
// being gathered, with room for a compact reply at least. Returns the first datagram that is
// something else.
static __attribute__((noinline, flatten)) struct datagram *
accept_single_keys(struct batch *batch, struct datagram *datagram, const struct datagram *end)
{
	const struct view *view = batch->view;

	if (!view || batch->key_count + BURST > COUNT_OF(batch->responder->hashes))
		return datagram;
	struct wire_request wanted = wire_request_header(WIRE_KEYS, view->ring_number);

	wanted.count = 1;
	wanted.flags = WIRE_FULL; // which may be either way
	const size_t ring_at = offsetof(struct wire_request, ring_number);
	const uint64_t start = load_u64(&wanted),
		       full = (uint64_t)WIRE_FULL << 8 * offsetof(struct wire_request, flags);
	const uint32_t ring_and_count = load_u32((uint8_t *)&wanted + ring_at);
	const size_t least_size = WIRE_HEADER_SIZE + view->row_size;
	struct key *keys = batch->responder->keys + batch->key_count;
	struct datagram *first = datagram;

	for (; datagram < end; datagram++) {
		const uint8_t *bytes = datagram->bytes, *key = bytes + WIRE_HEADER_SIZE + 2;

		if (UNLIKELY(datagram->size < least_size || (load_u64(bytes) | full) != start ||
		             load_u32(bytes + ring_at) != ring_and_count))
			break;
		const size_t size = load_u16(key - 2);

		if (UNLIKELY(size > WIRE_MAX_KEY_BYTES || key + size > bytes + datagram->size))
			break;
		*keys++ = (struct key){key, size};
	}
	batch->key_count += datagram - first;
	for (struct datagram **request = batch->requests + batch->request_count; first < datagram;
	     batch->request_count++)
		*request++ = first++;
	return datagram;
}

size_t responder_answer(struct responder *responder, const struct catalog *catalog,
                        struct datagram *datagrams, size_t count, uint64_t now_ns)
{
	const struct datagram *end = datagrams + count;
	struct batch batch;

	batch_open(&batch, responder, catalog, now_ns);
	while (datagrams < end) {
		accept_any(&batch, datagrams);
		datagrams = accept_single_keys(&batch, datagrams + 1, end);
	}
	answer_gathered(&batch);
	return batch.silenced;
}

// Lookups for one ring are gathered across the burst, so that even one-key requests are searched in
// batches: hash all, search all, reply to all.
#include "engine/responder.h"

struct batch {
	struct responder *responder;
	const struct catalog *catalog;
	uint64_t now_ns;

	const struct view *view; // of the ring being gathered, if any
	struct ring_counters *counters;
	struct wire_reply header; // what its replies have in common

	size_t hash_count, request_count;
	struct {
		struct datagram *datagram;
		size_t hash_count;
	} requests[BURST];
};

static const struct wire_reply header_without_ring = {.magic = WIRE_MAGIC, .version = WIRE_VERSION};

// Replaces the request's header. Its body is left for the caller to overwrite.
ALWAYS_INLINE struct wire_reply *write_header(struct datagram *datagram,
                                              const struct wire_reply *common)
{
	const struct wire_request *request = (const struct wire_request *)datagram->bytes;
	struct wire_reply *reply = (struct wire_reply *)datagram->bytes;
	const uint8_t operation = request->operation | WIRE_REPLY;
	const uint32_t id = request->id;
	const uint64_t epoch = request->epoch;
	uint8_t flags = request->flags & WIRE_FULL;

	if (UNLIKELY(epoch != common->epoch) && epoch && common->epoch)
		flags |= epoch < common->epoch ? WIRE_CLIENT_OLDER : WIRE_CLIENT_NEWER;
	*reply = *common;
	reply->operation = operation;
	reply->flags = flags;
	reply->id = id;
	datagram->size = WIRE_HEADER_SIZE;
	return reply;
}

static void refuse(struct batch *batch, struct datagram *datagram, const struct wire_reply *common,
                   enum wire_status status)
{
	const uint16_t ring_number = ((const struct wire_request *)datagram->bytes)->ring_number;
	struct wire_reply *reply = write_header(datagram, common);

	reply->ring_number = ring_number;
	reply->status = (uint8_t)status;
	counter_add(&batch->responder->replies[status], 1);
}

// Ends a reply whose items vary in size.
static void finish_items(struct batch *batch, struct datagram *datagram, size_t size, size_t count,
                         size_t room, bool out_of_room)
{
	struct wire_reply *reply = write_header(datagram, &batch->header);

	reply->count = (uint16_t)count;
	reply->room = (uint16_t)room;
	reply->status = out_of_room && !count ? WIRE_NO_ROOM : WIRE_OK;
	datagram->size = size;
	counter_add(&batch->responder->replies[reply->status], 1);
}

// Returns the size written, or zero with nothing written if the row does not fit.
static size_t write_full_row(const struct view *view, const uint8_t *row, uint8_t *to, size_t space)
{
	const unsigned width = view->table.width, count = row_owner_count(row, width);
	const struct roster_entry *entries = view->roster.entries;
	size_t size = 2;

	for (unsigned i = 0; i < count; i++)
		size += 1 + entries[row_node(row, width, i)].record_size;
	if (size > space)
		return 0;
	*to++ = (uint8_t)row_flags(row);
	*to++ = (uint8_t)count;
	for (unsigned i = 0; i < count; i++) {
		const struct roster_entry *entry = &entries[row_node(row, width, i)];

		*to++ = (uint8_t)row_mark(row, i);
		to = mempcpy(to, roster_entry_record(entry), entry->record_size);
	}
	return size;
}

// Returns the number of rows that fitted.
static size_t reply_in_full(struct batch *batch, struct datagram *datagram, const uint8_t *rows,
                            size_t count)
{
	const struct view *view = batch->view;
	const bool any_asked = ((const struct wire_request *)datagram->bytes)->count;
	size_t size = WIRE_HEADER_SIZE, done = 0;

	for (; done < count; done++) {
		const size_t written =
			write_full_row(view, rows + done * view->table.row_size,
		                       datagram->bytes + size, datagram->size - size);

		if (!written)
			break;
		size += written;
	}
	finish_items(batch, datagram, size, done,
	             2 + (size_t)view->table.width * (1 + view->roster.longest_record), any_asked);
	return done;
}

static void answer_gathered(struct batch *batch)
{
	if (!batch->request_count)
		return;
	struct responder *responder = batch->responder;
	const struct wire_reply header = batch->header;
	const size_t row_size = batch->view->table.row_size, request_count = batch->request_count;
	const uint8_t *rows = responder->rows;
	size_t lookups = 0, compact_replies = 0, from_old_epochs = 0;

	table_find_batch(&batch->view->table, responder->hashes, batch->hash_count,
	                 responder->rows);
	for (size_t i = 0; i < request_count; i++) {
		struct datagram *datagram = batch->requests[i].datagram;
		const struct wire_request *request = (const struct wire_request *)datagram->bytes;
		const size_t count = batch->requests[i].hash_count, size = count * row_size;

		from_old_epochs += request->epoch - 1 < header.epoch - 1; // 0 is no epoch at all
		if (UNLIKELY(request->flags & WIRE_FULL)) {
			lookups += reply_in_full(batch, datagram, rows, count);
		} else {
			struct wire_reply *reply = write_header(datagram, &header);

			reply->count = (uint16_t)count;
			if (size == ROW_SIZE(3)) // the commonest reply, without a call
				memcpy(reply + 1, rows, ROW_SIZE(3));
			else
				memcpy(reply + 1, rows, size);
			datagram->size = WIRE_HEADER_SIZE + size;
			lookups += count;
			compact_replies++;
		}
		rows += size;
	}
	counter_add(&responder->replies[WIRE_OK], compact_replies);
	counter_add(&batch->counters->lookups, lookups);
	counter_add(&batch->counters->old_epoch_requests, from_old_epochs);
	batch->hash_count = batch->request_count = 0;
}

static void select_slot(struct batch *batch, size_t slot)
{
	const struct view *view = batch->catalog->views[slot];
	const uint64_t until_ns = atomic_load_explicit(&view->valid_until_ns, memory_order_relaxed);

	answer_gathered(batch);
	batch->view = view;
	batch->counters = &batch->responder->rings[slot];
	batch->header = (struct wire_reply){
		.magic = WIRE_MAGIC,
		.version = WIRE_VERSION,
		.ring_number = view->ring_number,
		.epoch = view->epoch,
		.lineage = view->lineage,
		.roster_digest = view->roster_digest,
		.valid_for_ms = clock_ms_until(until_ns, batch->now_ns),
		.room = view->table.row_size,
		.width = view->table.width,
	};
}

ALWAYS_INLINE bool select_ring(struct batch *batch, uint16_t ring_number)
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

ALWAYS_INLINE enum wire_status hash_keys(const struct hasher *hasher,
                                         const struct datagram *datagram, size_t count,
                                         uint64_t *restrict hashes)
{
	const uint8_t *at = datagram->bytes + WIRE_HEADER_SIZE;
	const uint8_t *end = datagram->bytes + datagram->size;

	for (size_t i = 0; i < count; i++) {
		struct key key;
		const enum wire_status status = read_key(&at, end, &key);

		if (UNLIKELY(status != WIRE_OK))
			return status;
		hashes[i] = hasher_hash(hasher, key.bytes, key.size);
	}
	return WIRE_OK;
}

static enum wire_status copy_hashes(const struct hasher *hasher, const struct datagram *datagram,
                                    size_t count, uint64_t *hashes)
{
	const struct wire_request *request = (const struct wire_request *)datagram->bytes;

	if (request->hash_function != hasher->function || request->seed != hasher->seed)
		return WIRE_HASH_MISMATCH;
	if (datagram->size < WIRE_HEADER_SIZE + request->count * sizeof(*hashes))
		return WIRE_MALFORMED;
	memcpy(hashes, request + 1, count * sizeof(*hashes));
	return WIRE_OK;
}

ALWAYS_INLINE enum wire_status gather_lookup(struct batch *batch, struct datagram *datagram)
{
	const struct wire_request *request = (const struct wire_request *)datagram->bytes;
	const struct view *view = batch->view;
	const size_t space = datagram->size - WIRE_HEADER_SIZE;
	size_t count = min_u64(request->count, WIRE_MAX_ROWS);

	if (UNLIKELY(count * view->table.row_size > space) && !(request->flags & WIRE_FULL)) {
		count = space / view->table.row_size;
		if (!count)
			return WIRE_NO_ROOM;
	}
	if (UNLIKELY(batch->hash_count + count > COUNT_OF(batch->responder->hashes)))
		answer_gathered(batch);
	uint64_t *hashes = batch->responder->hashes + batch->hash_count;
	const enum wire_status status =
		LIKELY(request->operation == WIRE_KEYS)
			? hash_keys(&view->hasher, datagram, count, hashes)
			: copy_hashes(&view->hasher, datagram, count, hashes);

	if (UNLIKELY(status != WIRE_OK))
		return status;
	batch->requests[batch->request_count].datagram = datagram;
	batch->requests[batch->request_count++].hash_count = count;
	batch->hash_count += count;
	return WIRE_OK;
}

static void answer_nodes(struct batch *batch, struct datagram *datagram)
{
	const struct roster *roster = &batch->view->roster;
	size_t number = ((const struct wire_request *)datagram->bytes)->first_node;
	size_t size = WIRE_HEADER_SIZE, count = 0;

	for (; number < roster->entry_count; number++) {
		const struct roster_entry *entry = &roster->entries[number];

		if (!entry->id)
			continue;
		if (size + entry->record_size > datagram->size)
			break;
		memcpy(datagram->bytes + size, roster_entry_record(entry), entry->record_size);
		size += entry->record_size;
		count++;
	}
	finish_items(batch, datagram, size, count, roster->longest_record,
	             number < roster->entry_count);
}

static void answer_describe(struct batch *batch, struct datagram *datagram)
{
	const struct view *view = batch->view;
	struct wire_description body = {
		.seed = view->hasher.seed,
		.hash_function = view->hasher.function,
		.hash_tag = {view->hasher.tag[0], view->hasher.tag[1]},
		.replicas = view->replicas,
		.node_count = (uint16_t)view->roster.node_count,
		.node_number_end = (uint16_t)view->roster.entry_count,
	};
	const size_t count = datagram->size >= WIRE_HEADER_SIZE + sizeof(body);

	memcpy(body.name, view->name, strlen(view->name));
	memcpy(datagram->bytes + WIRE_HEADER_SIZE, &body, count * sizeof(body));
	finish_items(batch, datagram, WIRE_HEADER_SIZE + count * sizeof(body), count, sizeof(body),
	             true);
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
	return select_ring(batch, request->ring_number) ? WIRE_OK : WIRE_UNKNOWN_RING;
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

ALWAYS_INLINE void accept_request(struct batch *batch, struct datagram *datagram)
{
	const struct wire_request *request = (const struct wire_request *)datagram->bytes;
	enum wire_status status = check_and_select(batch, datagram);

	if (UNLIKELY(status != WIRE_OK)) {
		refuse(batch, datagram, &header_without_ring, status);
	} else if (LIKELY(request->operation <= WIRE_HASHES)) {
		status = gather_lookup(batch, datagram);
		if (UNLIKELY(status != WIRE_OK))
			refuse(batch, datagram, &batch->header, status);
	} else if (request->operation == WIRE_NODES) {
		answer_nodes(batch, datagram);
	} else {
		answer_describe(batch, datagram);
	}
}

void responder_answer(struct responder *responder, const struct catalog *catalog,
                      struct datagram *datagrams, size_t count, uint64_t now_ns)
{
	struct batch batch; // set field by field, to spare clearing its requests

	batch.responder = responder;
	batch.catalog = catalog;
	batch.now_ns = now_ns;
	batch.view = NULL;
	batch.hash_count = batch.request_count = 0;
	for (size_t i = 0; i < count; i++) {
		if (LIKELY(is_request(responder, &datagrams[i])))
			accept_request(&batch, &datagrams[i]);
		else
			datagrams[i].size = 0;
	}
	answer_gathered(&batch);
}

// The replies that name nodes: full rows, pages of the node table, and descriptions.
#include "engine/batch.h"

// Ends a reply whose items vary in size.
static void finish_items(struct batch *batch, struct datagram *datagram, size_t size, size_t count,
                         size_t room, bool out_of_room)
{
	struct wire_reply *reply = write_header(datagram->bytes, &batch->header);

	reply->ring_number = batch->header.ring_number;
	reply->count = (uint16_t)count;
	reply->room = (uint16_t)room;
	reply->status = out_of_room && !count ? WIRE_NO_ROOM : WIRE_OK;
	datagram->size = size;
	counter_add(&batch->responder->replies[reply->status], 1);
}

// Returns the size written, or zero with nothing written if the row does not fit.
static size_t write_full_row(const struct view *view, const uint8_t *row, uint8_t *to, size_t space)
{
	const unsigned width = view->width, count = row_owner_count(row, width);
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

size_t reply_in_full(struct batch *batch, struct datagram *datagram, const uint8_t *rows,
                     size_t count)
{
	const struct view *view = batch->view;
	size_t size = WIRE_HEADER_SIZE, done = 0;

	for (; done < count; done++) {
		const size_t written =
			write_full_row(view, rows + done * view->row_size, datagram->bytes + size,
		                       datagram->size - size);

		if (!written)
			break;
		size += written;
	}
	finish_items(batch, datagram, size, done,
	             2 + (size_t)view->width * (1 + view->roster.longest_record), count);
	return count - done;
}

void reply_with_nodes(struct batch *batch, struct datagram *datagram)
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

void reply_with_description(struct batch *batch, struct datagram *datagram)
{
	const struct view *view = batch->view;
	struct wire_description body = {
		.seed = view->hasher.seed,
		.hash_function = view->hasher.function | (view->has_second ? WIRE_KEYS_ONLY : 0),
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

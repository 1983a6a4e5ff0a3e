#include "engine/wire.h"

const char *wire_status_name(unsigned status)
{
	static const char *const names[WIRE_STATUS_COUNT] = {
		[WIRE_OK] = "ok",
		[WIRE_BAD_VERSION] = "bad_version",
		[WIRE_BAD_OPERATION] = "bad_operation",
		[WIRE_MALFORMED] = "malformed",
		[WIRE_KEY_TOO_LONG] = "key_too_long",
		[WIRE_UNKNOWN_RING] = "unknown_ring",
		[WIRE_HASH_MISMATCH] = "hash_mismatch",
		[WIRE_NO_ROOM] = "no_room",
	};

	return status < WIRE_STATUS_COUNT ? names[status] : "unknown";
}

static size_t items_that_fit(size_t capacity, size_t item_size, size_t count)
{
	count = min_u64(count, WIRE_MAX_ROWS);
	if (LIKELY(WIRE_HEADER_SIZE + count * item_size <= capacity))
		return count;
	return (capacity - WIRE_HEADER_SIZE) / item_size;
}

static size_t finish_request(uint8_t *request, size_t size, size_t room, size_t count)
{
	const size_t padded = WIRE_HEADER_SIZE + count * room;

	((struct wire_request *)request)->count = (uint16_t)count;
	if (padded <= size)
		return size;
	memset(request + size, 0, padded - size);
	return padded;
}

size_t wire_put_keys(uint8_t *request, size_t capacity, size_t room, const struct key *keys,
                     size_t count)
{
	size_t size = WIRE_HEADER_SIZE, i = 0;

	count = items_that_fit(capacity, room, count);
	for (; i < count && size + 2 + keys[i].size <= capacity; i++) {
		store_u16(request + size, (uint16_t)keys[i].size);
		if (keys[i].size)
			memcpy(request + size + 2, keys[i].bytes, keys[i].size);
		size += 2 + keys[i].size;
	}
	return finish_request(request, size, room, i);
}

size_t wire_put_hashes(uint8_t *request, size_t capacity, size_t room, const uint64_t *hashes,
                       size_t count)
{
	count = items_that_fit(capacity, max_u64(room, sizeof(*hashes)), count);
	if (count)
		memcpy(request + WIRE_HEADER_SIZE, hashes, count * sizeof(*hashes));
	return finish_request(request, WIRE_HEADER_SIZE + count * sizeof(*hashes), room, count);
}

const struct wire_reply *wire_read_reply(const uint8_t *datagram, size_t size)
{
	const struct wire_reply *reply = (const struct wire_reply *)datagram;

	if (size < WIRE_HEADER_SIZE || reply->magic != WIRE_MAGIC ||
	    reply->version != WIRE_VERSION || !(reply->operation & WIRE_REPLY) ||
	    reply->width > MAX_ROW_WIDTH)
		return NULL;
	const unsigned asked = reply->operation - WIRE_REPLY;

	if ((asked == WIRE_KEYS || asked == WIRE_HASHES) && !(reply->flags & WIRE_FULL) &&
	    size < WIRE_HEADER_SIZE + reply->count * ROW_SIZE(reply->width))
		return NULL;
	return reply;
}

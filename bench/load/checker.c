#include <stdlib.h>

#include "bench/load/load.h"
#include "client/ring.h"
#include "control/stores/stores.h"

enum { KEPT_EPOCHS = 4 }; // workers may be an epoch apart for a moment

struct checker {
	struct store *store;
	const char *ring;
	struct known {
		uint64_t epoch;
		struct ringside_ring *ring;
		struct ringside_reader *reader;
	} known[KEPT_EPOCHS];
};

static void forget(struct known *known)
{
	ringside_reader_close(known->reader);
	ringside_close(known->ring);
	*known = (struct known){0};
}

// An epoch of 0 stands for the current one.
static bool learn(struct checker *checker, uint64_t epoch, struct error *error)
{
	struct snapshot snapshot;

	if (!store_load_current(checker->store, checker->ring, &snapshot, error))
		return false;
	if (epoch && snapshot.record.epoch != epoch) {
		struct snapshot current = snapshot;
		const bool ok = store_load_epoch(checker->store, &current, epoch, &snapshot, error);

		snapshot_free(&current);
		if (!ok)
			return false;
	}
	struct known *known = &checker->known[snapshot.record.epoch % KEPT_EPOCHS];

	forget(known);
	known->epoch = snapshot.record.epoch;
	known->ring = ring_of_snapshot(&snapshot, 0, NULL, error);
	snapshot_free(&snapshot);
	if (!known->ring)
		return false;
	known->reader = ringside_reader_open(known->ring);
	return known->reader || fail_memory(error);
}

struct checker *checker_open(const char *store, const char *ring, struct error *error)
{
	struct checker *checker = calloc(1, sizeof(*checker));

	if (!checker) {
		fail_memory(error);
		return NULL;
	}
	checker->ring = ring;
	checker->store = store_open(store, error);
	if (checker->store && learn(checker, 0, error)) // now, so that it is not timed
		return checker;
	checker_close(checker);
	return NULL;
}

void checker_close(struct checker *checker)
{
	if (!checker)
		return;
	for (size_t i = 0; i < KEPT_EPOCHS; i++)
		forget(&checker->known[i]);
	store_close(checker->store);
	free(checker);
}

// Moves past the row if it is the expected one.
static bool full_row_matches(const struct ringside_answer *expected, size_t index,
                             const uint8_t **at, const uint8_t *end)
{
	struct ringside_owner owners[RINGSIDE_MAX_OWNERS];
	const size_t count = ringside_owners(expected, index, owners);
	uint8_t row[2 + RINGSIDE_MAX_OWNERS * (1 + MAX_RECORD_SIZE)];
	size_t size = 2;

	if (end - *at < 2)
		return false;
	row[0] = ringside_flags(expected, index) | (**at & ROW_HOT);
	row[1] = count;
	for (const struct ringside_owner *owner = owners; owner < owners + count; owner++) {
		row[size++] = owner->role | (owner->up ? 0 : MARK_DOWN);
		size += roster_write_record(row + size, owner->number, owner->id, owner->zone,
		                            owner->address);
	}
	if (size > (size_t)(end - *at) || memcmp(row, *at, size) != 0)
		return false;
	*at += size;
	return true;
}

static size_t count_wrong(const struct ringside_answer *expected, const struct datagram *datagram)
{
	const struct wire_reply *reply = (const struct wire_reply *)datagram->bytes;
	const uint8_t *at = (const uint8_t *)(reply + 1), *end = datagram->bytes + datagram->size;
	const size_t size = expected->row_size;
	size_t wrong = 0;

	if (reply->lineage != expected->lineage || reply->width != expected->width ||
	    reply->roster_digest != expected->nodes_digest)
		return reply->count;
	if (!(reply->flags & WIRE_FULL) && !memcmp(at, expected->rows, reply->count * size))
		return 0;
	for (size_t i = 0; i < reply->count; i++) {
		const uint8_t *row = expected->rows + i * size;

		if (reply->flags & WIRE_FULL)
			wrong += !full_row_matches(expected, i, &at, end);
		else
			wrong += (at[i * size] & ~ROW_HOT) != *row ||
			         memcmp(at + i * size + 1, row + 1, size - 1) != 0;
	}
	return wrong;
}

bool checker_check(struct checker *checker, const struct datagram *datagram,
                   const struct ringside_key *keys, uint64_t *wrong, struct error *error)
{
	const struct wire_reply *reply = (const struct wire_reply *)datagram->bytes;
	struct known *known = &checker->known[reply->epoch % KEPT_EPOCHS];

	if (UNLIKELY(known->epoch != reply->epoch || !known->reader) &&
	    !learn(checker, reply->epoch, error))
		return fail_within(error, "cannot check a reply");
	*wrong += count_wrong(ringside_lookup_keys(known->reader, keys, reply->count), datagram);
	return true;
}

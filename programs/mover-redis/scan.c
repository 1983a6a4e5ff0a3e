// One SCAN of the mover's node. Each page of keys is sorted into batches by where they go.
#include <inttypes.h>
#include <stdlib.h>

#include "programs/mover-redis/mover.h"

enum {
	PAGE_KEYS = 2000,
	FIRST_BATCH_SIZE = 8,
	BATCH_BYTES = 1 << 20,
	BATCHES_PER_SECOND = 20, // at the least, under a limit on bytes
};

struct move {
	uint16_t source, target;
	struct key key;
};

struct page {
	struct move *moves;
	size_t count;
};

static void add_move(struct mover *mover, struct page *page, const struct ringside_owner *source,
                     const struct ringside_owner *target, struct key key)
{
	const struct ringside_owner *ends[] = {source, target};

	for (size_t i = 0; i < COUNT_OF(ends) && ends[i]; i++) {
		mover->servers[ends[i]->number].id = ends[i]->id;
		mover->servers[ends[i]->number].address = ends[i]->address;
	}
	page->moves[page->count++] =
		(struct move){source->number, target ? target->number : mover->node, key};
}

static bool is_read(const struct ringside_owner *owner)
{
	return owner->role != RINGSIDE_INCOMING && owner->role != RINGSIDE_OUTGOING;
}

// A key with no source is left alone, as this may be the last copy of it.
static void route(struct mover *mover, enum scope scope, struct key key, struct page *page)
{
	struct ringside_owner owners[RINGSIDE_MAX_OWNERS];
	const size_t count =
		ringside_owners(ringside_lookup(mover->reader, key.bytes, key.size), 0, owners);
	const struct ringside_owner *source = NULL;
	bool is_owned = false;

	for (const struct ringside_owner *owner = owners; owner < owners + count; owner++) {
		is_owned |= owner->number == mover->node;
		if (!source && owner->up && is_read(owner))
			source = owner;
	}
	if (source && scope == SCOPE_UNOWNED && !is_owned)
		add_move(mover, page, source, NULL, key);
	if (!source || scope == SCOPE_UNOWNED)
		return;
	for (const struct ringside_owner *owner = owners; owner < owners + count; owner++)
		if (owner->up && !is_read(owner) && mover->is_target[owner->number] &&
		    (source->number == mover->node ||
		     (scope == SCOPE_MOVING && owner->number == mover->node)))
			add_move(mover, page, source, owner, key);
}

static int compare_routes(const void *first, const void *second)
{
	const struct move *a = first, *b = second;

	return a->source != b->source ? a->source - b->source : a->target - b->target;
}

static bool reach(struct mover *mover, struct server *server, struct error *error)
{
	return server->context || server_connect(server, &mover->access, error);
}

// Values are of unknown size until they are read, so batches follow what the last one held.
static bool handle_batch(struct mover *mover, const struct batch *batch, batch_fn *handle,
                         struct error *error)
{
	const uint64_t before = mover->bytes_read;
	const uint64_t paced = (uint64_t)(mover->bytes_per_second / BATCHES_PER_SECOND);
	const uint64_t wanted =
		mover->bytes_per_second > 0 ? min_u64(paced, BATCH_BYTES) : BATCH_BYTES;

	if (!reach(mover, batch->source, error) || !reach(mover, batch->target, error) ||
	    !handle(mover, batch, error))
		return false;
	const uint64_t fitting = wanted * batch->count / (mover->bytes_read - before + 1);

	mover->batch_size = max_u64(min_u64(min_u64(fitting, 2 * mover->batch_size), MAX_BATCH), 1);
	report_and_pace(mover);
	return true;
}

static bool handle_page(struct mover *mover, const struct page *page, batch_fn *handle,
                        struct error *error)
{
	struct key keys[MAX_BATCH];

	qsort(page->moves, page->count, sizeof(struct move), compare_routes);
	for (size_t i = 0; i < page->count && !mover->differing;) {
		const struct move *first = &page->moves[i];
		struct batch batch = {&mover->servers[first->source],
		                      &mover->servers[first->target], keys, 0};

		while (i < page->count && batch.count < mover->batch_size &&
		       !compare_routes(first, &page->moves[i]))
			keys[batch.count++] = page->moves[i++].key;
		if (!handle_batch(mover, &batch, handle, error))
			return false;
	}
	return true;
}

static bool scan_page(struct mover *mover, const redisReply *names, enum scope scope,
                      batch_fn *handle, struct error *error)
{
	struct page page = {
		malloc((names->elements + 1) * RINGSIDE_MAX_OWNERS * sizeof(struct move)), 0};

	if (!page.moves)
		return fail_memory(error);
	for (size_t i = 0; i < names->elements; i++) {
		const struct key key = {names->element[i]->str, names->element[i]->len};

		if (key.size != strlen(FENCE_KEY) || memcmp(key.bytes, FENCE_KEY, key.size) != 0)
			route(mover, scope, key, &page);
	}
	const bool ok = handle_page(mover, &page, handle, error);

	free(page.moves);
	return ok;
}

bool scan(struct mover *mover, enum scope scope, batch_fn *handle, struct error *error)
{
	struct server *server = &mover->servers[mover->node];
	bool ok;

	mover->batch_size = FIRST_BATCH_SIZE;
	do {
		redisAppendCommand(server->context, "SCAN %llu COUNT %d",
		                   (unsigned long long)mover->cursor, PAGE_KEYS);
		fence_queue_check(server); // an emptied node would pass for one with nothing to do
		if (!server_reply(server, REDIS_REPLY_ARRAY, error))
			return false;
		redisReply *page = server_keep_reply(server);

		ok = ((page->elements == 2 && page->element[0]->str) ||
		      fail(error, "%s does not answer SCAN as Redis does", server->id)) &&
		     fence_check(mover, server, error) &&
		     scan_page(mover, page->element[1], scope, handle, error);
		if (ok)
			mover->cursor = strtoull(page->element[0]->str, NULL, 10);
		freeReplyObject(page);
		report_and_pace(mover);
	} while (ok && mover->cursor && !mover->differing);
	if (ok)
		report_progress(mover, true);
	return ok;
}

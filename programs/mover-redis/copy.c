// All that a mover writes. Writers go to the source first and the target last, so if one gets in
// between the read here and the write, it touches a watched key or overwrites the copy afterwards.
#include <stdlib.h>

#include "programs/mover-redis/mover.h"

enum {
	// Each of these aborts is a whole value from a writer, so the key needs no copy by then.
	MAX_ABORTS = 8,
	KEY_IS_ABSENT = -2, // from PTTL
};

// The target's clock is read before the times to live, and the time between is added. So a copy
// never expires before its source, the servers' clocks need not agree, and a slow transfer adds
// nothing. A deadline of 0 is none.
static bool read_deadlines(const struct batch *batch, long long *deadlines_ms, struct error *error)
{
	const uint64_t asked_ns = clock_now_ns();

	redisAppendCommand(batch->target->context, "TIME");
	server_flush(batch->target);
	for (size_t i = 0; i < batch->count; i++)
		server_queue_keys(batch->source, "PTTL", NULL, &batch->keys[i], 1);
	const redisReply *time = server_reply(batch->target, REDIS_REPLY_ARRAY, error);

	if (!time)
		return false;
	if (time->elements != 2 || !time->element[0]->str || !time->element[1]->str)
		return fail(error, "%s does not tell the time", batch->target->id);
	for (size_t i = 0; i < batch->count; i++) {
		const redisReply *left = server_reply(batch->source, REDIS_REPLY_INTEGER, error);

		if (!left)
			return false;
		deadlines_ms[i] = left->integer;
	}
	const long long now_ms = strtoll(time->element[0]->str, NULL, 10) * 1000 +
	                         strtoll(time->element[1]->str, NULL, 10) / 1000 + 2 +
	                         (long long)((clock_now_ns() - asked_ns) / NS_PER_MS);

	for (size_t i = 0; i < batch->count; i++)
		if (deadlines_ms[i] != KEY_IS_ABSENT)
			deadlines_ms[i] = deadlines_ms[i] < 0 ? 0 : now_ms + deadlines_ms[i];
	return true;
}

static bool try_copy(struct mover *mover, const struct batch *batch, bool *committed,
                     struct error *error)
{
	struct server *source = batch->source, *target = batch->target;
	long long deadlines_ms[MAX_BATCH];
	uint64_t bytes = 0;

	if (!fence_watch(mover, target, batch->keys, batch->count, error) ||
	    !read_deadlines(batch, deadlines_ms, error))
		return false;
	for (size_t i = 0; i < batch->count; i++)
		server_queue_keys(source, "DUMP", NULL, &batch->keys[i], 1);
	fence_queue_check(source); // a source that was emptied must not empty the target
	redisAppendCommand(target->context, "MULTI");
	for (size_t i = 0; i < batch->count; i++) {
		const struct key *key = &batch->keys[i];
		const redisReply *dump = server_reply(source, REDIS_REPLY_STRING, error);

		if (!dump)
			return false;
		bytes += dump->len + key->size;
		if (dump->str && deadlines_ms[i] != KEY_IS_ABSENT)
			redisAppendCommand(target->context, "RESTORE %b %lld %b REPLACE ABSTTL",
			                   key->bytes, key->size, deadlines_ms[i], dump->str,
			                   dump->len);
		else
			server_queue_keys(target, "UNLINK", NULL, key, 1);
	}
	mover->bytes_read += bytes;
	if (!fence_check(mover, source, error) ||
	    !server_commit(target, batch->count, committed, error))
		return false;
	mover->keys += *committed ? batch->count : 0;
	mover->bytes += *committed ? bytes : 0;
	return true;
}

// One busy key aborts its whole batch, so after an abort the batches shrink, and then grow again.
bool batch_copy(struct mover *mover, const struct batch *batch, struct error *error)
{
	struct batch part = *batch;
	size_t size = batch->count;
	unsigned aborts = 0;

	while ((part.count = min_u64(size, batch->keys + batch->count - part.keys))) {
		bool committed;

		if (!try_copy(mover, &part, &committed, error))
			return false;
		report_and_pace(mover);
		if (!committed && (part.count > 1 || ++aborts < MAX_ABORTS)) {
			size = (part.count + 3) / 4;
			continue;
		}
		part.keys += part.count;
		size = 2 * part.count;
		aborts = 0;
	}
	return true;
}

bool batch_delete(struct mover *mover, const struct batch *batch, struct error *error)
{
	fence_queue_check(batch->source); // the owner still has its data
	if (!fence_check(mover, batch->source, error))
		return false;
	for (bool committed = false; !committed;) {
		if (!fence_watch(mover, batch->target, NULL, 0, error))
			return false;
		redisAppendCommand(batch->target->context, "MULTI");
		server_queue_keys(batch->target, "UNLINK", NULL, batch->keys, batch->count);
		if (!server_commit(batch->target, 1, &committed, error))
			return false;
	}
	return true;
}

// Equal DUMP bytes mean equal values, but not the other way round: the order of a set, the encoding
// and the server's version all show in them.
#include <stdlib.h>
#include <unistd.h>

#include "programs/mover-redis/mover.h"

enum {
	TTL_TOLERANCE_MS = 1000,
	DUMP_FOOTER_SIZE = 10,    // a version and a checksum
	LAST_PLAIN_RDB_TYPE = 21, // later ones, such as hashes whose fields expire, hold more
	// A writer may be between source and target. It gets this long to arrive.
	SETTLE_MS = 2,
	SETTLE_ROUNDS = 7,
	// A key that is overwritten this often while it is looked at has a writer's whole value.
	BUSY_TOUCHES = 3,
};

enum verdict {
	SAME,
	DIFFERENT,
	UNDECIDED, // by its bytes; and then by its value, if its type cannot be read out whole
};

struct value_type {
	const char *name, *command;
	size_t stride; // replies that make one member
	bool is_ordered, has_scores;
};

static const struct value_type value_types[] = {
	{"string", "GET %b", 1, true, false},
	{"list", "LRANGE %b 0 -1", 1, true, false},
	{"set", "SMEMBERS %b", 1, false, false},
	{"hash", "HGETALL %b", 2, false, false},
	{"zset", "ZRANGE %b 0 -1 WITHSCORES", 2, true, true},
};

static int compare_texts(const void *first, const void *second)
{
	const redisReply *a = *(redisReply *const *)first, *b = *(redisReply *const *)second;

	if (a->len != b->len)
		return a->len < b->len ? -1 : 1;
	return a->len ? memcmp(a->str, b->str, a->len) : 0;
}

static bool values_equal(const struct value_type *type, redisReply *a, redisReply *b)
{
	const size_t member_size = type->stride * sizeof(void *);

	if (a->type != b->type || a->elements != b->elements)
		return false;
	if (!type->is_ordered && a->elements) {
		qsort(a->element, a->elements / type->stride, member_size, compare_texts);
		qsort(b->element, b->elements / type->stride, member_size, compare_texts);
	}
	for (size_t i = 0; i < a->elements; i++) {
		const redisReply *x = a->element[i], *y = b->element[i];

		// Versions print one score in different ways.
		if (compare_texts(&x, &y) && !(type->has_scores && i % 2 && x->str && y->str &&
		                               strtod(x->str, NULL) == strtod(y->str, NULL)))
			return false;
	}
	return !compare_texts(&a, &b);
}

// NULL on failure. A key that has changed its type meanwhile gives the error as its value.
static redisReply *read_value(struct mover *mover, struct server *server, struct error *error)
{
	redisReply *value = server_reply(server, ANY_REPLY, error);

	if (!value && server->reply && !strncmp(server->reply->str, "WRONGTYPE", 9))
		return server->reply;
	for (size_t i = 0; value && i <= value->elements; i++)
		mover->bytes_read += i < value->elements ? value->element[i]->len : value->len;
	return value;
}

static bool compare_value(struct mover *mover, const struct batch *batch, const struct key *key,
                          enum verdict *verdict, struct error *error)
{
	const struct value_type *type = value_types;

	server_queue_keys(batch->source, "TYPE", NULL, key, 1);
	const redisReply *name = server_reply(batch->source, REDIS_REPLY_STATUS, error);

	if (!name)
		return false;
	while (!name->str || strcmp(type->name, name->str) != 0)
		if (++type == value_types + COUNT_OF(value_types))
			return true;
	redisAppendCommand(batch->source->context, type->command, key->bytes, key->size);
	redisAppendCommand(batch->target->context, type->command, key->bytes, key->size);
	server_flush(batch->target);
	redisReply *a = read_value(mover, batch->source, error);
	redisReply *b = a ? read_value(mover, batch->target, error) : NULL;

	*verdict = b && b->type != REDIS_REPLY_ERROR && values_equal(type, a, b) ? SAME : DIFFERENT;
	return b;
}

static enum verdict compare_lives(const redisReply *a, const redisReply *b)
{
	if (a->integer < 0 || b->integer < 0)
		return a->integer == b->integer ? SAME : DIFFERENT;
	return llabs(a->integer - b->integer) <= TTL_TOLERANCE_MS ? SAME : DIFFERENT;
}

static enum verdict compare_dumps(const redisReply *a, const redisReply *b)
{
	if (a->len <= DUMP_FOOTER_SIZE || b->len <= DUMP_FOOTER_SIZE)
		return a->str || b->str ? DIFFERENT : SAME;
	return a->len == b->len && !memcmp(a->str, b->str, a->len - DUMP_FOOTER_SIZE) ? SAME
	                                                                              : UNDECIDED;
}

static void queue_on_both(const struct batch *batch, const char *command)
{
	for (size_t i = 0; i < batch->count; i++) {
		server_queue_keys(batch->source, command, NULL, &batch->keys[i], 1);
		server_queue_keys(batch->target, command, NULL, &batch->keys[i], 1);
	}
	server_flush(batch->source);
	server_flush(batch->target);
}

static bool take_from_both(const struct batch *batch, int type, struct error *error)
{
	return server_reply(batch->source, type, error) && server_reply(batch->target, type, error);
}

static bool compare(struct mover *mover, const struct batch *batch, enum verdict *verdicts,
                    struct error *error)
{
	struct server *source = batch->source, *target = batch->target;
	bool is_plain[MAX_BATCH];

	queue_on_both(batch, "PTTL");
	for (size_t i = 0; i < batch->count; i++) {
		if (!take_from_both(batch, REDIS_REPLY_INTEGER, error))
			return false;
		verdicts[i] = compare_lives(source->reply, target->reply);
	}
	queue_on_both(batch, "DUMP");
	for (size_t i = 0; i < batch->count; i++) {
		if (!take_from_both(batch, REDIS_REPLY_STRING, error))
			return false;
		mover->bytes_read += source->reply->len + target->reply->len;
		if (verdicts[i] == SAME)
			verdicts[i] = compare_dumps(source->reply, target->reply);
		is_plain[i] = verdicts[i] == UNDECIDED &&
		              (uint8_t)*source->reply->str <= LAST_PLAIN_RDB_TYPE &&
		              (uint8_t)*target->reply->str <= LAST_PLAIN_RDB_TYPE;
	}
	for (size_t i = 0; i < batch->count; i++)
		if (is_plain[i] &&
		    !compare_value(mover, batch, &batch->keys[i], &verdicts[i], error))
			return false;
	fence_queue_check(source);
	fence_queue_check(target);
	server_flush(target);
	return fence_check(mover, source, error) && fence_check(mover, target, error);
}

// Copies the keys whose verdict is `least` or above.
static bool copy_some(struct mover *mover, const struct batch *batch, const enum verdict *verdicts,
                      enum verdict least, struct error *error)
{
	struct key keys[MAX_BATCH];
	struct batch some = {batch->source, batch->target, keys, 0};

	for (size_t i = 0; i < batch->count; i++)
		if (verdicts[i] >= least)
			keys[some.count++] = batch->keys[i];
	return batch_copy(mover, &some, error);
}

bool batch_catch_up(struct mover *mover, const struct batch *batch, struct error *error)
{
	enum verdict verdicts[MAX_BATCH];

	return compare(mover, batch, verdicts, error) &&
	       copy_some(mover, batch, verdicts, DIFFERENT, error);
}

// Looks at one key again, until it is the same, is seen to be busy, or has had time to settle.
static bool look_again(struct mover *mover, const struct batch *one, enum verdict *verdict,
                       struct error *error)
{
	for (unsigned round = 0, touches = 0; *verdict == DIFFERENT && round < SETTLE_ROUNDS;) {
		bool is_untouched;

		if (!fence_watch(mover, one->target, one->keys, 1, error) ||
		    !compare(mover, one, verdict, error))
			return false;
		if (*verdict == DIFFERENT)
			usleep(SETTLE_MS * 1000 << round);
		redisAppendCommand(one->target->context, "MULTI");
		if (!server_commit(one->target, 0, &is_untouched, error))
			return false;
		round += is_untouched;
		if (!is_untouched && ++touches == BUSY_TOUCHES)
			*verdict = SAME;
	}
	return true;
}

// What cannot be compared is copied, which proves as much.
bool batch_verify(struct mover *mover, const struct batch *batch, struct error *error)
{
	enum verdict verdicts[MAX_BATCH];

	if (!compare(mover, batch, verdicts, error))
		return false;
	for (size_t i = 0; i < batch->count && !mover->differing; i++) {
		const struct batch one = {batch->source, batch->target, &batch->keys[i], 1};

		if (!look_again(mover, &one, &verdicts[i], error))
			return false;
		mover->differing += verdicts[i] == DIFFERENT;
	}
	return mover->differing || copy_some(mover, batch, verdicts, UNDECIDED, error);
}

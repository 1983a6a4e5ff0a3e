#include "control/transition/lease.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

#define TITLE "ringside lease 1 "

enum { MAX_LEASE_BYTES = 512 };

// One line of text. A lease that was released has no nonce or holder, and keeps its token.
struct record {
	uint64_t token, beat, term_ms, nonce;
	char holder[LEASE_HOLDER_SIZE];
};

// A lease that was never taken reads as a released one, with no bytes.
static bool read_record(struct store *store, const char *name, struct record *record,
                        struct bytes *value, struct error *error)
{
	uint64_t *const numbers[] = {&record->token, &record->beat, &record->term_ms,
	                             &record->nonce};

	*record = (struct record){0};
	*value = (struct bytes){0};
	if (!store->methods->get(store, name, MAX_LEASE_BYTES, value, error))
		return error->kind == ERROR_NOT_FOUND;
	char *at = (char *)value->data;

	if (strncmp(at, TITLE, strlen(TITLE)) != 0 || at[value->size - 1] != '\n')
		return fail(error, "%s/%s is not a lease", store->location, name);
	at += strlen(TITLE);
	for (size_t i = 0; i < COUNT_OF(numbers); i++)
		*numbers[i] = strtoull(at, &at, 10);
	at += *at == ' ';
	snprintf(record->holder, sizeof(record->holder), "%.*s", (int)strcspn(at, "\n"), at);
	return true;
}

static bool write_record(const struct lease *lease, const struct bytes *expected,
                         const struct record *record, struct error *error)
{
	char text[MAX_LEASE_BYTES];
	const int size = snprintf(
		text, sizeof(text), TITLE "%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %s\n",
		record->token, record->beat + 1, record->term_ms, record->nonce, record->holder);

	return lease->store->methods->swap(lease->store, lease->name,
	                                   expected->data ? expected : NULL,
	                                   &(struct bytes){(uint8_t *)text, size}, error);
}

// Counts from when these bytes were first seen, which is after their writer's term began.
static bool has_lapsed(struct lease *lease, const struct record *record, const struct bytes *value,
                       uint64_t read_ns)
{
	const uint64_t digest = XXH3_64bits(value->data, value->size);

	if (digest != lease->seen_digest) {
		lease->rival_is_alive = lease->seen_digest;
		lease->seen_digest = digest;
		lease->seen_ns = clock_now_ns();
	}
	return read_ns > lease->seen_ns + (record->term_ms + record->term_ms / 10) * NS_PER_MS;
}

static bool claim(struct lease *lease, struct record *record, const struct bytes *value, bool raise,
                  uint64_t read_ns, struct error *error)
{
	// The nonce also recognises a write of ours whose outcome was unknown.
	const bool is_ours = record->nonce == lease->nonce;
	char host[64] = "";

	memcpy(lease->holder, record->holder, sizeof(lease->holder));
	if (!is_ours && (raise || (record->nonce && !has_lapsed(lease, record, value, read_ns))))
		return fail_as(error, ERROR_CONFLICT, "%s is held by %s", lease->name,
		               *record->holder ? record->holder : "nobody now");
	if (!is_ours || raise || record->token < lease->token)
		record->token =
			max_u64(max_u64(record->token, lease->token) + 1, lease->lowest_token);
	record->term_ms = lease->term_ms;
	record->nonce = lease->nonce;
	gethostname(host, sizeof(host) - 1);
	snprintf(record->holder, sizeof(record->holder), "%s, process %d", host, getpid());
	if (!write_record(lease, value, record, error))
		return false;
	memcpy(lease->holder, record->holder, sizeof(lease->holder));
	lease->token = record->token;
	lease->held_until_ns = read_ns + lease->term_ms * NS_PER_MS;
	lease->rival_is_alive = false;
	lease->seen_digest = 0;
	return true;
}

static bool hold(struct lease *lease, bool raise, struct error *error)
{
	const uint64_t read_ns = clock_now_ns();
	struct record record;
	struct bytes value;

	while (!lease->nonce)
		if (getentropy(&lease->nonce, sizeof(lease->nonce)))
			return fail(error, "no random number for the lease: %m");
	const bool ok = read_record(lease->store, lease->name, &record, &value, error) &&
	                claim(lease, &record, &value, raise, read_ns, error);

	free(value.data);
	if (!ok && error->kind == ERROR_CONFLICT)
		lease->token = 0;
	return ok;
}

bool lease_hold(struct lease *lease, struct error *error)
{
	return hold(lease, false, error);
}

bool lease_raise(struct lease *lease, struct error *error)
{
	return hold(lease, true, error);
}

bool lease_is_held(const struct lease *lease)
{
	return lease->token && clock_now_ns() < lease->held_until_ns;
}

void lease_release(struct lease *lease)
{
	struct bytes value = {0};
	struct record record;
	struct error ignored;

	if (lease->token && read_record(lease->store, lease->name, &record, &value, &ignored) &&
	    record.nonce == lease->nonce)
		write_record(lease, &value, &(struct record){record.token, record.beat, 0, 0, ""},
		             &ignored);
	free(value.data);
	lease->token = 0;
}

bool lease_read_holder(struct store *store, const char *name, char holder[LEASE_HOLDER_SIZE],
                       struct error *error)
{
	struct record record;
	struct bytes value;
	const bool ok = read_record(store, name, &record, &value, error);

	free(value.data);
	memcpy(holder, record.holder, LEASE_HOLDER_SIZE);
	return ok;
}

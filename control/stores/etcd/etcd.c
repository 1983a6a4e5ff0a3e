// The etcd store. A value is the key <prefix><name>. A large one goes first into
// chunks, <prefix><name>\t<upload>\t<index>, and its key then holds a stub that names the upload.
#include "control/stores/etcd/etcd.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>

#include "control/stores/etcd/watch.h"
#include "snapshot/manifest_text.h"

#define STUB_START "ringside chunks "

enum {
	// The gateway scans a value again at each level of nesting, so a large one is much quicker
	// in a put of its own than in a transaction.
	MAX_WHOLE_BYTES = 64 << 10,
	CHUNK_BYTES = 1 << 20, // etcd takes 1.5 MiB
	KEY_SIZE = 640,
	STUB_SIZE = 80,
	READ_TRIES = 3,
};

struct etcd {
	struct store store;
	struct etcd_address address;
	struct gateway gateway;
	struct watch *watch;
};

struct stub {
	uint64_t upload, size, checksum;
};

static json_t *key_of(const struct etcd *etcd, const char *name, const char *suffix)
{
	char key[KEY_SIZE];

	snprintf(key, sizeof(key), "%s%s%s", etcd->address.prefix, name, suffix);
	return json_base64(key, strlen(key));
}

static json_t *chunk_key(const struct etcd *etcd, const char *name, uint64_t upload, uint64_t index)
{
	char suffix[48];

	snprintf(suffix, sizeof(suffix), "\t%016" PRIx64 "\t%08" PRIx64, upload, index);
	return key_of(etcd, name, suffix);
}

static bool is_stub(const struct bytes *value)
{
	return value->size >= strlen(STUB_START) &&
	       !memcmp(value->data, STUB_START, strlen(STUB_START));
}

static bool needs_chunks(const struct bytes *value)
{
	return value->size > MAX_WHOLE_BYTES || is_stub(value);
}

static struct stub stub_parse(const struct bytes *text)
{
	char *at = (char *)text->data + strlen(STUB_START);
	struct stub stub;

	stub.upload = strtoull(at, &at, 16);
	stub.size = strtoull(at, &at, 10);
	stub.checksum = strtoull(at, &at, 16);
	return stub;
}

// Ranges are linearizable unless they ask not to be.
static bool get_key(struct etcd *etcd, const char *name, json_t *key, struct bytes *value,
                    struct error *error)
{
	json_t *reply =
		gateway_call(&etcd->gateway, "kv/range", json_pack("{so}", "key", key), error);
	const json_t *found = json_array_get(json_object_get(reply, "kvs"), 0);
	const bool ok =
		reply && (found ? json_base64_decode(json_object_get(found, "value"), value, error)
	                        : fail_as(error, ERROR_NOT_FOUND, "%s/%s is not there",
	                                  etcd->store.location, name));

	json_decref(reply);
	return ok;
}

// ERROR_CONFLICT if they are not what the stub promises, as when the value was replaced meanwhile.
static bool get_chunks(struct etcd *etcd, const char *name, const struct stub *stub,
                       struct bytes *value, struct error *error)
{
	struct bytes whole = {malloc(stub->size + 1), 0}, chunk;
	bool ok = whole.data || fail_memory(error);

	for (uint64_t i = 0; ok && whole.size < stub->size; i++) {
		ok = get_key(etcd, name, chunk_key(etcd, name, stub->upload, i), &chunk, error);
		if (!ok)
			break;
		chunk.size = min_u64(chunk.size, stub->size - whole.size);
		memcpy(whole.data + whole.size, chunk.data, chunk.size);
		whole.size += chunk.size;
		free(chunk.data);
	}
	if (ok && XXH3_64bits(whole.data, whole.size) == stub->checksum) {
		whole.data[whole.size] = 0;
		*value = whole;
		return true;
	}
	if (ok || error->kind == ERROR_NOT_FOUND)
		error->kind = ERROR_CONFLICT;
	free(whole.data);
	return false;
}

static bool etcd_get(struct store *store, const char *name, size_t limit, struct bytes *value,
                     struct error *error)
{
	struct etcd *etcd = (struct etcd *)store;
	struct bytes held;

	*value = (struct bytes){0};
	for (int tries = 0; tries < READ_TRIES; tries++) {
		if (!get_key(etcd, name, key_of(etcd, name, ""), &held, error))
			return false;
		if (!is_stub(&held) && held.size <= limit) {
			*value = held;
			return true;
		}
		const struct stub stub =
			is_stub(&held) ? stub_parse(&held) : (struct stub){.size = held.size};

		free(held.data);
		if (stub.size > limit)
			return fail(error, "%s/%s: larger than the limit of %zu bytes",
			            store->location, name, limit);
		if (get_chunks(etcd, name, &stub, value, error))
			return true;
		if (error->kind != ERROR_CONFLICT)
			return false;
	}
	return fail(error, "%s/%s: a chunk is missing or damaged", store->location, name);
}

static bool etcd_list(struct store *store, store_visit_fn *visit, void *context,
                      struct error *error)
{
	struct etcd *etcd = (struct etcd *)store;
	const size_t skip = strlen(etcd->address.prefix);
	char end[KEY_SIZE], last[KEY_SIZE] = "";

	memcpy(end, etcd->address.prefix, skip);
	end[skip - 1]++;
	json_t *reply =
		gateway_call(&etcd->gateway, "kv/range",
	                     json_pack("{so so sb}", "key", key_of(etcd, "", ""), "range_end",
	                               json_base64(end, skip), "keys_only", true),
	                     error);
	const json_t *found = json_object_get(reply, "kvs");
	bool ok = reply;

	for (size_t i = 0; ok && i < json_array_size(found); i++) {
		struct bytes key;

		ok = json_base64_decode(json_object_get(json_array_get(found, i), "key"), &key,
		                        error);
		if (!ok)
			break;
		char *name = (char *)key.data + min_u64(skip, key.size);

		// Chunks sort right after their stub. A slash belongs to a store nested in this
		// one.
		name[strcspn(name, "\t")] = 0;
		if (!strchr(name, '/') && strcmp(name, last) != 0) {
			snprintf(last, sizeof(last), "%s", name);
			visit(context, name);
		}
		free(key.data);
	}
	json_decref(reply);
	return ok;
}

static json_t *deletion(json_t *from, json_t *to)
{
	return json_pack("{s{so so}}", "request_delete_range", "key", from, "range_end", to);
}

static json_t *created(json_t *key, const char *against_zero)
{
	return json_pack("{so ss ss ss}", "key", key, "target", "CREATE", "result", against_zero,
	                 "create_revision", "0");
}

// For deletions, where at worst something stays.
static void call(struct etcd *etcd, const char *method, json_t *request)
{
	json_decref(gateway_call(&etcd->gateway, method, request, &(struct error){0}));
}

static bool put_chunks(struct etcd *etcd, const char *name, uint64_t upload,
                       const struct bytes *value, struct error *error)
{
	for (size_t at = 0; at < value->size; at += CHUNK_BYTES) {
		const size_t size = min_u64(CHUNK_BYTES, value->size - at);
		json_t *reply = gateway_call_text(
			&etcd->gateway, "kv/put",
			json_dump_put(chunk_key(etcd, name, upload, at / CHUNK_BYTES),
		                      value->data + at, size),
			error);

		if (!reply)
			return false;
		json_decref(reply);
	}
	return true;
}

static json_t *upload_deletion(const struct etcd *etcd, const char *name, uint64_t upload)
{
	return deletion(chunk_key(etcd, name, upload, 0),
	                chunk_key(etcd, name, upload, UINT32_MAX));
}

// Takes the conditions and what the key is to hold. Every other upload under the name goes in the
// same transaction: the old value's, and those of writers that died or are about to lose.
static bool commit(struct etcd *etcd, const char *name, json_t *conditions, json_t *held,
                   uint64_t upload, struct error *error)
{
	// clang-format off
	json_t *reply = gateway_call(&etcd->gateway, "kv/txn", json_pack("{so s[{s{so so}} o o]}",
		"compare", conditions,
		"success",
			"request_put", "key", key_of(etcd, name, ""), "value", held,
			deletion(key_of(etcd, name, "\t"), chunk_key(etcd, name, upload, 0)),
			deletion(chunk_key(etcd, name, upload, UINT32_MAX), key_of(etcd, name, "\n"))),
		error);
	// clang-format on
	const bool answered = reply, ok = json_is_true(json_object_get(reply, "succeeded"));

	json_decref(reply);
	if (ok || !answered)
		return ok;
	if (etcd->gateway.deliveries > 1)
		return fail(error, "%s/%s: etcd's reply was lost, so the write may have been made",
		            etcd->store.location, name);
	return fail_as(error, ERROR_CONFLICT, "%s/%s has changed", etcd->store.location, name);
}

// Takes the conditions.
static bool write_if(struct etcd *etcd, const char *name, json_t *conditions,
                     const struct bytes *value, struct error *error)
{
	uint64_t upload = 0;
	char stub[STUB_SIZE];

	if (!needs_chunks(value))
		return commit(etcd, name, conditions, json_base64(value->data, value->size), 0,
		              error);
	// Uploads are deleted whole, so if the first chunk is still there, all are.
	bool ok = (!getentropy(&upload, sizeof(upload)) || fail(error, "no random number: %m")) &&
	          (!json_array_append_new(conditions,
	                                  created(chunk_key(etcd, name, upload, 0), "GREATER")) ||
	           fail_memory(error)) &&
	          put_chunks(etcd, name, upload, value, error);
	const bool may_commit = ok;

	snprintf(stub, sizeof(stub), STUB_START "%016" PRIx64 " %zu %016" PRIx64, upload,
	         value->size, XXH3_64bits(value->data, value->size));
	ok = ok && commit(etcd, name, json_incref(conditions), json_base64(stub, strlen(stub)),
	                  upload, error);
	json_decref(conditions);
	if (!ok && error->kind != ERROR_TIMED_OUT && (!may_commit || error->kind == ERROR_CONFLICT))
		call(etcd, "kv/txn",
		     json_pack("{s[o]}", "success", upload_deletion(etcd, name, upload)));
	return ok;
}

// The stub that stands for `expected`, if that is what the store holds.
static bool find_stub(struct etcd *etcd, const char *name, const struct bytes *expected,
                      struct bytes *held, struct error *error)
{
	const bool exists = get_key(etcd, name, key_of(etcd, name, ""), held, error);

	if (!exists && error->kind != ERROR_NOT_FOUND)
		return false;
	if (exists && is_stub(held) && stub_parse(held).size == expected->size &&
	    stub_parse(held).checksum == XXH3_64bits(expected->data, expected->size))
		return true;
	return fail_as(error, ERROR_CONFLICT, "%s/%s has changed", etcd->store.location, name);
}

static bool etcd_swap(struct store *store, const char *name, const struct bytes *expected,
                      const struct bytes *value, struct error *error)
{
	struct etcd *etcd = (struct etcd *)store;
	struct bytes stub = {0};

	if (expected && needs_chunks(expected) && !find_stub(etcd, name, expected, &stub, error)) {
		free(stub.data);
		return false;
	}
	const struct bytes *held = stub.data ? &stub : expected;
	json_t *key = key_of(etcd, name, "");
	// Comparing the value of a key that is missing fails, even with an empty one.
	json_t *condition =
		held ? json_pack("{so ss ss so}", "key", key, "target", "VALUE", "result", "EQUAL",
	                         "value", json_base64(held->data, held->size))
		     : created(key, "EQUAL");

	free(stub.data);
	return write_if(etcd, name, json_pack("[o]", condition), value, error);
}

static bool etcd_put(struct store *store, const char *name, const struct bytes *value,
                     struct error *error)
{
	return write_if((struct etcd *)store, name, json_array(), value, error);
}

static void etcd_remove(struct store *store, const char *name)
{
	struct etcd *etcd = (struct etcd *)store;

	call(etcd, "kv/deleterange",
	     json_pack("{so so}", "key", key_of(etcd, name, ""), "range_end",
	               key_of(etcd, name, "\n")));
}

static int etcd_rearm_hint(struct store *store)
{
	struct etcd *etcd = (struct etcd *)store;
	char key[KEY_SIZE];

	snprintf(key, sizeof(key), "%s" MANIFEST_NAME, etcd->address.prefix);
	if (!etcd->watch)
		etcd->watch = watch_start(&etcd->gateway, key);
	return etcd->watch ? watch_rearm(etcd->watch) : -1;
}

static void etcd_interrupt(struct store *store)
{
	gateway_interrupt(&((struct etcd *)store)->gateway);
}

static void etcd_close(struct store *store)
{
	struct etcd *etcd = (struct etcd *)store;

	watch_stop(etcd->watch);
	gateway_close(&etcd->gateway);
	free(etcd);
}

struct store *store_open_etcd(const char *location, struct error *error)
{
	static const struct store_methods methods = {
		.get = etcd_get,
		.list = etcd_list,
		.swap = etcd_swap,
		.put = etcd_put,
		.remove = etcd_remove,
		.rearm_hint = etcd_rearm_hint,
		.interrupt = etcd_interrupt,
		.close = etcd_close,
	};
	struct etcd *etcd = calloc(1, sizeof(*etcd));

	if (!etcd) {
		fail_memory(error);
		return NULL;
	}
	etcd->store = (struct store){&methods, etcd->address.location};
	if (etcd_address_parse(&etcd->address, location, error) &&
	    gateway_open(&etcd->gateway, &etcd->address, error))
		return &etcd->store;
	etcd_close(&etcd->store);
	return NULL;
}

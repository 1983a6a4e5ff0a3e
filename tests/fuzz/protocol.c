// The protocol in both directions. After an even first byte comes a request for the responder.
// After an odd one come changes to the responder's replies on their way to the library's client,
// whose socket calls are replaced below.
#include <errno.h>
#include <sys/socket.h>

#include "client/ringside.h"
#include "control/transition/serving.h"
#include "control/transition/succession.h"
#include "engine/responder.h"
#include "tests/fuzz/fuzz.h"

#define RING(name, settings) \
	"{name: " name ", vnodes: 4, " settings ", nodes: [{id: a, zone: x, address: \"h:1\"}, " \
	"{id: bb, zone: y}, {id: c, zone: y}, {id: d, zone: z}, {id: e, zone: z}]}"

struct __attribute__((packed)) change {
	uint8_t reply;  // counted from the first
	uint8_t offset; // or 255, to cut the reply to `value` bytes
	uint8_t value;
};

static struct responder responder;
static struct catalog catalog;
static struct {
	const struct change *changes;
	size_t change_count, sent, received;
	bool is_changed;
	struct datagram replies[256];
} path;

static void seed_request(uint16_t ring_number, enum wire_operation operation, uint8_t flags)
{
	const struct key keys[] = {{"one", 3}, {"a{b}c", 5}};
	uint8_t input[256] = {0}, *bytes = input + 1;
	struct wire_request *request = (struct wire_request *)bytes;

	*request = wire_request_header(operation, ring_number);
	request->flags = flags;
	request->hash_function = operation == WIRE_HASHES ? HASH_XXH3 : 0;
	seed(input, 1 + wire_put_keys(bytes, 255, 90, keys, operation == WIRE_DESCRIBE ? 1 : 2));
}

void fuzz_start(void)
{
	struct snapshot rings[] = {snapshot_of(RING("one", "replicas: 3")),
	                           snapshot_of(RING("two", "replicas: 5, hash_tag: \"{}\"")),
	                           snapshot_of(RING("new", "replicas: 2, seed: 1"))},
			old = snapshot_of(RING("new", "replicas: 2"));
	struct error error;

	require_ok(succession_prepare(&old, &rings[2], false, &error) &&
	           serving_compile(&rings[2], &error));
	rings[2].record.epoch = 3;
	snapshot_free(&old);
	for (size_t i = 0; i < COUNT_OF(rings); i++) {
		catalog_add(&catalog, &rings[i]);
		snapshot_free(&rings[i]);
		for (unsigned operation = WIRE_KEYS; operation <= WIRE_DESCRIBE; operation++)
			for (unsigned flags = 0; flags <= WIRE_FULL; flags++)
				seed_request(i, operation, flags);
		seed((uint8_t[]){2 * i + 1, 9, 50, 1, 9, 14, 0}, 7);
	}
	require(catalog.views[2]->has_second);
	seed((uint8_t[]){1, 3, 50, 0, 3, 52, 0}, 7); // a row that lists node 0 twice
}

// In a block of exactly the request's size, so that a step outside it is seen.
static struct datagram answer(const void *request, size_t size)
{
	struct datagram datagram = {memcpy(malloc(size), request, size), size};
	const size_t silenced = responder_answer(&responder, &catalog, &datagram, 1, 0);

	require(datagram.size <= size && silenced == !datagram.size);
	return datagram;
}

static void check_rows(const struct wire_reply *reply, const uint8_t *body)
{
	const struct view *view = catalog.views[reply->ring_number];
	const bool has_keys = reply->operation == (WIRE_KEYS | WIRE_REPLY);
	uint8_t row[MAX_ROW_SIZE];

	for (size_t i = 0; i < reply->count; i++) {
		const struct key key = {body + 2, load_u16(body)};
		const uint64_t hash =
			has_keys ? hasher_hash(&view->hasher, key.bytes, key.size) : load_u64(body);

		if (view->has_second)
			view_find_in_both(view, &key, &hash, 1, row);
		require(!memcmp((const uint8_t *)(reply + 1) + i * view->row_size,
		                view->has_second ? row : table_find(&view->table, hash),
		                view->row_size));
		body += has_keys ? 2 + key.size : sizeof(hash);
	}
}

static void fuzz_server(const uint8_t *request, size_t size)
{
	const struct datagram alone = answer(request, size), echo = answer(alone.bytes, alone.size);
	const struct wire_reply *reply = wire_read_reply(alone.bytes, alone.size);
	struct datagram burst[3];

	require(!echo.size && !reply == !alone.size);
	require(!reply || reply->id == ((const struct wire_request *)request)->id);
	if (reply && !reply->status && !(reply->flags & WIRE_FULL) &&
	    reply->operation <= (WIRE_HASHES | WIRE_REPLY))
		check_rows(reply, request + WIRE_HEADER_SIZE);
	for (size_t i = 0; i < COUNT_OF(burst); i++)
		burst[i] = (struct datagram){memcpy(malloc(size), request, size), size};
	responder_answer(&responder, &catalog, burst, COUNT_OF(burst), 0);
	for (size_t i = 0; i < COUNT_OF(burst); i++) {
		require(burst[i].size == alone.size &&
		        !memcmp(burst[i].bytes, alone.bytes, alone.size));
		free(burst[i].bytes);
	}
	free(alone.bytes);
	free(echo.bytes);
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
int __wrap_connect(int fd, const struct sockaddr *address, socklen_t size);
ssize_t __wrap_send(int fd, const void *bytes, size_t size, int flags);
ssize_t __wrap_recv(int fd, void *bytes, size_t capacity, int flags);

int __wrap_connect(int fd, const struct sockaddr *address, socklen_t size)
{
	(void)fd, (void)address, (void)size;
	return 0;
}

ssize_t __wrap_send(int fd, const void *bytes, size_t size, int flags)
{
	(void)fd, (void)flags;
	require(size <= WIRE_MAX_DATAGRAM && path.sent < COUNT_OF(path.replies));
	struct datagram reply = answer(bytes, size);

	for (const struct change *c = path.changes; c < path.changes + path.change_count; c++) {
		if (c->reply % 16 != path.sent % 16)
			continue;
		path.is_changed = true;
		if (c->offset == 255)
			reply.size = min_u64(c->value, size);
		else if (c->offset < size)
			reply.bytes[c->offset] = c->value;
	}
	path.replies[path.sent++] = reply;
	return (ssize_t)size;
}

ssize_t __wrap_recv(int fd, void *bytes, size_t capacity, int flags)
{
	(void)fd, (void)flags;
	errno = ECONNREFUSED; // and so no wait
	if (path.received == path.sent)
		return -1;
	const struct datagram reply = path.replies[path.received++];

	require(reply.size <= capacity);
	memcpy(bytes, reply.bytes, reply.size);
	return (ssize_t)reply.size;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static void check_owners(const struct ringside_answer *got, size_t index)
{
	struct ringside_owner owners[RINGSIDE_MAX_OWNERS];

	for (size_t i = ringside_owners(got, index, owners); i-- > 0;) {
		require(ringside_role_name(owners[i].role));
		require(strlen(owners[i].id) + strlen(owners[i].zone) + strlen(owners[i].address) <
		        WIRE_MAX_DATAGRAM);
		for (size_t j = 0; j < i; j++)
			require(owners[j].number != owners[i].number);
	}
}

static void fuzz_client(const struct view *view, const uint8_t *changes, size_t size)
{
	const struct ringside_key keys[] = {{"one", 3}, {"", 0}, {"a{b}c", 5}};
	struct ringside_error error;

	path.changes = (const struct change *)changes;
	path.change_count = size / sizeof(struct change);
	path.is_changed = false;
	path.sent = path.received = 0;
	struct ringside_remote *remote = ringside_remote_open(
		&(struct ringside_remote_options){sizeof(struct ringside_remote_options),
	                                          (const char *[]){"127.0.0.1"}, 1, view->name,
	                                          .attempts = 1},
		&error);
	const struct ringside_answer *got =
		remote ? ringside_remote_lookup(remote, keys, COUNT_OF(keys), &error) : NULL;

	require(got ? got->count == COUNT_OF(keys) : path.is_changed);
	for (size_t i = 0; got && i < got->count; i++)
		check_owners(got, i);
	ringside_remote_close(remote);
	while (path.sent)
		free(path.replies[--path.sent].bytes);
}

void fuzz_one(const uint8_t *data, size_t size)
{
	if (size && data[0] % 2)
		fuzz_client(catalog.views[data[0] / 2 % catalog.count], data + 1, size - 1);
	else if (size)
		fuzz_server(data + 1, size - 1);
}

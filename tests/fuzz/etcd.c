// What etcd replies. libcurl's transfers are replaced below, so nothing reaches a socket.
//
// An input is a digit for the operation, then replies with a zero byte between them: each a digit
// for its HTTP status, and a body.
#include "control/stores/etcd/etcd.h"

#include <stdarg.h>

#include "control/stores/etcd/watch.h"
#include "tests/fuzz/fuzz.h"

#undef curl_easy_setopt
#undef curl_easy_getinfo

enum { LIMIT = 4096 };

static struct {
	const char *next, *end;
	long status;
	curl_write_callback write;
	void *context;
	CURLMsg done;
} server;

CURLcode curl_easy_setopt(CURL *easy, CURLoption option, ...)
{
	va_list values;

	(void)easy;
	va_start(values, option);
	if (option == CURLOPT_WRITEFUNCTION)
		server.write = va_arg(values, curl_write_callback);
	if (option == CURLOPT_WRITEDATA)
		server.context = va_arg(values, void *);
	va_end(values);
	return CURLE_OK;
}

CURLcode curl_easy_getinfo(CURL *easy, CURLINFO info, ...)
{
	va_list values;

	(void)easy;
	require(info == CURLINFO_RESPONSE_CODE);
	va_start(values, info);
	*va_arg(values, long *) = server.status;
	va_end(values);
	return CURLE_OK;
}

CURLMcode curl_multi_perform(CURLM *multi, int *left)
{
	static const long statuses[] = {200, 400, 401, 503};

	(void)multi;
	*left = 0;
	server.done.data.result = server.next < server.end ? CURLE_OK : CURLE_COULDNT_CONNECT;
	if (server.done.data.result)
		return CURLM_OK;
	server.status = statuses[*server.next++ & 3];
	const size_t size = strnlen(server.next, server.end - server.next);

	server.write((char *)server.next, 1, size, server.context);
	server.next += size + 1;
	return CURLM_OK;
}

CURLMsg *curl_multi_info_read(CURLM *multi, int *left)
{
	(void)multi;
	*left = 0;
	return &server.done;
}

CURLMcode curl_multi_poll(CURLM *multi, struct curl_waitfd *fds, unsigned count, int wait_ms,
                          int *ready)
{
	(void)multi, (void)fds, (void)count, (void)wait_ms;
	if (ready)
		*ready = 0;
	return CURLM_OK;
}

#define SEED(text) seed(text, sizeof(text) - 1)
#define REPLY(rest) "0{\"header\":{\"revision\":\"7\"}" rest "}\0"
#define VALUE(base64) REPLY(",\"kvs\":[{\"key\":\"L3AvYQ==\",\"value\":\"" base64 "\"}]")
#define STUB VALUE("cmluZ3NpZGUgY2h1bmtzIDEgMyA3OGFmNWY5NDg5MmYzOTUw") // of "abc"

void fuzz_start(void)
{
	SEED("0" VALUE("YWJj"));
	SEED("0" STUB VALUE("YQ==") VALUE("YmM="));
	SEED("03{\"message\":\"etcdserver: no leader\",\"code\":14}\0" REPLY(""));
	SEED("1" REPLY(",\"kvs\":[{\"key\":\"L3AvYQ==\"},{\"key\":\"L3AvYQkx\"}],\"count\":\"2\""));
	SEED("2" REPLY(",\"succeeded\":true"));
	SEED("2" STUB REPLY(""));
	SEED("3{\"result\":{\"created\":true}}\n\n{\"result\":{\"canceled\":true}}\n");
}

// The hints do not depend on where the transport cuts the stream.
static void fuzz_watch(const char *text, size_t size)
{
	static struct watch_stream whole, cut;
	bool goes_on = true;

	whole.hints = whole.size = cut.hints = cut.size = 0;
	for (size_t i = 0; goes_on && i < size; i++)
		goes_on = watch_stream_feed(&cut, text + i, 1);
	require(watch_stream_feed(&whole, text, size) == goes_on && whole.hints == cut.hints);
}

// The quick reader reads a sound reply as jansson does.
static void fuzz_quick_reader(const char *text, size_t size)
{
	json_t *plain = json_loadb(text, size, 0, NULL), *quick = json_load_reply(text, size);

	require(!plain || json_equal(plain, quick));
	json_decref(plain);
	json_decref(quick);
}

static void visit(void *context, const char *name)
{
	(void)context;
	require(!strpbrk(name, "/\t"));
}

static void fuzz_store(unsigned operation, const char *text, size_t size)
{
	const struct bytes old = {(uint8_t *)"ringside chunks ", 16};
	struct bytes value = {0};
	struct error error;
	struct store *store = store_open_etcd("etcd://127.0.0.1:1/p", &error);
	bool ok;

	require_ok(store);
	server.next = text;
	server.end = text + size;
	if (operation == 0)
		ok = store->methods->get(store, "a", LIMIT, &value, &error);
	else if (operation == 1)
		ok = store->methods->list(store, visit, NULL, &error);
	else
		ok = store->methods->swap(store, "a", size % 2 ? &old : NULL,
		                          &(struct bytes){old.data, size % 3 * 8}, &error);
	if (!ok)
		check_error(&error);
	// An error is never taken for "empty" or for "done".
	require(server.status == 200 || (!ok && error.kind != ERROR_NOT_FOUND));
	require(!ok || operation || (value.size <= LIMIT && !value.data[value.size]));
	free(value.data);
	store_close(store);
}

void fuzz_one(const uint8_t *data, size_t size)
{
	const char *text = (const char *)data + 1;

	if (size < 2)
		return;
	server.status = 0;
	fuzz_quick_reader(text + 1, strnlen(text + 1, size - 2));
	if (data[0] % 4 == 3)
		fuzz_watch(text, size - 1);
	else
		fuzz_store(data[0] % 4, text, size - 1);
}

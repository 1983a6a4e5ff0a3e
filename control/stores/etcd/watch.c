#include "control/stores/etcd/watch.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "control/stores/thread.h"

enum {
	LIFETIME_MS = 60000, // so that one that has died silently is replaced
	MIN_BACKOFF_MS = 50,
	MAX_BACKOFF_MS = 2000,
};

struct watch {
	struct gateway gateway;
	const struct gateway *reads;
	char *key;
	int hint_fd;
	pthread_t thread;
	struct watch_stream stream;
};

static bool take_line(struct watch_stream *stream)
{
	json_t *message = json_loadb(stream->line, stream->size, 0, NULL);
	const json_t *result = json_object_get(message, "result");
	const bool goes_on = result && !json_is_true(json_object_get(result, "canceled"));

	// "created" is one too: the key may have changed before the watch was in place.
	stream->hints += result != NULL;
	stream->size = 0;
	json_decref(message);
	return goes_on;
}

bool watch_stream_feed(struct watch_stream *stream, const char *data, size_t size)
{
	for (const char *c = data; c < data + size; c++) {
		if (*c == '\n') {
			if (stream->size && !take_line(stream))
				return false;
		} else if (stream->size == sizeof(stream->line)) {
			stream->hints++;
			return false;
		} else {
			stream->line[stream->size++] = *c;
		}
	}
	return true;
}

static bool on_data(void *context, const char *data, size_t size)
{
	struct watch *watch = context;
	const unsigned hints = watch->stream.hints;
	const bool goes_on = watch_stream_feed(&watch->stream, data, size);

	if (watch->stream.hints != hints)
		eventfd_write(watch->hint_fd, 1);
	return goes_on;
}

// Each watch starts at the present, so no revision is carried across a compaction or a restore.
static void *keep_watching(void *context)
{
	struct watch *watch = context;

	for (int backoff_ms = MIN_BACKOFF_MS; !watch->gateway.is_interrupted;
	     backoff_ms = (int)min_u64(2 * backoff_ms, MAX_BACKOFF_MS)) {
		const uint64_t start_ns = clock_now_ns();

		watch->stream.size = 0;
		gateway_stream(&watch->gateway, watch->reads, "watch",
		               json_pack("{s{so}}", "create_request", "key",
		                         json_base64(watch->key, strlen(watch->key))),
		               LIFETIME_MS, on_data, watch);
		if (clock_now_ns() - start_ns > MAX_BACKOFF_MS * NS_PER_MS)
			backoff_ms = MIN_BACKOFF_MS;
		gateway_pause(&watch->gateway, backoff_ms);
	}
	return NULL;
}

static void watch_free(struct watch *watch)
{
	if (watch->hint_fd >= 0)
		close(watch->hint_fd);
	gateway_close(&watch->gateway);
	free(watch->key);
	free(watch);
}

struct watch *watch_start(const struct gateway *reads, const char *key)
{
	struct watch *watch = calloc(1, sizeof(*watch));
	struct error ignored; // polling goes on without it

	if (!watch)
		return NULL;
	watch->reads = reads;
	watch->key = strdup(key);
	watch->hint_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (watch->key && watch->hint_fd >= 0 &&
	    gateway_open(&watch->gateway, reads->address, &ignored) &&
	    thread_start(&watch->thread, keep_watching, watch, &ignored))
		return watch;
	watch_free(watch);
	return NULL;
}

int watch_rearm(struct watch *watch)
{
	eventfd_read(watch->hint_fd, &(eventfd_t){0});
	return watch->hint_fd;
}

void watch_stop(struct watch *watch)
{
	if (!watch)
		return;
	gateway_interrupt(&watch->gateway);
	pthread_join(watch->thread, NULL);
	watch_free(watch);
}

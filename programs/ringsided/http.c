// /metrics, /healthz, /readyz and /hot. Read-only.
#include <event2/buffer.h>
#include <event2/http.h>
#include <event2/listener.h>

#include "client/endpoint.h"
#include "programs/ringsided/routing/routing.h"
#include "programs/ringsided/traffic.h"

#define DEFAULT_ADDRESS "127.0.0.1"

enum {
	DEFAULT_PORT = 9420,
	MAX_HEADER_BYTES = 8192,
	TIMEOUT_S = 10,
	STALLED_AFTER_S = 5,
};

static void send_text(struct evhttp_request *request, int status, const char *type)
{
	evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type", type);
	evhttp_send_reply(request, status, NULL, NULL);
}

static void send_verdict(struct evhttp_request *request, const char *trouble)
{
	evbuffer_add_printf(evhttp_request_get_output_buffer(request), "%s\n",
	                    trouble ? trouble : "ok");
	send_text(request, trouble ? HTTP_SERVUNAVAIL : HTTP_OK, "text/plain");
}

static const char *health_trouble(const struct daemon *daemon)
{
	for (unsigned i = 0; i < daemon->worker_count; i++)
		if (counter_read(&daemon->workers[i].polled_at_ns) +
		            STALLED_AFTER_S * NS_PER_SECOND <
		    clock_now_ns())
			return "a worker has stalled";
	return NULL;
}

static void on_healthz(struct evhttp_request *request, void *daemon)
{
	send_verdict(request, health_trouble(daemon));
}

// A store that is away does not count: it would take every daemon out of service at once.
static void on_readyz(struct evhttp_request *request, void *context)
{
	const struct daemon *daemon = context;
	const char *trouble =
		daemon->follower.ring_count ? health_trouble(daemon) : "no ring is loaded";

	send_verdict(request, trouble ? trouble : routing_trouble(daemon));
}

static void on_metrics(struct evhttp_request *request, void *daemon)
{
	metrics_write(daemon, evhttp_request_get_output_buffer(request));
	send_text(request, HTTP_OK, "text/plain; version=0.0.4; charset=utf-8");
}

static int append(const char *bytes, size_t size, void *out)
{
	return evbuffer_add(out, bytes, size);
}

static void on_hot(struct evhttp_request *request, void *daemon)
{
	const char *query = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(request));
	json_t *hot = traffic_describe(daemon, query && !strcmp(query, "keys"));

	json_dump_callback(hot, append, evhttp_request_get_output_buffer(request),
	                   JSON_REAL_PRECISION(6));
	send_text(request, hot ? HTTP_OK : HTTP_INTERNAL, "application/json");
	json_decref(hot);
}

// Out of descriptors, most likely. libevent would log it for every turn of the loop.
static void on_accept_error(struct evconnlistener *listener, void *context)
{
	(void)listener, (void)context;
}

bool http_start(struct daemon *daemon, struct error *error)
{
	const char *given = daemon->settings.metrics, *address = given ? given : DEFAULT_ADDRESS;
	struct endpoint endpoint;

	if (!strcmp(address, "off"))
		return true;
	if (!endpoint_resolve(&endpoint, address, DEFAULT_PORT, error))
		return fail_within(error, "--metrics");
	daemon->http = evhttp_new(daemon->events);
	if (!daemon->http)
		return fail_memory(error);
	struct evconnlistener *listener = evconnlistener_new_bind(
		daemon->events, NULL, NULL,
		LEV_OPT_REUSEABLE | LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, -1,
		(struct sockaddr *)&endpoint.address, (int)endpoint.size);

	if (!listener) {
		fail(error, "no metrics on %s: %m; choose another address with --metrics", address);
		if (!given) // nobody asked for them, and lookups matter more
			daemon_log("%s", error->text);
		return !given;
	}
	evhttp_bind_listener(daemon->http, listener);
	evconnlistener_set_error_cb(listener, on_accept_error);
	evhttp_set_allowed_methods(daemon->http, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
	evhttp_set_max_headers_size(daemon->http, MAX_HEADER_BYTES);
	evhttp_set_max_body_size(daemon->http, 0);
	evhttp_set_timeout(daemon->http, TIMEOUT_S);
	evhttp_set_cb(daemon->http, "/metrics", on_metrics, daemon);
	evhttp_set_cb(daemon->http, "/healthz", on_healthz, daemon);
	evhttp_set_cb(daemon->http, "/readyz", on_readyz, daemon);
	evhttp_set_cb(daemon->http, "/hot", on_hot, daemon);
	return true;
}

#include "control/stores/etcd/gateway.h"

#include <stdio.h>
#include <stdlib.h>

#include "snapshot/file.h"

enum {
	MAX_REPLY_BYTES = 64 << 20,
	PATIENCE = 3, // time-outs for which a call waits out an election
	RETRY_MS = 50,
	GLANCE_MS = 200, // how often a stream looks whether reads have moved
};

enum outcome {
	ANSWERED,
	REJECTED, // as any member would
	STALE_LOGIN,
	BUSY,        // perhaps only for an election
	UNREACHABLE, // asking again at once will not help
};

struct exchange {
	const char *method, *body;
	long timeout_ms;
	gateway_data_fn *on_data;
	void *context;
	const struct gateway *reads; // for a stream
	unsigned sends;
};

static size_t pass_on(char *data, size_t one, size_t size, void *context)
{
	const struct exchange *exchange = context;

	(void)one;
	return exchange->on_data(exchange->context, data, size) ? size : 0;
}

// libcurl itself sends a request again if a kept connection closes without a reply.
static int count_send(void *exchange, char *remote, char *local, int remote_port, int local_port)
{
	(void)remote, (void)local, (void)remote_port, (void)local_port;
	((struct exchange *)exchange)->sends++;
	return CURL_PREREQFUNC_OK;
}

static CURLcode perform(struct gateway *gateway, const struct gateway *reads)
{
	CURLcode result = CURLE_ABORTED_BY_CALLBACK;
	int left;

	curl_multi_add_handle(gateway->multi, gateway->easy);
	while (!gateway->is_interrupted && (!reads || reads->endpoint == gateway->endpoint) &&
	       !curl_multi_perform(gateway->multi, &left)) {
		const CURLMsg *done = curl_multi_info_read(gateway->multi, &left);

		if (done) {
			result = done->data.result;
			break;
		}
		curl_multi_poll(gateway->multi, NULL, 0, GLANCE_MS, NULL);
	}
	curl_multi_remove_handle(gateway->multi, gateway->easy);
	return result;
}

static CURLcode post(struct gateway *gateway, struct exchange *exchange)
{
	const struct etcd_address *address = gateway->address;
	char url[sizeof(*address->endpoints) + 64];
	// Without hasleader, a member that is cut off stays silent rather than say so.
	struct curl_slist login = {gateway->login, NULL},
			  expect = {"Expect:", gateway->login ? &login : NULL},
			  leader = {"Grpc-Metadata-hasleader: true", &expect},
			  headers = {"Content-Type: application/json", &leader};

	snprintf(url, sizeof(url), "http%s://%s/v3/%s", address->has_tls ? "s" : "",
	         address->endpoints[gateway->endpoint], exchange->method);
	curl_easy_setopt(gateway->easy, CURLOPT_URL, url);
	curl_easy_setopt(gateway->easy, CURLOPT_HTTPHEADER, &headers);
	curl_easy_setopt(gateway->easy, CURLOPT_POSTFIELDS, exchange->body);
	curl_easy_setopt(gateway->easy, CURLOPT_TIMEOUT_MS, exchange->timeout_ms);
	curl_easy_setopt(gateway->easy, CURLOPT_WRITEDATA, exchange);
	curl_easy_setopt(gateway->easy, CURLOPT_PREREQDATA, exchange);
	return perform(gateway, exchange->reads);
}

static bool collect(void *reply, const char *data, size_t size)
{
	return ftell(reply) + size <= MAX_REPLY_BYTES && fwrite(data, 1, size, reply) == size;
}

static enum outcome judge(struct gateway *gateway, const json_t *reply, struct error *error)
{
	const char *message = json_string_value(json_object_get(reply, "message"));
	long status = 0;

	curl_easy_getinfo(gateway->easy, CURLINFO_RESPONSE_CODE, &status);
	// Empty fields are left out, so only the header tells "no keys" from no answer.
	if (status == 200 && json_is_object(json_object_get(reply, "header")))
		return ANSWERED;
	if (!message) {
		fail(error, "HTTP status %ld, and no reply of etcd's JSON gateway", status);
		return UNREACHABLE;
	}
	fail(error, "%s%s", message,
	     strstr(message, "user name is empty") ? "; add ?user=NAME&password-file=FILE" : "");
	if (status == 401 || strstr(message, "revision of auth store is old"))
		return STALE_LOGIN;
	return status >= 500 || status == 408 ? BUSY : REJECTED;
}

// One request to one member.
static enum outcome ask(struct gateway *gateway, const char *method, const char *body,
                        json_t **reply, struct error *error)
{
	char *text = NULL;
	size_t size = 0;
	FILE *stream = open_memstream(&text, &size);
	struct exchange exchange = {method, body, gateway->address->timeout_ms, collect, stream,
	                            NULL,   0};
	const CURLcode result = stream ? post(gateway, &exchange) : CURLE_OUT_OF_MEMORY;
	enum outcome outcome = exchange.sends && result != CURLE_RECV_ERROR ? BUSY : UNREACHABLE;

	if (stream)
		fclose(stream);
	*reply = result ? NULL : json_load_reply(text, size);
	free(text);
	if (result)
		fail(error, "%s", curl_easy_strerror(result));
	else
		outcome = judge(gateway, *reply, error);
	gateway->deliveries += exchange.sends - (outcome == REJECTED || outcome == STALE_LOGIN);
	if (outcome != ANSWERED) {
		json_decref(*reply);
		*reply = NULL;
	}
	return outcome;
}

// Reads the file each time, so that a password can be changed under a running daemon.
static char *login_request(const struct etcd_address *address, struct error *error)
{
	char *password = file_read_password(address->password_file, error);

	if (!password)
		return NULL;
	json_t *request = json_pack("{ss ss}", "name", address->user, "password", password);
	char *body = json_dumps(request, JSON_COMPACT);

	if (!body)
		fail(error, "the user's name or password is not UTF-8");
	json_decref(request);
	free(password);
	return body;
}

static void log_out(struct gateway *gateway)
{
	free(gateway->login);
	gateway->login = NULL;
}

static enum outcome log_in(struct gateway *gateway, struct error *error)
{
	if (gateway->login || !gateway->address->user)
		return ANSWERED;
	const unsigned deliveries = gateway->deliveries;
	char *body = login_request(gateway->address, error);
	json_t *reply = NULL;
	const enum outcome outcome =
		body ? ask(gateway, "auth/authenticate", body, &reply, error) : REJECTED;
	const char *token = json_string_value(json_object_get(reply, "token"));

	if (token && !strpbrk(token, "\r\n") &&
	    asprintf(&gateway->login, "Authorization: %s", token) < 0)
		gateway->login = NULL;
	gateway->deliveries = deliveries;
	json_decref(reply);
	free(body);
	return outcome;
}

static enum outcome try_member(struct gateway *gateway, const char *method, const char *body,
                               json_t **reply, struct error *error)
{
	enum outcome outcome = STALE_LOGIN;

	for (int tries = 0; tries < 2 && outcome == STALE_LOGIN; tries++) {
		outcome = log_in(gateway, error);
		if (outcome == ANSWERED)
			outcome = ask(gateway, method, body, reply, error);
		// Some versions answer an expired token by closing the connection.
		if (outcome != ANSWERED && outcome != REJECTED)
			log_out(gateway);
	}
	return outcome;
}

// The causes come in the order of the address, so that one outage keeps one text.
static void fail_unreachable(const struct etcd_address *address, const struct error *causes,
                             struct error *error)
{
	char text[sizeof(error->text)] = "";

	for (size_t i = 0, at = 0; i < address->endpoint_count && at < sizeof(text); i++)
		at += snprintf(text + at, sizeof(text) - at, "%s%s: %s", i ? "; " : "",
		               address->endpoints[i], causes[i].text);
	fail_as(error, ERROR_TIMED_OUT, "no member of etcd answers: %s", text);
}

static json_t *try_members(struct gateway *gateway, const char *method, const char *body,
                           struct error *error)
{
	const struct etcd_address *address = gateway->address;
	const uint64_t deadline_ns = clock_now_ns() + PATIENCE * NS_PER_MS * address->timeout_ms;
	struct error causes[MAX_ENDPOINTS];
	json_t *reply = NULL;

	for (;; gateway_pause(gateway, RETRY_MS)) {
		bool has_hope = false;

		for (unsigned i = 0; i < address->endpoint_count; i++) {
			struct error *cause = &causes[gateway->endpoint];
			const enum outcome outcome =
				try_member(gateway, method, body, &reply, cause);

			if (outcome == REJECTED)
				fail(error, "%s: %s", address->location, cause->text);
			if (outcome == ANSWERED || outcome == REJECTED)
				return reply;
			has_hope |= outcome == BUSY;
			gateway->endpoint = (gateway->endpoint + 1) % address->endpoint_count;
		}
		if (!has_hope || gateway->is_interrupted || clock_now_ns() > deadline_ns)
			break;
	}
	fail_unreachable(address, causes, error);
	return NULL;
}

json_t *gateway_call_text(struct gateway *gateway, const char *method, char *body,
                          struct error *error)
{
	gateway->deliveries = 0;
	if (!body) {
		fail_memory(error);
		return NULL;
	}
	json_t *reply = try_members(gateway, method, body, error);

	free(body);
	return reply;
}

json_t *gateway_call(struct gateway *gateway, const char *method, json_t *request,
                     struct error *error)
{
	char *body = json_dumps(request, JSON_COMPACT);

	json_decref(request);
	return gateway_call_text(gateway, method, body, error);
}

void gateway_stream(struct gateway *gateway, const struct gateway *reads, const char *method,
                    json_t *request, long timeout_ms, gateway_data_fn *on_data, void *context)
{
	char *body = json_dumps(request, JSON_COMPACT);
	struct error ignored; // reads meet the same trouble, and report it

	json_decref(request);
	gateway->endpoint = reads->endpoint;
	if (body && log_in(gateway, &ignored) == ANSWERED)
		post(gateway,
		     &(struct exchange){method, body, timeout_ms, on_data, context, reads, 0});
	log_out(gateway); // a stream does not keep its token from expiring
	free(body);
}

void gateway_pause(struct gateway *gateway, int wait_ms)
{
	if (!gateway->is_interrupted)
		curl_multi_poll(gateway->multi, NULL, 0, wait_ms, NULL);
}

bool gateway_open(struct gateway *gateway, const struct etcd_address *address, struct error *error)
{
	CURL *easy = curl_easy_init();

	*gateway = (struct gateway){.address = address, .multi = curl_multi_init(), .easy = easy};
	if (!gateway->multi || !easy)
		return fail_memory(error);
	curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(easy, CURLOPT_PROXY, ""); // whatever the environment says
	curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
	curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, 256L << 10);
	curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)address->timeout_ms);
	curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, pass_on);
	curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, count_send);
	curl_easy_setopt(easy, CURLOPT_SSLCERT, address->cert);
	curl_easy_setopt(easy, CURLOPT_SSLKEY, address->key);
	if (address->ca) { // then no other is trusted
		curl_easy_setopt(easy, CURLOPT_CAINFO, address->ca);
		curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
	}
	return true;
}

void gateway_interrupt(struct gateway *gateway)
{
	gateway->is_interrupted = true;
	curl_multi_wakeup(gateway->multi);
}

void gateway_close(struct gateway *gateway)
{
	curl_easy_cleanup(gateway->easy);
	curl_multi_cleanup(gateway->multi);
	log_out(gateway);
}

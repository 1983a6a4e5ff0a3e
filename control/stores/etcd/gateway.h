// Calls to etcd's JSON gateway, with failover among members and logging in. One thread uses one.
#pragma once

#include <curl/curl.h>

#include "control/stores/etcd/address.h"
#include "control/stores/etcd/bodies.h"

struct gateway {
	const struct etcd_address *address;
	CURLM *multi; // holds the connections
	CURL *easy;
	char *login;                 // the Authorization header, or NULL before logging in
	_Atomic unsigned endpoint;   // the one to try first; its own thread writes, a watch reads
	_Atomic bool is_interrupted; // any thread writes
	// How often the last call's request went out and was not plainly turned away. Above one,
	// the reply may be to a repeat of something that had already taken effect.
	unsigned deliveries;
};

// Close it on failure too.
bool gateway_open(struct gateway *gateway, const struct etcd_address *address, struct error *error);
void gateway_interrupt(struct gateway *gateway);
void gateway_close(struct gateway *gateway);

// Takes the request, where NULL means that memory ran out. Returns the reply, or NULL.
json_t *gateway_call(struct gateway *gateway, const char *method, json_t *request,
                     struct error *error);
json_t *gateway_call_text(struct gateway *gateway, const char *method, char *body,
                          struct error *error);

// Returns false to end the stream.
typedef bool gateway_data_fn(void *context, const char *data, size_t size);

// Takes the request, and sends it to the member that `reads` is using. Passes on the reply as it
// comes, until it ends, `reads` moves to another member, or the time is up.
void gateway_stream(struct gateway *gateway, const struct gateway *reads, const char *method,
                    json_t *request, long timeout_ms, gateway_data_fn *on_data, void *context);

// Waits, unless it is interrupted.
void gateway_pause(struct gateway *gateway, int wait_ms);

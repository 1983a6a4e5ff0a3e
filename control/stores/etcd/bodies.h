// The JSON that goes to etcd's gateway and comes back.
#pragma once

#include <jansson.h>

#include "snapshot/snapshot.h"

// The gateway has keys and values in base64, and leaves out empty ones. Decoding adds a zero byte.
json_t *json_base64(const void *data, size_t size);
bool json_base64_decode(const json_t *text, struct bytes *value, struct error *error);

// json_loadb(), but quick on a reply with one large value.
json_t *json_load_reply(const char *text, size_t size);
// The text of a put, as quickly. Takes the key, from json_base64().
char *json_dump_put(json_t *key, const void *value, size_t size);

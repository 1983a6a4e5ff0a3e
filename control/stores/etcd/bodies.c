#include "control/stores/etcd/bodies.h"

#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>

json_t *json_base64(const void *data, size_t size)
{
	unsigned char *text = malloc(size / 3 * 4 + 5);
	json_t *string =
		text ? json_stringn_nocheck((char *)text, EVP_EncodeBlock(text, data, (int)size))
		     : NULL;

	free(text);
	return string;
}

bool json_base64_decode(const json_t *string, struct bytes *value, struct error *error)
{
	const char *text = string ? json_string_value(string) : "";
	const size_t length = json_string_length(string);

	*value = (struct bytes){malloc(length / 4 * 3 + 4), 0};
	if (!value->data)
		return fail_memory(error);
	const int size =
		text ? EVP_DecodeBlock(value->data, (const uint8_t *)text, (int)length) : -1;

	if (size < 0 || (size_t)size * 4 != length * 3) {
		free(value->data);
		value->data = NULL;
		return fail(error, "etcd sent something that is not base64");
	}
	// It counts the padding too.
	value->size = size ? size - (text[length - 1] == '=') - (text[length - 2] == '=') : 0;
	value->data[value->size] = 0;
	return true;
}

// jansson reads a string a character at a time, which for a snapshot takes longer than all the rest
// of an epoch's way. So the value is lifted out first, and put back in the tree. An escape, of
// which the text has no other, marks its place. NULL unless that turns out to be the first key's
// value.
static json_t *load_around_value(const char *text, size_t size)
{
	static const char field[] = "\"value\":\"", mark[] = "\\b";
	const char *start = memmem(text, size, field, strlen(field)), *stop = text + size;

	if (!start || memchr(text, '\\', size))
		return NULL;
	start += strlen(field);
	const char *end = memchr(start, '"', stop - start);
	char *rest;

	if (!end || asprintf(&rest, "%.*s%s%.*s", (int)(start - text), text, mark,
	                     (int)(stop - end), end) < 0)
		return NULL;
	json_t *reply = json_loads(rest, 0, NULL);
	json_t *value = json_object_get(json_array_get(json_object_get(reply, "kvs"), 0), "value");

	free(rest);
	if (json_is_string(value) && !strcmp(json_string_value(value), "\b") &&
	    !json_string_setn_nocheck(value, start, end - start))
		return reply;
	json_decref(reply);
	return NULL;
}

json_t *json_load_reply(const char *text, size_t size)
{
	json_t *reply = load_around_value(text, size);

	return reply ? reply : json_loadb(text, size, 0, NULL);
}

char *json_dump_put(json_t *key, const void *value, size_t size)
{
	char *text = key ? malloc(json_string_length(key) + size / 3 * 4 + 32) : NULL;

	if (text) {
		char *at = text +
		           sprintf(text, "{\"key\":\"%s\",\"value\":\"", json_string_value(key));

		stpcpy(at + EVP_EncodeBlock((uint8_t *)at, value, (int)size), "\"}");
	}
	json_decref(key);
	return text;
}

#include <openssl/evp.h>
#include <stdlib.h>

#include "control/stores/etcd/gateway.h"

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

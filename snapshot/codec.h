// Little-endian fields to and from a snapshot's bytes.
#pragma once

#include "engine/hash.h"

// With neither `to` nor `digest` it only measures.
struct writer {
	uint8_t *to;
	XXH3_state_t *digest;
	size_t size;
};

// A read past the end gives zeros and sets `overrun`, so that callers check once.
struct reader {
	const uint8_t *at;
	size_t left;
	bool overrun;
};

static inline void put_bytes(struct writer *writer, const void *bytes, size_t size)
{
	if (writer->to && size)
		memcpy(writer->to + writer->size, bytes, size);
	if (writer->digest && size)
		XXH3_64bits_update(writer->digest, bytes, size);
	writer->size += size;
}

static inline void put_number(struct writer *writer, uint64_t value, size_t size)
{
	put_bytes(writer, &value, size);
}

static inline void put_text(struct writer *writer, const char *text)
{
	put_bytes(writer, text, strlen(text) + 1);
}

// NULL on an overrun.
static inline const uint8_t *take_bytes(struct reader *reader, size_t size)
{
	const uint8_t *bytes = reader->at;

	if (reader->overrun || size > reader->left) {
		reader->overrun = true;
		return NULL;
	}
	reader->at += size;
	reader->left -= size;
	return bytes;
}

static inline void take_into(struct reader *reader, void *to, size_t size)
{
	const uint8_t *bytes = take_bytes(reader, size);

	if (bytes)
		memcpy(to, bytes, size);
	else
		memset(to, 0, size);
}

static inline uint64_t take_number(struct reader *reader, size_t size)
{
	uint64_t value = 0;

	take_into(reader, &value, size);
	return value;
}

static inline const char *take_text(struct reader *reader)
{
	const uint8_t *text =
		take_bytes(reader, strnlen((const char *)reader->at, reader->left) + 1);

	return text ? (const char *)text : "";
}

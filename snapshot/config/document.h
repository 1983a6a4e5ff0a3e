// Reads a YAML or JSON file as a stream, so that a limit is met before memory is spent. Scalars
// stay text until the caller's schema converts them: a zone may be called `no`.
#pragma once

#include <yaml.h>

#include "snapshot/snapshot.h"

#define MAX_DOCUMENT_BYTES ((size_t)64 << 20)

enum { MAX_DOCUMENT_DEPTH = 16 };

struct document {
	const char *path;
	struct error *error;
	struct bytes text;
	yaml_parser_t parser;
	yaml_event_t event; // the start of the value that is to be read next
	int depth;
};

struct position {
	uint32_t line, column; // from 1
};

// A visitor reads exactly one value, with one of the functions below.
typedef bool document_value_fn(struct document *document, void *context);
typedef bool document_entry_fn(struct document *document, const char *key, struct position at,
                               void *context);

// Opens the file ("-" is standard input) and visits its only document.
bool document_read(const char *path, document_value_fn *visit, void *context, struct error *error);

// `what` names the value in messages. A null reads as an empty list.
bool document_mapping(struct document *document, const char *what, document_entry_fn *visit,
                      void *context);
bool document_list(struct document *document, const char *what, document_value_fn *visit,
                   void *context);
// The text lasts until the visitor returns. A null reads as "".
bool document_scalar(struct document *document, const char *what, const char **text);
bool document_skip(struct document *document);

// Finds a mapping's key among up to 64 `keys`, which end with NULL, and refuses one seen before.
bool document_match_key(struct document *document, const char *key, struct position at,
                        const char *const *keys, uint64_t *seen, unsigned *index);

static inline bool document_at_list(const struct document *document)
{
	return document->event.type == YAML_SEQUENCE_START_EVENT;
}

struct position document_position(const struct document *document);

// Puts "file:line:column: " before the document's error, and returns false.
bool document_blame(struct document *document, struct position at);

#include "snapshot/config/document.h"

#include <stdlib.h>

#include "snapshot/config/text.h"
#include "snapshot/file.h"

static struct position position_of(yaml_mark_t mark)
{
	return (struct position){mark.line + 1, mark.column + 1};
}

static struct position position_at(const struct document *document, size_t offset)
{
	struct position at = {1, 1};

	for (size_t i = 0; i < min_u64(offset, document->text.size); i++)
		at = document->text.data[i] == '\n' ? (struct position){at.line + 1, 1}
		                                    : (struct position){at.line, at.column + 1};
	return at;
}

struct position document_position(const struct document *document)
{
	return position_of(document->event.start_mark);
}

bool document_blame(struct document *document, struct position at)
{
	return fail_within(document->error, "%s:%u:%u", document->path, at.line, at.column);
}

static bool blame_here(struct document *document)
{
	return document_blame(document, document_position(document));
}

static bool blame_parser(struct document *document)
{
	const yaml_parser_t *parser = &document->parser;
	struct position at = position_of(parser->problem_mark);

	if (parser->error == YAML_MEMORY_ERROR)
		return fail_memory(document->error);
	if (parser->error == YAML_READER_ERROR) { // it gives an offset and no line
		at = position_at(document, parser->problem_offset);
		fail(document->error, "%s; save the file as UTF-8 text", parser->problem);
	} else if (parser->context) {
		fail(document->error, "%s (%s from line %zu)", parser->problem, parser->context,
		     parser->context_mark.line + 1);
	} else {
		fail(document->error, "%s", parser->problem);
	}
	return document_blame(document, at);
}

static bool advance(struct document *document)
{
	yaml_event_delete(&document->event);
	if (!yaml_parser_parse(&document->parser, &document->event))
		return blame_parser(document);
	switch (document->event.type) {
	case YAML_MAPPING_START_EVENT:
	case YAML_SEQUENCE_START_EVENT:
		if (++document->depth <= MAX_DOCUMENT_DEPTH)
			return true;
		fail(document->error, "nested deeper than the limit of %d", MAX_DOCUMENT_DEPTH);
		return blame_here(document);
	case YAML_MAPPING_END_EVENT:
	case YAML_SEQUENCE_END_EVENT:
		document->depth--;
		return true;
	case YAML_ALIAS_EVENT:
		fail(document->error, "aliases such as *%s are not supported; write the value out",
		     document->event.data.alias.anchor);
		return blame_here(document);
	default:
		return true;
	}
}

bool document_skip(struct document *document)
{
	const int outside = document->depth - 1;

	if (document->event.type != YAML_SCALAR_EVENT)
		while (document->depth > outside)
			if (!advance(document))
				return false;
	return true;
}

static bool wrong_kind(struct document *document, const char *what, const char *expected)
{
	const struct position at = document_position(document);

	if (!document_skip(document)) // too deep, or not YAML at all, is the better message
		return false;
	fail(document->error, "%s must be %s", what, expected);
	return document_blame(document, at);
}

static bool at_null(const struct document *document)
{
	const yaml_event_t *event = &document->event;

	if (event->type != YAML_SCALAR_EVENT || event->data.scalar.style != YAML_PLAIN_SCALAR_STYLE)
		return false;
	const char *text = (const char *)event->data.scalar.value;

	return !*text || !strcmp(text, "~") || !strcmp(text, "null");
}

bool document_scalar(struct document *document, const char *what, const char **text)
{
	*text = "";
	if (document->event.type != YAML_SCALAR_EVENT)
		return wrong_kind(document, what,
		                  "a single value (quote it if it has brackets or braces)");
	if (at_null(document))
		return true;
	*text = (const char *)document->event.data.scalar.value;
	if (strlen(*text) == document->event.data.scalar.length)
		return true;
	fail(document->error, "%s holds a zero byte", what);
	return blame_here(document);
}

bool document_mapping(struct document *document, const char *what, document_entry_fn *visit,
                      void *context)
{
	if (document->event.type != YAML_MAPPING_START_EVENT)
		return wrong_kind(document, what, "a mapping of `key: value`");
	while (advance(document)) {
		const char *key;

		if (document->event.type == YAML_MAPPING_END_EVENT)
			return true;
		if (!document_scalar(document, "a key", &key))
			return false;
		yaml_event_t key_event = document->event;

		document->event = (yaml_event_t){0};
		const bool ok = advance(document) &&
		                visit(document, key, position_of(key_event.start_mark), context);

		yaml_event_delete(&key_event);
		if (!ok)
			return false;
	}
	return false;
}

bool document_list(struct document *document, const char *what, document_value_fn *visit,
                   void *context)
{
	if (at_null(document))
		return true;
	if (!document_at_list(document))
		return wrong_kind(document, what, "a list");
	while (advance(document)) {
		if (document->event.type == YAML_SEQUENCE_END_EVENT)
			return true;
		if (!visit(document, context))
			return false;
	}
	return false;
}

bool document_match_key(struct document *document, const char *key, struct position at,
                        const char *const *keys, uint64_t *seen, unsigned *index)
{
	if (!text_to_choice(key, keys, index, document->error)) {
		error_prefix(document->error, "unknown key");
		return document_blame(document, at);
	}
	if (*seen >> *index & 1) {
		fail(document->error, "duplicate key \"%s\"", key);
		return document_blame(document, at);
	}
	*seen |= UINT64_C(1) << *index;
	return true;
}

// Moves to the value of the next document that is not blank, or to the end of the stream.
static bool advance_to_content(struct document *document)
{
	while (advance(document)) {
		const yaml_event_type_t type = document->event.type;

		if (type != YAML_STREAM_START_EVENT && type != YAML_DOCUMENT_START_EVENT &&
		    type != YAML_DOCUMENT_END_EVENT && !at_null(document))
			return true;
	}
	return false;
}

static bool visit_only_document(struct document *document, document_value_fn *visit, void *context)
{
	if (!advance_to_content(document))
		return false;
	if (document->event.type == YAML_STREAM_END_EVENT)
		return fail(document->error, "%s: the file is empty", document->path);
	if (!visit(document, context) || !advance_to_content(document))
		return false;
	if (document->event.type == YAML_STREAM_END_EVENT)
		return true;
	fail(document->error, "a second document; a file holds one");
	return blame_here(document);
}

// It comes with text pasted from a page, looks like a space, and is part of a word to YAML.
static void mention_no_break_space(const struct document *document)
{
	const uint8_t *found = memmem(document->text.data, document->text.size, "\xc2\xa0", 2);
	const struct error cause = *document->error;

	if (found)
		fail_as(document->error, cause.kind, "%s (line %u holds a no-break space)",
		        cause.text, position_at(document, found - document->text.data).line);
}

bool document_read(const char *path, document_value_fn *visit, void *context, struct error *error)
{
	struct document document = {.path = path, .error = error};

	if (!file_read_input(path, MAX_DOCUMENT_BYTES, &document.text, error))
		return false;
	bool ok = yaml_parser_initialize(&document.parser) || fail_memory(error);

	if (ok) {
		yaml_parser_set_input_string(&document.parser, document.text.data,
		                             document.text.size);
		ok = visit_only_document(&document, visit, context);
		yaml_event_delete(&document.event);
		yaml_parser_delete(&document.parser);
	}
	if (!ok)
		mention_no_break_space(&document);
	free(document.text.data);
	return ok;
}

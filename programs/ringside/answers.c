#include "programs/ringside/answers.h"

#include <inttypes.h>
#include <stdlib.h>

#include "engine/row.h"
#include "programs/ringside/output.h"
#include "snapshot/config/key_lines.h"

enum {
	MAX_OWNER_TEXT = 128 + ESCAPED_SIZE(MAX_ID_BYTES + MAX_ZONE_BYTES + MAX_ADDRESS_BYTES),
	MAX_LINE = 256 + 8 * MAX_KEY_LINE_BYTES + MAX_ROW_WIDTH * MAX_OWNER_TEXT,
	FLUSH_AT = 64 << 10,
	MARK_KINDS = 4,
	SHORT_TEXT = 32, // copied whole, which is quicker than a call to copy less
};

// An owner's text is made once, and copied from then on.
struct owner_text {
	char *text;
	uint32_t size;
	unsigned mark;
};

struct answer_printer {
	bool as_json, hex_keys;
	uint64_t nodes_digest;
	struct owner_text owners[(UINT16_MAX + 1) * MARK_KINDS]; // see known_text()
	char buffer[FLUSH_AT + MAX_LINE];
};

struct answer_printer *answer_printer_open(bool as_json, bool hex_keys)
{
	struct answer_printer *printer = calloc(1, sizeof(*printer));

	if (printer) {
		printer->as_json = as_json;
		printer->hex_keys = hex_keys;
	}
	return printer;
}

static void forget_owners(struct answer_printer *printer)
{
	for (size_t i = 0; i < COUNT_OF(printer->owners); i++) {
		struct owner_text *owner = &printer->owners[i];

		if (owner->text) {
			free(owner->text);
			*owner = (struct owner_text){0};
		}
	}
}

void answer_printer_close(struct answer_printer *printer)
{
	if (printer)
		forget_owners(printer);
	free(printer);
}

static char *append_field(char *to, const char *before, const char *text)
{
	return output_json_string(stpcpy(to, before), text, strlen(text));
}

static char *append_owner(char *to, const struct ringside_owner *owner, bool as_json)
{
	const char *role = ringside_role_name(owner->role);

	if (!as_json) {
		to = output_escaped(to, owner->id, strlen(owner->id), ',');
		if (owner->role > RINGSIDE_REPLICA)
			to += sprintf(to, " (%s)", role);
		return stpcpy(to, owner->up ? "" : " (down)");
	}
	to = append_field(to, "{\"id\": ", owner->id);
	to = append_field(to, ", \"zone\": ", owner->zone);
	to = append_field(to, ", \"address\": ", owner->address);
	to = append_field(to, ", \"role\": ", role);
	return stpcpy(to, owner->up ? ", \"up\": true}" : ", \"up\": false}");
}

static __attribute__((noinline)) char *append_new_owner(struct owner_text *known, char *to,
                                                        const struct ringside_answer *answer,
                                                        size_t index, unsigned place, bool as_json)
{
	struct ringside_owner owners[RINGSIDE_MAX_OWNERS];

	ringside_owners(answer, index, owners);
	char *end = append_owner(to, &owners[place], as_json);

	free(known->text);
	known->size = end - to;
	known->mark = row_mark(answer->rows + index * answer->row_size, place);
	known->text = calloc(1, known->size + SHORT_TEXT);
	if (known->text)
		memcpy(known->text, to, known->size);
	return end;
}

// The marks that one node has at one time mostly differ in kind.
static struct owner_text *known_text(struct answer_printer *printer, size_t node, size_t mark)
{
	return &printer->owners[node * MARK_KINDS + (mark > ROLE_REPLICA ? 2 : 0) + mark % 2];
}

static char *append_owners(struct answer_printer *printer, char *to,
                           const struct ringside_answer *answer, size_t index)
{
	const uint8_t *row = answer->rows + index * answer->row_size;
	const unsigned width = answer->width;

	for (unsigned i = 0, mark; i < width && (mark = row_mark(row, i)); i++) {
		struct owner_text *known = known_text(printer, row_node(row, width, i), mark);
		const uint32_t size = known->size;

		if (i)
			to = stpcpy(to, ", ") - !printer->as_json;
		if (UNLIKELY(!known->text || known->mark != mark))
			to = append_new_owner(known, to, answer, index, i, printer->as_json);
		else if (size <= SHORT_TEXT)
			to = (char *)memcpy(to, known->text, SHORT_TEXT) + size;
		else
			to = mempcpy(to, known->text, size);
	}
	return to;
}

static char *append_json_key(char *to, const struct ringside_key *key, bool hex)
{
	to = stpcpy(to, "{\"key\": ");
	if (!hex) {
		const char *start = to;

		to = output_json_string(to, key->bytes, key->size);
		if (*start == '"')
			return to;
		to = stpcpy(to, ", \"key_hex\": "); // JSON cannot hold it as text
	}
	return stpcpy(output_hex_bytes(stpcpy(to, "\""), key->bytes, key->size), "\"");
}

static char *append_json_flags(char *to, unsigned flags)
{
	static const char *const names[] = {"under_replicated", "short_of_zones", "hot",
	                                    "no_owner"};
	const char *before = ", \"flags\": [";

	for (unsigned i = 0; i < COUNT_OF(names); i++) {
		if (flags >> i & 1) {
			to = append_field(to, before, names[i]);
			before = ", ";
		}
	}
	return stpcpy(to, "]");
}

bool answer_printer_print(struct answer_printer *printer, const struct ringside_answer *answer,
                          const struct ringside_key *keys, struct error *error)
{
	char middle[64], *at = printer->buffer;
	const size_t middle_size =
		sprintf(middle, "\", \"epoch\": %" PRIu64 ", \"owners\": [", answer->epoch);

	if (printer->nodes_digest && printer->nodes_digest != answer->nodes_digest)
		forget_owners(printer);
	printer->nodes_digest = answer->nodes_digest;
	for (size_t i = 0; i < answer->count; i++) {
		if (printer->as_json) {
			at = append_json_key(at, &keys[i], printer->hex_keys);
			at = output_hex(
				stpcpy(at, ", \"hash\": \""),
				ringside_hash(&answer->hasher, keys[i].bytes, keys[i].size));
			at = append_owners(printer, mempcpy(at, middle, middle_size), answer, i);
			*at++ = ']';
			if (ringside_flags(answer, i))
				at = append_json_flags(at, ringside_flags(answer, i));
			*at++ = '}';
		} else {
			at = printer->hex_keys
			             ? output_hex_bytes(at, keys[i].bytes, keys[i].size)
			             : output_escaped(at, keys[i].bytes, keys[i].size, '\t');
			*at++ = '\t';
			at = append_owners(printer, at, answer, i);
			if (!row_mark(answer->rows + i * answer->row_size, 0))
				at = stpcpy(at, "(no owner)");
		}
		*at++ = '\n';
		if (at - printer->buffer >= FLUSH_AT || i + 1 == answer->count) {
			fwrite(printer->buffer, 1, at - printer->buffer, stdout);
			at = printer->buffer;
		}
	}
	return !(fflush(stdout) || ferror(stdout)) || fail(error, "cannot write the output: %m");
}

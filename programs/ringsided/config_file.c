// --config: the options as YAML. A list repeats an option, `ports` lists ports with their own
// options, and `eal` lists EAL arguments.
#include <stdlib.h>

#include "programs/ringsided/options.h"
#include "snapshot/config/document.h"
#include "snapshot/config/text.h"

enum { MAX_KEYS = 64 };

// A mapping's keys come in any order, but options are order-sensitive: those outside `ports` must
// come before every port, and a port before its own. So values wait here until all are read.
struct pending {
	const struct option_spec *option; // NULL for an EAL argument
	char *text;
	struct position at;
	unsigned order;
};

struct reading {
	struct settings *settings;
	const char *keys[MAX_KEYS];
	unsigned option_count, port_count;
	uint64_t seen[2]; // outside `ports`, and in the current port
	bool in_port, port_named;
	const struct option_spec *option; // whose values are being read
	struct pending pending[MAX_KEPT_TEXTS];
	unsigned pending_count;
};

static bool read_value(struct document *document, void *context)
{
	struct reading *reading = context;
	struct settings *settings = reading->settings;
	const bool is_port = reading->option && option_adds_port(reading->option);
	const char *text;

	if (!document_scalar(document, reading->option ? reading->option->name : "eal", &text))
		return false;
	if (settings->kept_count == MAX_KEPT_TEXTS)
		return fail(document->error, "%s: more values than the limit of %d", document->path,
		            MAX_KEPT_TEXTS);
	char *kept = settings->kept_texts[settings->kept_count++] = strdup(text);

	reading->port_named |= is_port;
	reading->pending[reading->pending_count++] =
		(struct pending){reading->option, kept, document_position(document),
	                         reading->in_port ? 2 * reading->port_count + !is_port : is_port};
	return kept || fail_memory(document->error);
}

static bool read_entry(struct document *document, const char *key, struct position at,
                       void *context);

static bool read_port(struct document *document, void *context)
{
	struct reading *reading = context;
	const struct position at = document_position(document);

	reading->in_port = true;
	reading->port_named = false;
	reading->seen[1] = 0;
	reading->port_count++;
	if (!document_mapping(document, "a port", read_entry, reading))
		return false;
	reading->in_port = false;
	if (reading->port_named)
		return true;
	fail(document->error, "a port needs one of listen, interface, vhost and device");
	return document_blame(document, at);
}

static bool read_entry(struct document *document, const char *key, struct position at,
                       void *context)
{
	struct reading *reading = context;
	unsigned index;

	if (!document_match_key(document, key, at, reading->keys, &reading->seen[reading->in_port],
	                        &index))
		return false;
	const bool is_ports = index == reading->option_count;

	reading->option = index < reading->option_count ? &daemon_options[index] : NULL;
	if ((is_ports && reading->in_port) ||
	    (reading->option && reading->option->set == option_config)) {
		fail(document->error, "%s cannot be used here", key);
		return document_blame(document, at);
	}
	if (is_ports)
		return document_list(document, key, read_port, reading);
	return document_at_list(document) ? document_list(document, key, read_value, reading)
	                                  : read_value(document, reading);
}

static bool apply(struct settings *settings, const struct pending *pending, struct error *error)
{
	static const char *const truths[] = {"false", "true", "no", "yes", "off", "on", NULL};
	unsigned truth;

	if (!pending->option)
		return settings_add_eal_argument(settings, pending->text, error);
	if (pending->option->value_name)
		return option_apply(pending->option, settings, pending->text, error);
	return text_to_choice(pending->text, truths, &truth, error) &&
	       (truth % 2 == 0 || option_apply(pending->option, settings, NULL, error));
}

static bool read_file(struct document *document, void *context)
{
	struct reading *reading = context;

	if (!document_mapping(document, "the file", read_entry, reading))
		return false;
	for (unsigned order = 0; order <= 2 * reading->port_count + 1; order++)
		for (const struct pending *p = reading->pending;
		     p < reading->pending + reading->pending_count; p++)
			if (p->order == order && !apply(reading->settings, p, document->error))
				return document_blame(document, p->at);
	return true;
}

bool option_config(void *settings, const char *path, struct error *error)
{
	struct reading reading = {.settings = settings};

	for (; daemon_options[reading.option_count].name; reading.option_count++)
		reading.keys[reading.option_count] = daemon_options[reading.option_count].name;
	reading.keys[reading.option_count] = "ports";
	reading.keys[reading.option_count + 1] = "eal";
	return document_read(path, read_file, &reading, error);
}

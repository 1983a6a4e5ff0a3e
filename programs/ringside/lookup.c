// `lookup` asks through libringside, as a user's program would.
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "client/ring.h"
#include "programs/ringside/answers.h"
#include "programs/ringside/command.h"
#include "programs/ringside/explain.h"
#include "snapshot/config/key_lines.h"
#include "snapshot/config/text.h"

enum { MAX_SERVERS = 64 };

struct lookup {
	const struct arguments *arguments;
	struct ringside_ring *ring; // with its reader, or else the remote
	struct ringside_reader *reader;
	struct ringside_remote *remote;
	struct answer_printer *printer;
	struct snapshot snapshot; // of a file or an earlier epoch; or what --explain last needed
};

static bool library_failed(const struct ringside_error *cause, struct error *error)
{
	const enum error_kind kind = cause->status == RINGSIDE_INVALID ? ERROR_USAGE : ERROR_FAILED;

	return fail_as(error, kind, "%s", cause->message);
}

static bool open_remote(struct lookup *lookup, struct error *error)
{
	const char *servers[MAX_SERVERS];
	struct ringside_remote_options options = {
		.size = sizeof(options),
		.servers = servers,
		.ring = lookup->arguments->ring,
	};
	struct ringside_error cause;
	char *list = strdup(lookup->arguments->server), *rest = list;

	while (rest && options.server_count < MAX_SERVERS)
		servers[options.server_count++] = strsep(&rest, ",");
	if (rest) {
		free(list);
		return fail_as(error, ERROR_USAGE, "more servers than the limit of %d",
		               MAX_SERVERS);
	}
	lookup->remote = ringside_remote_open(&options, &cause);
	free(list);
	return lookup->remote || library_failed(&cause, error);
}

static void report(void *context, const char *message)
{
	const struct lookup *lookup = context;

	if (lookup->reader) // a failure to open is reported once, as the command's
		fprintf(stderr, "ringside: %s\n", message);
}

static bool open_local(struct lookup *lookup, struct error *error)
{
	const struct arguments *arguments = lookup->arguments;
	const struct ringside_options options = {
		.size = sizeof(options),
		.ring = arguments->ring,
		.manual_refresh = true,
		.report = report,
		.report_context = lookup,
	};

	if (arguments->file || arguments->epoch) {
		if (source_load(arguments, &lookup->snapshot, error))
			lookup->ring = ring_of_snapshot(&lookup->snapshot, 0, &options, error);
	} else {
		struct store *store = source_open_store(arguments, error);

		lookup->ring = store ? ring_of_store(store, &options, error) : NULL;
	}
	if (!lookup->ring)
		return false;
	lookup->reader = ringside_reader_open(lookup->ring);
	return lookup->reader || fail_memory(error);
}

// An answer does not say how it came about, so that takes the snapshot of its epoch.
static bool explain(struct lookup *lookup, const struct ringside_answer *answer,
                    const struct ringside_key *keys, struct error *error)
{
	struct arguments source = *lookup->arguments;

	if (answer->epoch != lookup->snapshot.record.epoch) {
		source.epoch = answer->epoch;
		snapshot_free(&lookup->snapshot);
		if (!source_load(&source, &lookup->snapshot, error))
			return false;
	}
	return explain_answer(lookup->arguments, &lookup->snapshot, answer, keys_of(keys), error);
}

static bool answer_batch(struct lookup *lookup, const struct ringside_key *keys, size_t count,
                         struct error *error)
{
	struct ringside_error cause;

	cause.status = RINGSIDE_OK; // a local lookup cannot fail, and leaves it alone
	const struct ringside_answer *answer =
		lookup->remote ? ringside_remote_lookup(lookup->remote, keys, count, &cause)
			       : ringside_lookup_keys(lookup->reader, keys, count);

	if (!answer)
		return library_failed(&cause, error);
	return lookup->arguments->explain
	               ? explain(lookup, answer, keys, error)
	               : answer_printer_print(lookup->printer, answer, keys, error);
}

static bool answer_operands(struct lookup *lookup, struct error *error)
{
	const struct operands *operands = &lookup->arguments->operands;
	struct ringside_key keys[RINGSIDE_MAX_BATCH];

	for (int i = 0; i < operands->count; i++) {
		struct ringside_key *key = &keys[i % RINGSIDE_MAX_BATCH];

		*key = (struct ringside_key){operands->words[i], strlen(operands->words[i])};
		if (key->size > MAX_KEY_LINE_BYTES)
			return fail(error, "a key is longer than the limit of %d bytes",
			            MAX_KEY_LINE_BYTES);
		if (lookup->arguments->hex &&
		    !text_from_hex(operands->words[i], key->size, &key->size, error))
			return false;
		if ((i + 1 == operands->count || key + 1 == keys + RINGSIDE_MAX_BATCH) &&
		    !answer_batch(lookup, keys, key + 1 - keys, error))
			return false;
	}
	return true;
}

static bool answer_lines(struct lookup *lookup, struct error *error)
{
	struct key_lines *lines = calloc(1, sizeof(*lines));
	struct ringside_key keys[RINGSIDE_MAX_BATCH];
	uint64_t refreshed_ns = clock_now_ns();
	size_t count;
	bool ok;

	if (!lines)
		return fail_memory(error);
	lines->fd = STDIN_FILENO;
	lines->name = "standard input";
	lines->hex = lookup->arguments->hex;
	while ((ok = key_lines_next(lines, (struct key *)keys, COUNT_OF(keys), &count, error)) &&
	       count) {
		// A pipe may stay open for days, and its answers must follow the store.
		if (lookup->ring && clock_now_ns() - refreshed_ns > 10 * NS_PER_MS) {
			ringside_refresh(lookup->ring, NULL);
			refreshed_ns = clock_now_ns();
		}
		if (!(ok = answer_batch(lookup, keys, count, error)))
			break;
	}
	free(lines);
	return ok;
}

static bool run(const struct arguments *arguments, struct error *error)
{
	if (!!arguments->store + !!arguments->file + !!arguments->server != 1)
		return fail_as(error, ERROR_USAGE, "give one of --store, --file and --server");
	if (arguments->epoch && !arguments->store)
		return fail_as(error, ERROR_USAGE, "--epoch needs --store");
	if (arguments->explain && arguments->server)
		return fail_as(error, ERROR_USAGE,
		               "--explain needs the table: give --store or --file");
	struct lookup lookup = {
		.arguments = arguments,
		.printer = answer_printer_open(arguments->json, arguments->hex),
	};
	const bool ok =
		(lookup.printer || fail_memory(error)) &&
		(arguments->server ? open_remote : open_local)(&lookup, error) &&
		(arguments->operands.count ? answer_operands : answer_lines)(&lookup, error);

	answer_printer_close(lookup.printer);
	ringside_remote_close(lookup.remote);
	ringside_reader_close(lookup.reader);
	ringside_close(lookup.ring);
	snapshot_free(&lookup.snapshot);
	return ok;
}

static const struct option_spec options[] = {
	STORE_OPTION,
	FILE_OPTION,
	OPTION("server", "ADDR:PORT", option_text, server,
               "a ringsided, or several joined by commas"),
	RING_OPTION,
	EPOCH_OPTION,
	OPTION("hex", NULL, option_switch, hex, "keys are written in hex"),
	OPTION("explain", NULL, option_switch, explain, "say why each node is an owner, or is not"),
	JSON_OPTION,
	{0},
};

const struct command lookup_command = {
	.name = "lookup",
	.usage = "[KEY...] --store STORE | --file FILE | --server ADDR:PORT",
	.summary = "print the owners of keys, given here or as lines on standard input",
	.max_operands = INT_MAX,
	.options = options,
	.run = run,
};

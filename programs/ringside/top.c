// `top` shows what daemons have sampled, as their /hot pages give it.
#include <curl/curl.h>
#include <stdlib.h>
#include <unistd.h>

#include "engine/host.h"
#include "programs/ringside/command.h"
#include "programs/ringside/output.h"
#include "snapshot/config/text.h"

enum {
	DEFAULT_PORT = 9420,
	TIMEOUT_MS = 3000,
	MAX_PAGE_BYTES = 64 << 20,
	MAX_KEY_HEX = 256,
};

struct top_arguments {
	struct arguments common;
	const char *daemons;
	bool keys, once;
};

static json_t *fetch(const struct host *daemon, bool with_keys, struct error *error)
{
	char address[HOST_TEXT_SIZE], url[512], *page = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&page, &size);
	CURL *curl = out ? curl_easy_init() : NULL;
	CURLcode result = CURLE_OUT_OF_MEMORY;

	snprintf(url, sizeof(url), "http://%s/hot%s", host_text(address, daemon),
	         with_keys ? "?keys" : "");
	if (curl) {
		curl_easy_setopt(curl, CURLOPT_URL, url);
		curl_easy_setopt(curl, CURLOPT_PROXY, "");
		curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
		curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)TIMEOUT_MS);
		curl_easy_setopt(curl, CURLOPT_MAXFILESIZE, (long)MAX_PAGE_BYTES);
		curl_easy_setopt(curl, CURLOPT_WRITEDATA, out);
		result = curl_easy_perform(curl);
		curl_easy_cleanup(curl);
	}
	if (out)
		fclose(out);
	json_t *hot = result ? NULL : json_loadb(page, size, 0, NULL);

	free(page);
	if (result)
		fail(error, "%s; give the daemon's --metrics address", curl_easy_strerror(result));
	else if (!json_is_true(json_object_get(hot, "samples")))
		fail(error, "it is not a ringsided, or runs with --no-hot-keys");
	else if (with_keys && !json_is_true(json_object_get(hot, "samples_keys")))
		fail(error, "it keeps no key bytes; start it with --sample-keys");
	else
		return hot;
	json_decref(hot);
	return NULL;
}

static double rate_of(const json_t *item)
{
	return json_number_at(item, "lookups_per_second");
}

// Adds the item's rate to that of the one in the array with the same `name`, and returns that one.
static json_t *add_to(json_t *array, json_t *item, const char *name)
{
	json_t *known;
	size_t i;

	json_array_foreach(array, i, known) {
		if (json_equal(json_object_get(known, name), json_object_get(item, name))) {
			json_object_set_new(known, "lookups_per_second",
			                    json_real(rate_of(known) + rate_of(item)));
			json_object_update_missing(known, item);
			if (json_is_true(json_object_get(item, "hot")))
				json_object_set_new(known, "hot", json_true());
			return known;
		}
	}
	json_array_append(array, item);
	return item;
}

static void merge(json_t *rings, const json_t *page, const char *only_ring)
{
	json_t *ring, *key;
	size_t i, j;

	json_array_foreach(json_object_get(page, "rings"), i, ring) {
		const char *name = json_string_value(json_object_get(ring, "ring"));

		if (!name || (only_ring && strcmp(only_ring, name) != 0))
			continue;
		json_t *sum = add_to(rings, ring, "ring");

		if (sum != ring)
			json_array_foreach(json_object_get(ring, "keys"), j, key)
				add_to(json_object_get(sum, "keys"), key, "hash");
	}
}

// Leaves the heaviest keys, in order, each with its share.
static void rank_keys(json_t *ring, size_t count)
{
	json_t *ranked = json_sorted(json_at(ring, "keys"), "lookups_per_second"), *key;
	size_t i;

	while (json_array_size(ranked) > count)
		json_array_remove(ranked, count);
	json_array_foreach(ranked, i, key)
		json_object_set_new(key, "share", json_real(rate_of(key) / rate_of(ring)));
	json_object_set_new(ring, "keys", ranked);
}

static json_t *key_text(const json_t *key)
{
	const char *hex = json_string_value(json_object_get(key, "key_hex"));
	char bytes[MAX_KEY_HEX + 1], text[ESCAPED_SIZE(MAX_KEY_HEX) + 4];
	struct error ignored;
	size_t size;

	snprintf(bytes, sizeof(bytes), "%s", hex ? hex : "");
	if (!hex || !text_from_hex(bytes, strlen(bytes), &size, &ignored))
		return NULL;
	const bool is_cut = (json_int_t)size < json_integer_value(json_object_get(key, "key_size"));

	stpcpy(output_escaped(text, bytes, size, '\t'), is_cut ? "..." : "");
	json_t *readable = json_string(text);

	return readable ? readable : json_sprintf("0x%s%s", hex, is_cut ? "..." : "");
}

static json_t *row_of(const json_t *key)
{
	return json_pack("{sO* sO* sI sO* sO* so*}", "hash", json_object_get(key, "hash"), "share",
	                 json_object_get(key, "share"), "rate", (json_int_t)rate_of(key), "hot",
	                 json_object_get(key, "hot"), "primary",
	                 json_array_get(json_object_get(key, "owners"), 0), "key", key_text(key));
}

static void print_text(const json_t *result)
{
	static const struct column columns[] = {
		{"HASH", "hash", UNIT_PLAIN},
		{"SHARE", "share", UNIT_SHARE},
		{"LOOKUPS/S", "rate", UNIT_PLAIN},
		{"HOT", "hot", UNIT_PLAIN},
		{"PRIMARY", "primary", UNIT_PLAIN},
		{"KEY", "key", UNIT_PLAIN},
		{0},
	};
	json_t *ring, *key;
	size_t i, j;

	json_array_foreach(json_object_get(result, "rings"), i, ring) {
		json_t *rows = json_array();

		printf("%sring %s: %.0f lookups/s\n", i ? "\n" : "", json_text_at(ring, "ring"),
		       rate_of(ring));
		json_array_foreach(json_object_get(ring, "keys"), j, key)
			json_array_append_new(rows, row_of(key));
		if (json_array_size(rows))
			output_top(columns, rows, json_array_size(rows));
		else
			puts("No key stands out.");
		json_decref(rows);
	}
}

static bool collect(const struct top_arguments *arguments, json_t *rings, struct error *error)
{
	const char *list = arguments->daemons ? arguments->daemons : "127.0.0.1";
	json_t *ring;
	size_t i;

	do {
		char address[HOST_TEXT_SIZE];
		struct host daemon;

		snprintf(address, sizeof(address), "%.*s", (int)strcspn(list, ","), list);
		if (!host_parse(&daemon, address, DEFAULT_PORT))
			return fail_as(error, ERROR_USAGE, "--metrics \"%s\" is not ADDRESS:PORT",
			               address);
		json_t *page = fetch(&daemon, arguments->keys, error);

		if (!page)
			return fail_within(error, "daemon %s", address);
		merge(rings, page, arguments->common.ring);
		json_decref(page);
		list += strcspn(list, ",");
	} while (*list++);
	json_array_foreach(rings, i, ring)
		rank_keys(ring, arguments->common.top);
	return json_array_size(rings) || !arguments->common.ring ||
	       fail(error, "no daemon serves a ring \"%s\"", arguments->common.ring);
}

static bool run(const struct arguments *common, struct error *error)
{
	const struct top_arguments *arguments = (const struct top_arguments *)common;
	const bool repeats = !arguments->once && !common->json && isatty(STDOUT_FILENO);
	bool ok;

	do {
		json_t *rings = json_array();

		ok = collect(arguments, rings, error);
		if (ok && repeats)
			fputs("\033[H\033[2J", stdout);
		ok = ok && output_result(json_pack("{sO}", "rings", rings), common->json,
		                         print_text, error);
		json_decref(rings);
	} while (ok && repeats && !fflush(stdout) && !sleep(1));
	return ok;
}

#define FIELD(name) offsetof(struct top_arguments, name)

static const struct option_spec options[] = {
	{"metrics", "ADDR:PORT", "a daemon's, or several joined by commas (127.0.0.1:9420)",
         option_text, FIELD(daemons)},
	RING_OPTION,
	TOP_OPTION,
	{"keys", NULL, "show the keys' bytes, from daemons with --sample-keys", option_switch,
         FIELD(keys)},
	{"once", NULL, "do not refresh on a terminal", option_switch, FIELD(once)},
	JSON_OPTION,
	{0},
};

const struct command top_command = {
	.name = "top",
	.usage = "[--metrics ADDR:PORT]",
	.summary = "show the keys that daemons are asked for most",
	.options = options,
	.arguments_size = sizeof(struct top_arguments),
	.run = run,
};

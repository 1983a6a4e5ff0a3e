// ringside-embedded: the generator's keys, looked up through libringside in this process.
#include <stdio.h>

#include "bench/load/load.h"

static const struct option_spec options[] = {
	{"store", "DIRECTORY", "the store", option_text, offsetof(struct load_settings, store)},
	{"key-size", "N[-M]", "their bytes (16)", option_text,
         offsetof(struct load_settings, key_size)},
	{"distinct", "N", "how many keys (1048576)", option_count,
         offsetof(struct load_settings, distinct)},
	{"batch", "N", "keys in a call (32)", option_count, offsetof(struct load_settings, batch)},
	{0},
};

static double lookups_per_second(struct ringside_reader *reader, const struct workload *workload,
                                 size_t batch)
{
	const uint64_t start_ns = clock_now_ns();
	uint64_t lookups = 0;

	while (clock_now_ns() - start_ns < NS_PER_SECOND / 4)
		for (size_t i = 0; i + batch <= workload->key_count; i += batch)
			lookups += ringside_lookup_keys(reader, workload->keys + i, batch)->count;
	return (double)lookups * NS_PER_SECOND / (double)(clock_now_ns() - start_ns);
}

static bool measure(const struct load_settings *settings, const struct workload *workload,
                    struct error *error)
{
	struct ringside_error cause = {.message = "out of memory"};
	struct ringside_ring *ring =
		ringside_open_store(settings->store ? settings->store : "", NULL, &cause);
	struct ringside_reader *reader = ring ? ringside_reader_open(ring) : NULL;
	const bool ok = reader || fail(error, "%s", cause.message);

	if (ok)
		printf("{\"lookups_per_second\": %.0f}\n",
		       lookups_per_second(reader, workload, settings->batch));
	ringside_reader_close(reader);
	ringside_close(ring);
	return ok;
}

int main(int argc, char **argv)
{
	struct load_settings settings = {
		.batch = 32, .distinct = 1 << 20, .seed = 1, .key_size = "16"};
	struct workload workload = {0};
	struct error error;
	const bool ok = options_parse(options, &settings, argc, argv, &settings.eal, &error) &&
	                workload_make_keys(&workload, &settings, &error) &&
	                measure(&settings, &workload, &error);

	workload_free(&workload);
	if (!ok)
		fprintf(stderr, "ringside-embedded: %s\n", error.text);
	return ok ? 0 : error_exit_status(&error);
}

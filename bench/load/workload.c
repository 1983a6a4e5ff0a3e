#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "bench/load/load.h"
#include "client/boundary.h"
#include "dataplane/checksum.h"
#include "engine/pages.h"
#include "snapshot/config/key_lines.h"
#include "snapshot/config/text.h"

#define MAX_WORKLOAD_BYTES ((size_t)4 << 30)

enum { MAX_KEYS = 1 << 26 };

static uint64_t random_at(uint64_t seed, uint64_t stream, uint64_t index)
{
	return XXH3_64bits_withSeed(&index, sizeof(index), seed + stream * 0x9e3779b97f4a7c15);
}

static bool parse_sizes(const char *text, uint64_t sizes[2], struct error *error)
{
	char low[32];
	const char *dash = strchr(text, '-');

	snprintf(low, sizeof(low), "%.*s", (int)strcspn(text, "-"), text);
	if (text_to_integer(low, 1, WIRE_MAX_KEY_BYTES, &sizes[0], error) &&
	    text_to_integer(dash ? dash + 1 : low, sizes[0], WIRE_MAX_KEY_BYTES, &sizes[1], error))
		return true;
	error->kind = ERROR_USAGE;
	return fail_within(error, "--key-size");
}

static bool too_large(struct error *error)
{
	return fail(error, "the keys exceed the limit of %d keys or %zu GiB", MAX_KEYS,
	            MAX_WORKLOAD_BYTES >> 30);
}

// XXH3 of eight bytes is one to one, so keys of that size or more are all distinct.
static bool draw_keys(struct workload *workload, const struct load_settings *settings,
                      struct error *error)
{
	const size_t count = settings->distinct;
	uint64_t sizes[2];

	if (!parse_sizes(settings->key_size, sizes, error))
		return false;
	if (count > MAX_KEYS || count * sizes[1] > MAX_WORKLOAD_BYTES)
		return too_large(error);
	workload->keys = calloc(count, sizeof(*workload->keys));
	uint8_t *at = workload->key_bytes = malloc(count * sizes[1] + sizeof(uint64_t));

	if (!workload->keys || !at)
		return fail_memory(error);
	for (size_t i = 0; i < count; i++) {
		const size_t size =
			sizes[0] + random_at(settings->seed, 0, i) % (sizes[1] - sizes[0] + 1);

		for (size_t done = 0; done < size; done += sizeof(uint64_t))
			memcpy(at + done, &(uint64_t){random_at(settings->seed, 2 + done, i)},
			       sizeof(uint64_t));
		workload->keys[i] = (struct ringside_key){at, size};
		at += size;
	}
	workload->key_count = workload->distinct_keys = count;
	return true;
}

static bool collect_lines(struct key_lines *lines, FILE *bytes, FILE *keys, struct error *error)
{
	struct key batch[256];
	size_t count;

	do {
		if (!key_lines_next(lines, batch, COUNT_OF(batch), &count, error))
			return false;
		for (size_t i = 0; i < count; i++) {
			if (batch[i].size > WIRE_MAX_KEY_BYTES)
				return fail(error, "%s: a key is longer than the limit of %d bytes",
				            lines->name, WIRE_MAX_KEY_BYTES);
			fwrite(batch[i].bytes, 1, batch[i].size, bytes);
		}
		fwrite(batch, sizeof(*batch), count, keys);
		if ((size_t)ftell(bytes) > MAX_WORKLOAD_BYTES ||
		    ftell(keys) / sizeof(*batch) > MAX_KEYS)
			return too_large(error);
	} while (count);
	return !(fflush(bytes) || fflush(keys) || ferror(bytes) || ferror(keys)) ||
	       fail_memory(error);
}

static bool read_keys(struct workload *workload, const struct load_settings *settings,
                      struct error *error)
{
	const int fd = open(settings->keys_file, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return fail(error, "%s: %m", settings->keys_file);
	struct key_lines *lines = calloc(1, sizeof(*lines));
	size_t bytes_size = 0, keys_size = 0;
	FILE *bytes = open_memstream((char **)&workload->key_bytes, &bytes_size);
	FILE *keys = open_memstream((char **)&workload->keys, &keys_size);
	bool ok = (lines && bytes && keys) || fail_memory(error);

	if (ok) {
		lines->fd = fd;
		lines->name = settings->keys_file;
		lines->hex = settings->hex;
		ok = collect_lines(lines, bytes, keys, error);
	}
	if (bytes)
		fclose(bytes);
	if (keys)
		fclose(keys);
	free(lines);
	close(fd);
	workload->key_count = workload->distinct_keys = keys_size / sizeof(*workload->keys);
	for (size_t i = 0, at = 0; ok && i < workload->key_count; at += workload->keys[i++].size)
		workload->keys[i].bytes = workload->key_bytes + at;
	return ok && (workload->key_count || fail(error, "%s has no keys", settings->keys_file));
}

// Replaces the keys with as many draws, key r (from 1) in proportion to r to the power -exponent.
static bool skew(struct workload *workload, double exponent, uint64_t seed, struct error *error)
{
	const size_t count = workload->key_count, draws = max_u64(count, 1 << 20);
	struct ringside_key *drawn = calloc(draws, sizeof(*drawn));
	double *cumulative = calloc(count, sizeof(*cumulative)), total = 0;
	const bool ok = drawn && cumulative;

	for (size_t i = 0; ok && i < count; i++)
		cumulative[i] = total += pow((double)i + 1, -exponent);
	for (size_t i = 0; ok && i < draws; i++) {
		const double point = (double)(random_at(seed, 1, i) >> 11) * 0x1p-53 * total;
		size_t low = 0;

		for (size_t span = count; span > 1; span -= span / 2)
			low += cumulative[low + span / 2 - 1] <= point ? span / 2 : 0;
		drawn[i] = workload->keys[low];
	}
	free(cumulative);
	free(workload->keys);
	workload->keys = drawn;
	workload->key_count = draws;
	return ok || fail_memory(error);
}

bool workload_make_keys(struct workload *workload, const struct load_settings *settings,
                        struct error *error)
{
	return (settings->keys_file ? read_keys : draw_keys)(workload, settings, error) &&
	       (!settings->zipf || skew(workload, settings->zipf, settings->seed, error));
}

// Sizes the requests, and with `bodies` writes them too. Returns the bodies' size, or 0 if a key
// does not fit.
static size_t pack(struct workload *workload, size_t batch, size_t capacity, size_t room,
                   uint8_t *bodies)
{
	uint8_t datagram[WIRE_MAX_DATAGRAM];
	size_t total = 1;

	workload->request_count = 0;
	for (size_t first = 0, count; first < workload->key_count; first += count) {
		const size_t size =
			wire_put_keys(datagram, capacity, room, keys_of(workload->keys + first),
		                      min_u64(batch, workload->key_count - first)) -
			WIRE_HEADER_SIZE;

		count = ((struct wire_request *)datagram)->count;
		if (!count)
			return 0;
		if (bodies)
			workload->requests[workload->request_count] = (struct request){
				memcpy(bodies + total - 1, datagram + WIRE_HEADER_SIZE, size),
				first, count, size,
				checksum_add_bytes(0, datagram + WIRE_HEADER_SIZE, size)};
		workload->request_count++;
		total += size;
	}
	return total;
}

bool workload_pack(struct workload *workload, const struct load_settings *settings, size_t capacity,
                   size_t room, struct error *error)
{
	workload->bodies_size = pack(workload, settings->batch, capacity, room, NULL);
	if (!workload->bodies_size)
		return fail(error, "a key or its reply does not fit in %zu bytes; raise --mtu",
		            capacity);
	if (workload->bodies_size > MAX_WORKLOAD_BYTES)
		return too_large(error);
	workload->requests = calloc(workload->request_count, sizeof(*workload->requests));
	workload->bodies = pages_allocate(workload->bodies_size);
	if (!workload->requests || !workload->bodies)
		return fail_memory(error);
	pack(workload, settings->batch, capacity, room, workload->bodies);
	return true;
}

void workload_free(struct workload *workload)
{
	free(workload->requests);
	free(workload->keys);
	free(workload->key_bytes);
	pages_release(workload->bodies, workload->bodies_size);
}

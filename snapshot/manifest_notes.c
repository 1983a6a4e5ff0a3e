// What stands beside a manifest and limits the trust in it: disputes, and a copy's confirmations.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "snapshot/file.h"
#include "snapshot/manifest_text.h"

#define DISPUTE_LINE "ring %u %016" PRIx64 "\n"
#define CLOCK_LINE "clock %016" PRIx64 "\n"
#define CONFIRMATION_START "%016" PRIx64 " until "

enum { MAX_LINE = 64 };

bool store_get_optional(struct store *store, const char *name, struct bytes *text,
                        struct error *error)
{
	struct error cause;

	if (store->methods->get(store, name, MAX_MANIFEST_BYTES, text, &cause))
		return true;
	*text = (struct bytes){0};
	if (cause.kind != ERROR_NOT_FOUND)
		*error = cause;
	return cause.kind == ERROR_NOT_FOUND;
}

bool disputes_hold(const struct bytes *disputes, uint32_t number, uint64_t checksum)
{
	char line[MAX_LINE];

	snprintf(line, sizeof(line), DISPUTE_LINE, number, checksum);
	return disputes->data && strstr((char *)disputes->data, line);
}

// Of two at once one line may be lost; each follower writes again until its own is there.
bool store_dispute(struct store *store, uint32_t number, uint64_t checksum, struct error *error)
{
	struct bytes disputes;
	char *text = NULL;

	if (!store_get_optional(store, DISPUTES_NAME, &disputes, error))
		return false;
	bool ok = disputes_hold(&disputes, number, checksum);

	if (!ok) {
		const int size =
			asprintf(&text, "%s" DISPUTE_LINE,
		                 disputes.data ? (char *)disputes.data : "", number, checksum);

		ok = size < 0 ? fail_memory(error)
		              : store->methods->put(store, DISPUTES_NAME,
		                                    &(struct bytes){(uint8_t *)text, size}, error);
		free(size < 0 ? NULL : text);
	}
	free(disputes.data);
	return ok;
}

// Zero if it cannot be told, and then no deadline is trusted.
static uint64_t clock_identity(void)
{
	struct bytes boot, offsets;
	struct error ignored;

	if (!file_read("/proc/sys/kernel/random/boot_id", 1 << 20, &boot, &ignored))
		return 0;
	// Missing in a kernel without time namespaces.
	const uint64_t seed = file_read("/proc/self/timens_offsets", 1 << 20, &offsets, &ignored)
	                              ? XXH3_64bits(offsets.data, offsets.size)
	                              : 0;
	const uint64_t identity = XXH3_64bits_withSeed(boot.data, boot.size, seed) | 1;

	free(boot.data);
	free(offsets.data);
	return identity;
}

bool confirmations_encode(const struct manifest *manifest, const uint64_t *valid_until_ns,
                          struct bytes *text, struct error *error)
{
	char *start = malloc((size_t)(manifest->count + 1) * MAX_LINE), *at = start;

	if (!start)
		return fail_memory(error);
	at += snprintf(at, MAX_LINE, CLOCK_LINE, clock_identity());
	for (uint32_t i = 0; i < manifest->count; i++)
		at += snprintf(at, MAX_LINE, CONFIRMATION_START "%" PRIu64 "\n",
		               manifest->entries[i].checksum, valid_until_ns[i]);
	*text = (struct bytes){(uint8_t *)start, at - start};
	return true;
}

uint64_t confirmations_find(const struct bytes *text, uint64_t checksum, bool *is_there)
{
	char clock[MAX_LINE], start[MAX_LINE];
	const uint64_t identity = clock_identity();
	const int start_size = snprintf(start, sizeof(start), CONFIRMATION_START, checksum);
	const int clock_size = snprintf(clock, sizeof(clock), CLOCK_LINE, identity);
	const char *line = text->data ? strstr((char *)text->data, start) : NULL;

	*is_there = line;
	return line && identity && !strncmp((char *)text->data, clock, clock_size)
	               ? strtoull(line + start_size, NULL, 10)
	               : 0;
}

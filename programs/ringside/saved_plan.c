#include "programs/ringside/saved_plan.h"

#include <inttypes.h>
#include <stdlib.h>

#include "programs/ringside/command.h"
#include "programs/ringside/output.h"
#include "snapshot/file.h"

#define MAGIC "RINGPLAN"

enum { PLAN_VERSION = 1 };

// Stored as it is, and followed by the snapshot file.
struct header {
	char magic[8];
	uint64_t version;
	uint64_t lineage, epoch, digest; // of the snapshot it starts from; zero if there is none
	uint64_t next_checksum;
	uint64_t checksum; // of the fields above
};

static struct header header_of(const struct snapshot *before, const struct snapshot *after)
{
	struct header header = {
		.magic = MAGIC,
		.version = PLAN_VERSION,
		.lineage = before ? before->lineage : 0,
		.epoch = before ? before->record.epoch : 0,
		.digest = before ? snapshot_digest(before) : 0,
		.next_checksum = after->record.checksum,
	};

	header.checksum = XXH3_64bits(&header, offsetof(struct header, checksum));
	return header;
}

bool saved_plan_write(const char *path, const struct snapshot *before, struct snapshot *after,
                      struct error *error)
{
	struct bytes snapshot;

	if (!snapshot_encode(after, &snapshot, error))
		return false;
	const struct header header = header_of(before, after);
	FILE *file = fopen(path, "we");
	bool ok = file || fail(error, "%s: %m", path);

	if (ok) {
		fwrite(&header, sizeof(header), 1, file);
		fwrite(snapshot.data, snapshot.size, 1, file);
		ok = output_close(file, path, error);
	}
	free(snapshot.data);
	return ok;
}

static bool decode(const struct bytes *file, struct header *header, struct snapshot *next,
                   struct error *error)
{
	if (file->size < sizeof(*header) || memcmp(file->data, MAGIC, sizeof(header->magic)) != 0)
		return fail(error, "not a plan that `ringside plan --save` wrote");
	memcpy(header, file->data, sizeof(*header));
	if (header->version != PLAN_VERSION)
		return fail(error, "unknown plan version %" PRIu64 "; upgrade Ringside",
		            header->version);
	if (!snapshot_decode(next, file->data + sizeof(*header), file->size - sizeof(*header),
	                     error))
		return false;
	return (header->checksum == XXH3_64bits(header, offsetof(struct header, checksum)) &&
	        header->next_checksum == next->record.checksum) ||
	       fail(error, "checksum mismatch");
}

// Epochs that changed no placement do not count, so digests are compared.
static bool check_start(const struct header *header, const struct snapshot *current,
                        const struct snapshot *next, struct error *error)
{
	const struct header now = header_of(current, next);

	if (header->epoch && header->lineage != now.lineage)
		return fail_as(error, ERROR_REFUSED,
		               "made for ring %s of another store; nothing was published",
		               next->cluster.name);
	if (header->digest != now.digest)
		return fail_as(error, ERROR_REFUSED,
		               "made at epoch %" PRIu64
		               ", and ring %s has moved on to epoch %" PRIu64
		               "; nothing was published. Plan again",
		               header->epoch, next->cluster.name, now.epoch);
	return true;
}

bool saved_plan_load(const char *path, struct store *store, struct snapshot *current,
                     struct snapshot *next, struct error *error)
{
	struct header header;
	struct bytes file;

	*current = *next = (struct snapshot){0};
	if (!file_read(path, MAX_SNAPSHOT_BYTES, &file, error))
		return false;
	const bool decoded = decode(&file, &header, next, error);

	free(file.data);
	if (!decoded)
		return fail_within(error, "%s", path);
	if (!store_load_current(store, next->cluster.name, current, error) &&
	    error->kind != ERROR_NOT_FOUND)
		return false;
	return check_start(&header, unless_zeroed(current), next, error) ||
	       fail_within(error, "%s", path);
}

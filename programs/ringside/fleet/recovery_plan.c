// Choosing a version of each ring.
#include <inttypes.h>

#include "programs/ringside/fleet/recovery.h"
#include "programs/ringside/output.h"
#include "snapshot/manifest_text.h"

static bool needs_repair(const struct recovery *recovery, const char *ring)
{
	const struct version *listed = recovery_listed(recovery, ring);

	FOR_EACH_VERSION(version, recovery, ring) {
		if (version != listed)
			return true;
	}
	return listed && disputes_hold(&recovery->disputes, listed->snapshot.cluster.number,
	                               listed->snapshot.record.checksum);
}

// The one that the operator named, or else the one that descends from all the others.
static const struct version *choose(const struct recovery *recovery, const char *ring,
                                    const char *use, size_t *used)
{
	const struct version *latest = NULL;
	char checksum[17];

	FOR_EACH_VERSION(version, recovery, ring) {
		snprintf(checksum, sizeof(checksum), "%016" PRIx64,
		         version->snapshot.record.checksum);
		if (use && strstr(use, checksum)) {
			*used += sizeof(checksum);
			return version;
		}
		if (!latest || version->snapshot.record.epoch > latest->snapshot.record.epoch)
			latest = version;
	}
	FOR_EACH_VERSION(version, recovery, ring) {
		if (!descends(&latest->snapshot, &version->snapshot.record))
			return NULL;
	}
	return latest;
}

static uint64_t highest_epoch(const struct recovery *recovery, const char *ring)
{
	const struct manifest_entry *entry =
		manifest_find(&recovery->manifest, ring, &(struct error){0});
	uint64_t epoch = entry ? entry->epoch : 0;

	FOR_EACH_VERSION(version, recovery, ring) {
		epoch = max_u64(epoch, version->snapshot.record.epoch);
	}
	for (size_t i = 0; i < json_array_size(recovery->reports); i++) {
		const json_t *rings = json_at(json_array_get(recovery->reports, i), "rings");

		for (size_t j = 0; j < json_array_size(rings); j++)
			if (!strcmp(json_text_at(json_array_get(rings, j), "name"), ring))
				epoch = max_u64(epoch, json_integer_value(json_at(
							       json_array_get(rings, j), "epoch")));
	}
	return epoch;
}

static bool is_planned(const struct recovery *recovery, const char *ring)
{
	for (uint32_t i = 0; i < recovery->repair_count; i++)
		if (!strcmp(recovery->repairs[i].ring, ring))
			return true;
	return false;
}

bool recovery_plan(struct recovery *recovery, const char *use, struct error *error)
{
	size_t used = 0;

	for (uint32_t i = 0; i < recovery->version_count; i++) {
		const char *ring = recovery->versions[i]->snapshot.cluster.name;

		if (is_planned(recovery, ring) || !needs_repair(recovery, ring))
			continue;
		if (recovery->repair_count == MAX_RINGS)
			return fail(error, "more rings than the limit of %d in a store", MAX_RINGS);
		recovery->repairs[recovery->repair_count++] =
			(struct repair){ring, choose(recovery, ring, use, &used),
		                        highest_epoch(recovery, ring) + 1};
	}
	for (uint32_t i = 0; i < recovery->manifest.count; i++) {
		const char *ring = recovery->manifest.entries[i].name;

		if (!recovery_listed(recovery, ring) && !is_planned(recovery, ring))
			return fail(error,
			            "the snapshot of ring %s cannot be read, and no follower has "
			            "offered one; give a copy or a backup as --from",
			            ring);
	}
	if (!recovery->version_count)
		return fail(error,
		            "%s holds no ring, and no follower has offered one; give a copy as "
		            "--from, or create a lost directory so that daemons can write to it",
		            recovery->store->location);
	return !use || !recovery->repair_count || used == strlen(use) + 1 ||
	       fail_as(error, ERROR_USAGE,
	               "--use takes at most one listed checksum for each ring, joined by commas");
}

// What `ringside recover` knows and does: gather every version of every ring, choose one, and
// publish it as an epoch that descends from them all.
#pragma once

#include <jansson.h>

#include "programs/ringside/command.h"

enum { MAX_VERSIONS = 4 * MAX_RINGS };

struct version {
	struct snapshot snapshot;
	json_t *holders; // names of followers, copies or the store
};

struct repair {
	const char *ring;
	const struct version *chosen; // NULL while the operator has yet to choose
	uint64_t epoch;               // above any that anyone is known to have seen
};

// Start it zeroed, but for the store.
struct recovery {
	struct store *store;
	bool is_damaged;
	struct manifest manifest; // empty if that is lost or damaged
	struct bytes disputes;
	json_t *reports, *offers;
	json_t *doubts; // sentences on why the choice may be wrong

	struct version *versions[MAX_VERSIONS];
	uint32_t version_count;
	uint32_t listed_count; // the first so many were read from where the manifest says
	struct repair repairs[MAX_RINGS];
	uint32_t repair_count;
};

#define FOR_EACH_VERSION(version, recovery, ring) \
	for (struct version *const *at_ = (recovery)->versions, *version; \
	     at_ < (recovery)->versions + (recovery)->version_count && (version = *at_, true); \
	     at_++) \
		if (!strcmp(version->snapshot.cluster.name, ring))

bool recovery_gather(struct recovery *recovery, const struct name_list *copies,
                     struct error *error);

// Lists the repairs. `use` has the checksums that the operator chose, or is NULL.
bool recovery_plan(struct recovery *recovery, const char *use, struct error *error);

// All rings at once, or none.
bool recovery_publish(struct recovery *recovery, struct error *error);

void recovery_free(struct recovery *recovery);

// The version that the store lists for the ring, or NULL.
const struct version *recovery_listed(const struct recovery *recovery, const char *ring);

static inline bool descends(const struct snapshot *snapshot, const struct epoch_record *from)
{
	return snapshot_descends_from(snapshot, from->epoch, from->checksum);
}

static inline void recovery_sleep(uint64_t wait_ms)
{
	struct timespec left = {(time_t)(wait_ms / 1000), (long)(wait_ms % 1000 * NS_PER_MS)};

	while (nanosleep(&left, &left))
		continue;
}

#include "client/boundary.h"
#include "engine/roster.h"
#include "engine/row.h"

_Static_assert((int)RINGSIDE_STANDIN == ROLE_STANDIN && (int)RINGSIDE_NO_OWNER == ROW_NO_OWNER &&
                       (int)RINGSIDE_MAX_OWNERS == MAX_ROW_WIDTH,
               "rows are handed to callers as they are");

size_t ringside_owners(const struct ringside_answer *answer, size_t index,
                       struct ringside_owner owners[RINGSIDE_MAX_OWNERS])
{
	const struct roster *roster = answer->nodes;
	const uint8_t *row = answer->rows + index * answer->row_size;
	const unsigned count = row_owner_count(row, answer->width);

	for (unsigned i = 0; i < count; i++) {
		const uint16_t number = row_node(row, answer->width, i);
		const struct roster_entry *node = &roster->entries[number];

		owners[i] = (struct ringside_owner){
			.id = node->id,
			.zone = node->zone,
			.address = node->address,
			.role = row_mark(row, i) & MARK_ROLE,
			.number = number,
			.up = !(row_mark(row, i) & MARK_DOWN),
		};
	}
	return count;
}

uint32_t ringside_valid_for_ms(const struct ringside_answer *answer)
{
	return clock_ms_until(answer->valid_until_ns, clock_now_ns());
}

const char *ringside_role_name(enum ringside_role role)
{
	static const char *const names[ROLE_COUNT] = {
		NULL, "primary", "replica", "incoming", "outgoing", "standin",
	};

	return role > 0 && (int)role < ROLE_COUNT ? names[role] : "unknown";
}

uint64_t ringside_hash(const struct ringside_hasher *given, const void *key, size_t size)
{
	const struct hasher hasher = hasher_of(given);

	if (LIKELY(hasher_is_plain(&hasher)))
		return XXH3_64bits_withSeed(key, size, hasher.seed);
	// No ring has an unknown function, so this 0 can never be looked up.
	return hash_function_name(hasher.function) ? hasher_hash_any(&hasher, key, size) : 0;
}

int ringside_serves(const struct ringside_owner *owner, enum ringside_access access)
{
	return owner->up && (access == RINGSIDE_WRITE || (owner->role != RINGSIDE_INCOMING &&
	                                                  owner->role != RINGSIDE_OUTGOING));
}

int ringside_owns(const struct ringside_answer *answer, size_t index, const char *id,
                  const char *address, enum ringside_access access)
{
	struct ringside_owner owners[RINGSIDE_MAX_OWNERS];
	const size_t count = ringside_owners(answer, index, owners);

	for (const struct ringside_owner *owner = owners; owner < owners + count; owner++)
		if (ringside_serves(owner, access) && !strcmp(owner->id, id) &&
		    !strcmp(owner->address, address ? address : ""))
			return true;
	return false;
}

enum ringside_sender ringside_check_sender(const struct ringside_answer *answer, uint64_t lineage,
                                           uint64_t epoch)
{
	if (lineage != answer->lineage)
		return RINGSIDE_SENDER_FOREIGN;
	if (epoch == answer->epoch)
		return RINGSIDE_SENDER_CURRENT;
	return epoch < answer->epoch ? RINGSIDE_SENDER_STALE : RINGSIDE_SENDER_AHEAD;
}

#include "client/ringside.h"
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

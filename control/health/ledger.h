// What a ring's elected prober keeps in the store, for its successor and for operators: strikes,
// problems, the alarm, and the epoch that it last set out to replace. docs/health.md has the
// format.
#pragma once

#include <jansson.h>

#include "control/health/judge.h"
#include "control/transition/lease.h"

enum { LEDGER_NAME_SIZE = 32 };

struct ledger {
	struct bytes stored; // as last read or written
	uint64_t publishing_over;
};

// Of the lease that elects the ring's prober.
void ledger_lease_name(char name[LEDGER_NAME_SIZE], uint32_t ring_number);

// An empty object if there is none of this lineage, and NULL on failure. `stored` may be NULL.
json_t *ledger_read(struct store *store, const struct snapshot *snapshot, struct bytes *stored,
                    struct error *error);

// The same with "prober", if there is one now. Its alarm counts only until it stops.
json_t *ledger_read_live(struct store *store, const struct snapshot *snapshot, struct error *error);

// The entry of a member in what ledger_read() gave, or NULL.
const json_t *ledger_find_node(const json_t *content, const struct node *node);

// Gives the judge the strikes that earlier probers counted. Once this has succeeded, none of them
// can write the ledger again.
bool ledger_take_over(struct ledger *ledger, const struct lease *lease, struct judge *judge,
                      struct error *error);

// Writes only what has changed. After a failure, the ledger has to be taken over again.
bool ledger_write(struct ledger *ledger, const struct lease *lease, const struct judge *judge,
                  struct error *error);

void ledger_free(struct ledger *ledger);

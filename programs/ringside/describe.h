// The parts of a result that `plan`, `apply` and `analyze` share. Each is NULL without memory.
#pragma once

#include "programs/ringside/output.h"
#include "snapshot/placement/analysis/balance.h"
#include "snapshot/placement/diff.h"

extern const char *const duty_names[DUTY_COUNT];

// {"copies": {"max_over_fair", "cv", "fullest"}, "primaries": the same}
json_t *describe_balance(const struct balance *balance, const struct cluster *cluster);

// {"zone", "weight", "share", "over_fair", "primary_share", "primary_over_fair"}
json_t *describe_node(const struct balance *balance, const struct cluster *cluster, uint32_t index);

// {"primaries_moved", "copies_moved"}
json_t *describe_moved(double primaries, double copies);

// What the diff moves, and the least that could; `old` is the balance of `before`. Where the change
// leaves the table uneven, "least" is a slow side note, and is null unless `thorough`. NULL on
// failure.
json_t *describe_movement(const struct diff *diff, const struct snapshot *before,
                          const struct balance *old, const struct cluster *after, bool thorough,
                          struct error *error);

// What `hash % N` would move. NULL on failure.
json_t *describe_modulo(const struct cluster *before, const struct cluster *after,
                        struct error *error);

// {"key", "label"} as `lookup` gives a key, with "key_hex" if it is not text. The label is safe to
// print on a terminal.
json_t *describe_key(struct key key, bool in_hex);

// Sets a key, taking the value. False, with no more said, if the value is NULL or memory runs out.
static inline bool json_put(json_t *object, const char *key, json_t *value)
{
	return !json_object_set_new(object, key, value);
}

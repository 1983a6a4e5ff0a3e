// `--html`: one page that needs nothing else. It only draws; every figure in it is computed here.
#pragma once

#include "programs/ringside/describe.h"

// What the pictures of one table need, with what moved since `before` unless that is NULL. Nodes
// are named by index. NULL on failure.
json_t *scene_of(const struct snapshot *before, const struct snapshot *after,
                 const struct balance *balance, struct error *error);

// The same for `hash % N`, which has no ranges to draw.
json_t *scene_of_modulo(const struct cluster *before, const struct cluster *after,
                        const struct balance *balance, struct error *error);

// {"copies": each node's share over its fair share, "primaries": the same}
json_t *scene_loads(const struct balance *balance);

// Takes the data, where NULL means that memory ran out.
bool page_write(const char *path, json_t *data, struct error *error);

// Nodes and their health, as `ringside node` shows them.
#pragma once

#include "programs/ringside/output.h"
#include "snapshot/store.h"

// {"id", "zone", "address", "weight", "health", "by", "since_epoch"}
json_t *list_describe_node(const struct snapshot *snapshot, const struct node *node);

void list_print_nodes(const json_t *nodes);

// Prints the members that are chosen, by index, with what the prober says of them and of the ring.
bool list_print(struct store *store, const struct snapshot *snapshot, const bool *chosen,
                bool as_json, struct error *error);

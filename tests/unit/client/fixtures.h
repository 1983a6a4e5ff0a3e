// What the library's tests share.
#pragma once

#include <stdio.h>

#include "tests/unit/support.h"

#include "client/ring.h"

// The first `count` of a, b, c and so on, up to eight, in two zones.
static inline struct ringside_cluster first_nodes(size_t count, unsigned replicas)
{
	static const struct ringside_node nodes[] = {
		{"a", "x", "a:1", 1}, {"b", "y", "b:1", 1}, {"c", "x", "c:1", 1},
		{"d", "y", "d:1", 1}, {"e", "x", "e:1", 1}, {"f", "y", "f:1", 1},
		{"g", "x", "g:1", 1}, {"h", "y", "h:1", 1},
	};

	return (struct ringside_cluster){
		.size = sizeof(struct ringside_cluster),
		.nodes = nodes,
		.node_count = count,
		.replicas = replicas,
		.vnodes = 16,
		.partitions = 257,
	};
}

// The ids of a key's owners, joined by commas. The text lasts until the next call.
static inline const char *answered_ids(const struct ringside_answer *answer, size_t index)
{
	static char text[256];
	struct ringside_owner owners[RINGSIDE_MAX_OWNERS];
	const size_t count = ringside_owners(answer, index, owners);
	char *end = text;

	*end = 0;
	for (size_t i = 0; i < count; i++)
		end += sprintf(end, "%s%s", i ? "," : "", owners[i].id);
	return text;
}

// Publishes the nodes, as cluster_of() takes them, in place of `current`, which starts zeroed.
static inline void publish(const char *path, struct snapshot *current, unsigned replicas,
                           const char *nodes)
{
	const struct snapshot *previous = current->record.epoch ? current : NULL;
	struct snapshot next = compiled(cluster_of(replicas, nodes), previous);
	struct error error;
	struct store *store = store_open_directory(path, &error);

	assert_ok(store && store_publish(store, previous, &next, &error));
	store_close(store);
	snapshot_free(current);
	*current = next;
}

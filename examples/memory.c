// Builds a ring from nodes in memory, adds one, and counts the keys that move. It is C++ as well.
//   cc memory.c $(pkg-config --cflags --libs ringside) -o memory && ./memory
#include <ringside.h>
#include <stdio.h>
#include <string.h>

enum { KEYS = 10000 };

static int primary_of(struct ringside_reader *reader, int key)
{
	return ringside_owner_number(ringside_lookup(reader, &key, sizeof(key)), 0, 0);
}

int main(void)
{
	const struct ringside_node nodes[] = {
		{"a", NULL, "192.0.2.1:6379", 1},
		{"b", NULL, "192.0.2.2:6379", 1},
		{"c", NULL, "192.0.2.3:6379", 1},
		{"d", NULL, "192.0.2.4:6379", 1},
	};
	struct ringside_cluster cluster;
	struct ringside_error error = {RINGSIDE_FAILED, "out of memory"};
	int before[KEYS], moved = 0;

	memset(&cluster, 0, sizeof(cluster));
	cluster.size = sizeof(cluster);
	cluster.strategy = "balanced";
	cluster.nodes = nodes;
	cluster.node_count = 3;
	struct ringside_ring *ring = ringside_open_cluster(&cluster, NULL, &error);
	struct ringside_reader *reader = ring ? ringside_reader_open(ring) : NULL;

	for (int key = 0; reader && key < KEYS; key++)
		before[key] = primary_of(reader, key);
	cluster.node_count = 4;
	const int ok = reader && ringside_update(ring, &cluster, &error) == RINGSIDE_OK;

	for (int key = 0; ok && key < KEYS; key++)
		moved += primary_of(reader, key) != before[key];
	if (ok)
		printf("%d of %d keys moved\n", moved, KEYS);
	else
		fprintf(stderr, "%s\n", error.message);
	ringside_reader_close(reader);
	ringside_close(ring);
	return !ok;
}

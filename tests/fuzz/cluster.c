// The cluster file. One that is small is also compiled, stored, looked up in and exported.
#include "snapshot/config/cluster_file.h"
#include "snapshot/placement/placement.h"
#include "tests/fuzz/fuzz.h"

enum {
	SMALL = 2048 // tokens
};

static void seed_with_export(const char *settings)
{
	char text[1024], *exported;
	size_t size;

	seed(text, sprintf(text,
	                   "name: a\nchanges: immediate\non_failure: skip\n%s\nnodes:\n"
	                   "- {id: a, zone: x, address: 10.0.0.1}\n"
	                   "- {id: \"b\\u00e9\", zone: y, address: \"10.0.0.2:80\"}\n",
	                   settings));
	struct snapshot snapshot = snapshot_of(text);
	json_t *file = cluster_file_of(&snapshot);
	FILE *out = open_memstream(&exported, &size);

	cluster_file_print(out, file);
	fclose(out);
	seed(exported, size);
	seed(text, json_dumpb(file, text, sizeof(text), JSON_COMPACT) % sizeof(text));
	free(exported);
	json_decref(file);
	snapshot_free(&snapshot);
}

void fuzz_start(void)
{
	static const char *const others[] = {
		"{name: a, nodes: []}",
		"{name: a, changes: immediate, strategy: redis, hash: redis_crc16, replicas: 2, "
		"nodes: [{id: a, slots: \"0-99 200\"}, {id: b, replica_of: a}]}",
		"{name: a, changes: immediate, strategy: cassandra, hash: cassandra_murmur3, "
		"replication: \"e:1\", nodes: [{id: a, datacenter: e, tokens: \"-5 7\"}]}",
		"{name: a, changes: immediate, strategy: nginx, hash: nginx_crc32, "
		"nodes: [{id: a, label: \"b:80\"}, {id: c, weight: 0, down_weight: 1}]}",
	};

	seed_files("", "examples/*.yaml");
	seed_files("", "tests/data/store-1/cluster.yaml");
	for (size_t i = 0; i < COUNT_OF(others); i++)
		seed(others[i], strlen(others[i]));
	seed_with_export("vnodes: 4\nreplicas: 2\nhash_tag: \"{}\"\nseed: 0x10\ngrace: 1h");
	seed_with_export("strategy: balanced\npartitions: 8\nreplicas: 2");
	seed_with_export("strategy: rendezvous\npartitions: 8");
	seed_with_export("strategy: jump\npartitions: 8");
	seed_with_export("strategy: maglev\npartitions: 13");
	seed_with_export("vnodes: 2\nservices:\n- {address: \"fd00::1\", protocol: udp, port: 53, "
	                 "hash: payload, offset: 2, length: 4, idle_timeout: 5s, delivery: vxlan, "
	                 "vni: 7, tunnel_source: 10.1.0.0/24}");
}

static bool is_small(const struct cluster *cluster)
{
	double weight = 0;

	if (strategy_has_partitions(cluster->strategy))
		return cluster->partitions <= SMALL;
	for (uint32_t i = 0; i < cluster->node_count; i++)
		weight += cluster->nodes[i].weight + cluster->nodes[i].down_weight;
	return weight * cluster->vnodes <= SMALL;
}

void fuzz_one(const uint8_t *data, size_t size)
{
	struct snapshot snapshot;
	struct cluster cluster;
	struct error error;

	if (!cluster_file_read(&cluster, file_of(data, size), &error)) {
		check_error(&error);
		return;
	}
	if (is_small(&cluster) && placement_compile(&snapshot, &cluster, NULL, &error)) {
		check_encoding(&snapshot);
		check_lookups(&snapshot);
		check_export(&snapshot);
		snapshot_free(&snapshot);
	}
	cluster_free(&cluster);
}

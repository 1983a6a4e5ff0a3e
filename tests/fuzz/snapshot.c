// Snapshots and the manifest, each sealed again so that the fuzzer gets past the checksum.
#include <inttypes.h>

#include "control/transition/serving.h"
#include "control/transition/succession.h"
#include "snapshot/manifest_text.h"
#include "snapshot/placement/placement.h"
#include "tests/fuzz/fuzz.h"

enum {
	SIZE_AT = 12,
	LEAST_SIZE = 28,
};

#define NODES "nodes: [{id: a, zone: x, address: 10.0.0.1}, {id: b, zone: y, address: 10.0.0.2}"

static void seed_snapshot(struct snapshot *snapshot)
{
	struct error error;
	struct bytes file;

	require_ok(serving_compile(snapshot, &error) && snapshot_encode(snapshot, &file, &error));
	seed(file.data, file.size);
	free(file.data);
}

// The ring as it is, on its way to the target, and then with a node down too.
static void seed_change(const char *text, const char *target_text)
{
	struct snapshot now = snapshot_of(text), next = snapshot_of(target_text);
	struct error error;

	seed_snapshot(&now);
	require_ok(placement_renumber(&next, &now, &error) &&
	           succession_prepare(&now, &next, false, &error));
	next.lineage = now.lineage;
	next.record.epoch = 3;
	seed_snapshot(&next);
	free(next.state.health);
	next.state.health = malloc(sizeof(struct health));
	next.state.health[0] = (struct health){0, CONDITION_DOWN, true, 3, 3, 0};
	next.state.health_count = 1;
	next.state.lingering_window_ms = 60000;
	seed_snapshot(&next);
	snapshot_free(&now);
	snapshot_free(&next);
}

void fuzz_start(void)
{
	seed_files("", "tests/data/store-1/store/*");
	seed_files("", "tests/fuzz/found/snapshot-*");
	seed_change("{name: a, vnodes: 2, replicas: 2, " NODES "]}",
	            "{name: a, vnodes: 2, replicas: 2, " NODES ", {id: c, zone: x}]}");
	seed_change("{name: a, nodes: []}", "{name: a, vnodes: 2, " NODES "]}");
	seed_change("{name: a, strategy: jump, partitions: 4, " NODES "]}",
	            "{name: a, strategy: balanced, partitions: 4, seed: 1, " NODES "]}");
	seed_change(
		"{name: a, changes: immediate, strategy: cassandra, hash: cassandra_murmur3, "
		"replication: \"e:1\", nodes: [{id: a, datacenter: e, tokens: \"-5 7\"}]}",
		"{name: a, vnodes: 2, changes: immediate, on_failure: skip, services: [{address: "
		"10.1.0.1, protocol: tcp, port: 80, delivery: vxlan, vni: 1}], " NODES "]}");
}

static void fuzz_snapshot(uint8_t *file, size_t size)
{
	struct snapshot snapshot;
	struct error error;

	memcpy(file + SIZE_AT, &(uint64_t){size}, 8);
	memcpy(file + size - 8, &(uint64_t){XXH3_64bits(file, size - 8)}, 8);
	if (!snapshot_decode(&snapshot, file, size, &error)) {
		check_error(&error);
		return;
	}
	check_lookups(&snapshot);
	check_encoding(&snapshot);
	// As the next health mark would.
	if (serving_compile(&snapshot, &error)) {
		check_lookups(&snapshot);
		check_encoding(&snapshot);
	}
	snapshot_free(&snapshot);
}

static void fuzz_manifest(const uint8_t *data, size_t size)
{
	static struct manifest manifest;
	const uint8_t *seal = memmem(data, size, "checksum ", 9);
	struct bytes text = {malloc(size + 32), seal ? (size_t)(seal - data) : size};
	struct manifest_entry entry;
	struct error error;
	bool is_there;

	memcpy(text.data, data, size);
	text.data[size] = 0;
	snapshot_name_parse((char *)text.data, &entry);
	disputes_hold(&text, 3, 0);
	confirmations_find(&text, 0, &is_there);
	text.size += sprintf((char *)text.data + text.size, "checksum %016" PRIx64 "\n",
	                     XXH3_64bits(text.data, text.size));
	if (manifest_decode(&manifest, &text, &error)) {
		for (uint32_t i = 0; i < manifest.count; i++) {
			char name[SNAPSHOT_NAME_SIZE];

			snapshot_name_format(name, &manifest.entries[i]);
			require(snapshot_name_parse(name, &entry) &&
			        entry.checksum == manifest.entries[i].checksum);
		}
	} else {
		check_error(&error);
	}
	free(text.data);
}

void fuzz_one(const uint8_t *data, size_t size)
{
	if (size < LEAST_SIZE || data[0] != 'R') {
		fuzz_manifest(data, size);
		return;
	}
	uint8_t *file = memcpy(malloc(size), data, size);

	fuzz_snapshot(file, size);
	free(file);
}

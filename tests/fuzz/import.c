// The importers. The first line holds a digit for the kind, then its --replication or --pool.
#include "snapshot/config/import/import.h"
#include "tests/fuzz/fuzz.h"

enum {
	KINDS = STRATEGY_REDIS - STRATEGY_LIBMEMCACHED + 1,
	SMALL = 1 << 14, // tokens
};

static FILE *notes;

// nginx makes 160 points for each unit of weight, so a few digits would buy minutes of sorting.
static bool is_heavy(const uint8_t *data, size_t size)
{
	for (const uint8_t *at = data, *end = data + size; (at = memchr(at, '=', end - at)); at++) {
		char digits[16] = "";

		memcpy(digits, at + 1, min_u64(end - at - 1, sizeof(digits) - 1));
		if (atol(digits) > 99 && atol(digits) <= MAX_TOKENS / 160)
			return true;
	}
	return false;
}

void fuzz_start(void)
{
	notes = fopen("/dev/null", "we");
	seed_files("0\n", "tests/data/vectors/ketama-libmemcached/[cdw]*/servers.txt");
	seed_files("1\n", "tests/data/vectors/ketama-twemproxy/*/nutcracker.yml");
	seed_files("2\n", "tests/data/vectors/ketama-nginx/*/upstream.conf");
	seed_files("3simple:3\n", "tests/data/vectors/cassandra/simple*/nodetool-ring.txt");
	seed_files("3dc1:3,dc2:2\n", "tests/data/vectors/cassandra/nts*/nodetool-ring.txt");
	seed_files("4\n", "tests/data/vectors/redis-cluster/*/cluster-nodes.txt");
}

void fuzz_one(const uint8_t *data, size_t size)
{
	const uint8_t *end = size ? memchr(data + 1, '\n', size - 1) : NULL;
	struct snapshot snapshot;
	struct error error;

	if (!end || is_heavy(data, size))
		return;
	char *option = strndup((const char *)data + 1, end - data - 1);
	struct import_request request = {
		.strategy = STRATEGY_LIBMEMCACHED + (data[0] & 15) % KINDS,
		.path = file_of(end + 1, data + size - end - 1),
		.notes = notes,
	};

	if (request.strategy == STRATEGY_CASSANDRA)
		request.replication = option;
	else if (*option)
		request.pool = option;
	if (!import_compile(&snapshot, &request, &error)) {
		check_error(&error);
	} else if (snapshot.ranges.count <= SMALL) {
		check_encoding(&snapshot);
		check_lookups(&snapshot);
		check_export(&snapshot);
	}
	snapshot_free(&snapshot);
	free(option);
}

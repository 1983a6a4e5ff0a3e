// Which hashes and settings go with which strategy.
#include "snapshot/placement/imported/imported.h"

static const struct {
	uint8_t first, last;
} hashes[STRATEGY_COUNT] = {
	[STRATEGY_LIBMEMCACHED] = {HASH_MD5, HASH_MD5},
	[STRATEGY_TWEMPROXY] = {HASH_TWEMPROXY_MD5, HASH_TWEMPROXY_CRC16},
	[STRATEGY_NGINX] = {HASH_NGINX_CRC32, HASH_NGINX_CRC32},
	[STRATEGY_CASSANDRA] = {HASH_CASSANDRA_MURMUR3, HASH_CASSANDRA_MURMUR3},
	[STRATEGY_REDIS] = {HASH_REDIS_CRC16, HASH_REDIS_CRC16},
};

static bool check_hash(const struct cluster *cluster, struct error *error)
{
	const unsigned first = hashes[cluster->strategy].first,
		       last = hashes[cluster->strategy].last;
	const struct hasher *hasher = &cluster->hasher;

	if (first && (hasher->function < first || hasher->function > last))
		return fail(error, "strategy %s does not go with hash %s; %s hash: %s",
		            strategy_names[cluster->strategy], hash_function_name(hasher->function),
		            first == last ? "it needs" : "twemproxy's default is",
		            hash_function_name(first == last ? first : HASH_FNV1A_64));
	if (cluster->strategy == STRATEGY_REDIS && memcmp(hasher->tag, "{}", 2) != 0)
		return fail(error, "strategy redis needs hash_tag: \"{}\"");
	return true;
}

// A partition must be a whole number of the hash's values, or its share would not be what it seems.
static bool check_partitions(const struct cluster *cluster, struct error *error)
{
	const unsigned bits = hasher_bits(&cluster->hasher);

	if (bits == 64 || !strategy_has_partitions(cluster->strategy) ||
	    (UINT64_C(1) << bits) % cluster->partitions == 0)
		return true;
	return fail(error, "hash %s has %u bits, so partitions must be a power of two up to %u",
	            hash_function_name(cluster->hasher.function), bits,
	            (unsigned)min_u64(UINT64_C(1) << bits, MAX_PARTITIONS));
}

static bool uses_trait(enum strategy strategy, enum trait trait)
{
	if (trait == TRAIT_LABEL)
		return strategy_is_ketama(strategy);
	return strategy == (trait <= TRAIT_TOKENS ? STRATEGY_CASSANDRA : STRATEGY_REDIS);
}

bool imported_check(struct cluster *cluster, struct error *error)
{
	if (cluster->strategy != STRATEGY_CASSANDRA)
		cluster->replication[0] = 0;
	for (uint32_t i = 0; i < cluster->node_count; i++) {
		if (cluster->strategy != STRATEGY_NGINX)
			cluster->nodes[i].down_weight = 0;
		for (int trait = 0; trait < TRAIT_COUNT; trait++)
			if (!uses_trait(cluster->strategy, trait))
				node_set_trait(&cluster->nodes[i], trait, NULL, error);
	}
	return check_hash(cluster, error) && check_partitions(cluster, error);
}

// The key hashes of other programs, quirks included. Each gives its value at the top of 64 bits.
#pragma once

#include "engine/hash.h"

typedef uint64_t imported_hash_fn(const uint8_t *bytes, size_t size);

imported_hash_fn hash_md5, hash_twemproxy_md5, hash_fnv1a_64, hash_fnv1a_64_unsigned, hash_murmur,
	hash_crc32, hash_twemproxy_crc32, hash_twemproxy_crc16, hash_nginx_crc32,
	hash_cassandra_murmur3, hash_redis_crc16;

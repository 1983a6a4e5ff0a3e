// The lookup protocol's bytes, which docs/protocol.md specifies, and the client's half of the
// codec. responder.h has the server's half.
#pragma once

#include "engine/hash.h"
#include "engine/row.h"

enum {
	WIRE_PORT = 7420,
	WIRE_MAGIC = 0x474e4952, // "RING"
	WIRE_VERSION = 1,
	// Requests and replies alike, so that there is always room to answer with a status.
	WIRE_HEADER_SIZE = 48,
	WIRE_MAX_KEY_BYTES = 1024,
	WIRE_MAX_ROWS = 1024,     // in one reply
	WIRE_MAX_DATAGRAM = 8972, // what a 9,000-byte MTU carries over IPv4
};

enum wire_operation {
	WIRE_KEYS = 1,
	WIRE_HASHES = 2,
	WIRE_NODES = 3,
	WIRE_DESCRIBE = 4,
	WIRE_REPLY = 0x80, // added to the request's operation
};

enum wire_flag {
	WIRE_FULL = 1, // both ways: owners by id, zone and address
	WIRE_CLIENT_OLDER = 2,
	WIRE_CLIENT_NEWER = 4,
};

enum wire_status {
	WIRE_OK,
	WIRE_BAD_VERSION,
	WIRE_BAD_OPERATION,
	WIRE_MALFORMED,
	WIRE_KEY_TOO_LONG,
	WIRE_UNKNOWN_RING,
	WIRE_HASH_MISMATCH,
	WIRE_NO_ROOM,
	WIRE_STATUS_COUNT,
};

struct __attribute__((packed, may_alias)) wire_request {
	uint32_t magic;
	uint8_t version, operation, flags;
	uint8_t hash_function; // WIRE_HASHES
	uint32_t id;
	uint16_t ring_number, count;
	uint64_t epoch;      // the last that the client saw, or 0
	uint64_t seed;       // WIRE_HASHES
	uint16_t first_node; // WIRE_NODES
	uint8_t reserved[14];
};

struct __attribute__((packed, may_alias)) wire_reply {
	uint32_t magic;
	uint8_t version, operation, flags, status;
	uint32_t id;
	uint16_t ring_number, count;
	uint64_t epoch, lineage, roster_digest;
	uint32_t valid_for_ms;
	uint16_t room; // the most bytes that one item of this reply can need
	uint8_t width, reserved;
};

enum { WIRE_KEYS_ONLY = 0x80 };

// The body of a reply to WIRE_DESCRIBE.
struct __attribute__((packed, may_alias)) wire_description {
	uint64_t seed;
	uint8_t hash_function; // plus WIRE_KEYS_ONLY while the ring changes its hash
	char hash_tag[2];
	uint8_t replicas;
	uint16_t node_count;
	uint16_t node_number_end; // one more than the highest in use
	char name[MAX_NAME_BYTES + 1];
};

_Static_assert(sizeof(struct wire_request) == WIRE_HEADER_SIZE, "see docs/protocol.md");
_Static_assert(sizeof(struct wire_reply) == WIRE_HEADER_SIZE, "see docs/protocol.md");
_Static_assert(sizeof(struct wire_description) == 80, "see docs/protocol.md");

// A word for messages and metrics; "unknown" for a status from a later version.
const char *wire_status_name(unsigned status);

static inline struct wire_request wire_request_header(enum wire_operation operation,
                                                      uint16_t ring_number)
{
	return (struct wire_request){
		.magic = WIRE_MAGIC,
		.version = WIRE_VERSION,
		.operation = (uint8_t)operation,
		.ring_number = ring_number,
	};
}

// Each of these fills the body of a request whose header is in place, with as many items as fit in
// `capacity` bytes along with `room` bytes of reply for each. It sets the header's count, pads, and
// returns the request's size. Keys must be no longer than WIRE_MAX_KEY_BYTES.
size_t wire_put_keys(uint8_t *request, size_t capacity, size_t room, const struct key *keys,
                     size_t count);
size_t wire_put_hashes(uint8_t *request, size_t capacity, size_t room, const uint64_t *hashes,
                       size_t count);

// The header, if the datagram is a reply in this version and holds the compact rows that it claims.
const struct wire_reply *wire_read_reply(const uint8_t *datagram, size_t size);

#pragma once

#include "engine/error.h"

// An address and the length of its network. IPv4 takes the first four bytes.
struct prefix {
	alignas(8) uint8_t address[16];
	uint8_t mask[16];
	uint8_t length;
	bool is_ipv6;
};

static inline size_t prefix_address_size(const struct prefix *prefix)
{
	return prefix->is_ipv6 ? 16 : 4;
}

void prefix_set_length(struct prefix *prefix, unsigned length);

// Reads ADDRESS or ADDRESS/LENGTH.
bool prefix_parse(struct prefix *prefix, const char *text, struct error *error);

// Reads the IP address of a node: ADDRESS, ADDRESS:PORT or [ADDRESS]:PORT.
bool prefix_parse_host(struct prefix *prefix, const char *text, struct error *error);

// Leaves the length out for a single address. Returns `text`.
enum { PREFIX_TEXT_SIZE = 52 };
const char *prefix_text(char text[PREFIX_TEXT_SIZE], const struct prefix *prefix);

ALWAYS_INLINE bool prefix_matches(const struct prefix *prefix, const void *address, bool is_ipv6,
                                  bool exactly)
{
	if (prefix->is_ipv6 != is_ipv6)
		return false;
	if (!is_ipv6)
		return !((load_u32(address) ^ load_u32(prefix->address)) &
		         (exactly ? UINT32_MAX : load_u32(prefix->mask)));
	const uint64_t high = load_u64(address) ^ load_u64(prefix->address);
	const uint64_t low = load_u64((const uint8_t *)address + 8) ^ load_u64(prefix->address + 8);

	return exactly ? !(high | low)
	               : !((high & load_u64(prefix->mask)) | (low & load_u64(prefix->mask + 8)));
}

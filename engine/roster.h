// The node table: from a node's number to its id, zone and address.
//
// It is kept as the wire carries it, one record a node in order of number: a 16-bit number, then
// id, zone and address, each ended by a zero byte. Health is not in it; rows carry that.
#pragma once

#include "engine/base.h"

struct roster_entry {
	const char *id, *zone, *address; // id is NULL where no node has this number
	uint32_t record_size;
};

struct roster {
	const struct roster_entry *entries; // by node number
	uint32_t entry_count;
	uint32_t node_count;
	uint32_t longest_record;
};

enum { MAX_RECORD_SIZE = 2 + MAX_ID_BYTES + MAX_ZONE_BYTES + MAX_ADDRESS_BYTES + 3 };

static inline const uint8_t *roster_entry_record(const struct roster_entry *entry)
{
	return (const uint8_t *)entry->id - 2;
}

// Returns the record's size, and writes it unless `to` is NULL.
size_t roster_write_record(uint8_t *to, uint16_t node_number, const char *id, const char *zone,
                           const char *address);

// Points the entry into the record at `bytes`. False if no whole record lies within `size`.
bool roster_read_record(const uint8_t *bytes, size_t size, struct roster_entry *entry);

// Indexes records in place. False if they are cut short, out of order, or numbered past the
// entries.
bool roster_index(struct roster *roster, struct roster_entry *entries, uint32_t entry_count,
                  const uint8_t *records, size_t size);

// A row lists the owners of one token. The same bytes serve in snapshots, in the table and in
// compact replies, so answering is a copy:
//
//   marks   4 bits each, low bits first: the row's flags, then one mark per place,
//           zero-padded to an even number of bytes
//   nodes   a 16-bit node number per place
//
// A row of width 3 takes 8 bytes. Owners come first; unused places are all zero.
#pragma once

#include "engine/base.h"

enum role {
	ROLE_NONE, // an unused place
	ROLE_PRIMARY,
	ROLE_REPLICA,
	ROLE_INCOMING,
	ROLE_OUTGOING,
	ROLE_STANDIN,
	ROLE_COUNT,
};

// An owner's mark is its role, plus MARK_DOWN.
enum {
	MARK_ROLE = 7,
	MARK_DOWN = 8,
};

enum row_flag {
	ROW_UNDER_REPLICATED = 1, // fewer owners are up than the ring has replicas
	ROW_SHORT_OF_ZONES = 2,   // two owners share a zone
	ROW_HOT = 4,              // a daemon's own overlay, never in a snapshot
	ROW_NO_OWNER = 8,         // no owner that is read is up
};

#define ROW_MARKS_SIZE(width) ((size_t)2 * ((width) / 4 + 1))
#define ROW_SIZE(width) (ROW_MARKS_SIZE(width) + (size_t)2 * (width))
#define MAX_ROW_SIZE ROW_SIZE(MAX_ROW_WIDTH)

static inline unsigned row_flags(const uint8_t *row)
{
	return row[0] & 15;
}

static inline unsigned row_mark(const uint8_t *row, unsigned place)
{
	return row[(place + 1) / 2] >> (place + 1) % 2 * 4 & 15;
}

static inline uint16_t row_node(const uint8_t *row, unsigned width, unsigned place)
{
	return load_u16(row + ROW_MARKS_SIZE(width) + (size_t)2 * place);
}

static inline unsigned row_owner_count(const uint8_t *row, unsigned width)
{
	unsigned count = 0;

	while (count < width && row_mark(row, count) != ROLE_NONE)
		count++;
	return count;
}

static inline void row_set_flags(uint8_t *row, unsigned flags)
{
	row[0] = (uint8_t)((row[0] & 0xf0) | flags);
}

static inline void row_set_mark(uint8_t *row, unsigned place, unsigned mark)
{
	const unsigned shift = (place + 1) % 2 * 4;
	uint8_t *pair = &row[(place + 1) / 2];

	*pair = (uint8_t)((*pair & ~(15U << shift)) | mark << shift);
}

static inline void row_set_node(uint8_t *row, unsigned width, unsigned place, uint16_t node_number)
{
	store_u16(row + ROW_MARKS_SIZE(width) + (size_t)2 * place, node_number);
}

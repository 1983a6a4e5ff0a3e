// The graph that balancing searches. Its vertices are nodes, and an arc is a move: one node hands
// its duty for a piece to another. Holding a piece costs 1 unless the node held it before, so a
// move costs 1, 0, or -1 where it undoes another.
//
// Each node has a price, and no move costs less than the taker's price minus the giver's. A move
// that costs exactly that is tight. Making only tight moves keeps the total cost the least possible
// for the loads reached.
#pragma once

#include "snapshot/placement/balanced/layout.h"
#include "snapshot/placement/balanced/pool.h"

enum {
	UNREACHED = 1 << 17 // a level beyond any path's length
};

struct holder {
	int64_t load;
	uint32_t price, level;
	bool in_sight; // a search saw a move to it that was not tight
	// What it holds, in the order in which it offers them, and some that it no longer holds.
	uint32_t *pieces;
	uint32_t count, capacity, cursor;
	// The pool's tight takers: [whether it held the piece before][whether of any zone].
	struct span takers[2][2];
};

struct moves {
	struct layout *layout;
	enum duty duty;
	unsigned places, old_places; // how many of a row's owners have the duty, and had it
	struct holder *holders;      // by node index
	struct pool pool;
	bool any_made; // some row differs from its old owners
};

struct move {
	uint32_t piece;
	uint16_t giver, taker;
};

// These are false without memory. Free it after a failure too.
bool moves_init(struct moves *moves, struct layout *layout, enum duty duty,
                const struct quota *primaries);
void moves_free(struct moves *moves);

// Starts a search anew, whose takers are the nodes that are UNREACHED, or those that are not.
bool moves_rewind(struct moves *moves, bool to_unreached);

// Finds a tight move to a node at `level`. Pieces that have none are not tried again in this
// search.
bool moves_find(struct moves *moves, uint16_t giver, uint32_t level, struct move *move);

// Takes a node out of this search.
void moves_set_level(struct moves *moves, uint16_t node, uint32_t level);

// Makes the move for `size` units of its piece, which is split if it has more.
bool moves_make(struct moves *moves, const struct move *move, uint32_t size);

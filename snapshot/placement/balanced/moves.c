#include "snapshot/placement/balanced/moves.h"

#include <stdlib.h>

enum {
	LOOKAHEAD = 8 // pieces
};

static bool note_piece(struct holder *holder, uint32_t piece)
{
	if (holder->count == holder->capacity) {
		const uint32_t capacity = 2 * holder->capacity + 4;
		uint32_t *pieces = reallocarray(holder->pieces, capacity, sizeof(*pieces));

		if (!pieces)
			return false;
		holder->pieces = pieces;
		holder->capacity = capacity;
	}
	holder->pieces[holder->count++] = piece;
	return true;
}

static bool note_holders(struct moves *moves, uint32_t piece)
{
	for (unsigned i = 0; i < moves->places; i++)
		if (!note_piece(&moves->holders[layout_owners(moves->layout, piece)[i]], piece))
			return false;
	return true;
}

static void swap_pieces(struct holder *holder, uint32_t a, uint32_t b)
{
	const uint32_t piece = holder->pieces[a];

	holder->pieces[a] = holder->pieces[b];
	holder->pieces[b] = piece;
}

// Giving up a copy that it leads moves a primary too. So a node offers those last, except for as
// many as it leads beyond its share, which it offers first.
static void order_by_lead(const struct layout *layout, struct holder *holder, uint16_t node,
                          int64_t fair_lead)
{
	uint32_t led_from = holder->count;
	int64_t excess = -fair_lead;

	for (uint32_t i = holder->count; i-- > 0;) {
		if (*layout_old_owners(layout, holder->pieces[i]) == node) {
			excess += layout->pieces[holder->pieces[i]].size;
			swap_pieces(holder, i, --led_from);
		}
	}
	for (uint32_t front = 0; excess > 0 && led_from < holder->count; front++, led_from++) {
		excess -= layout->pieces[holder->pieces[led_from]].size;
		swap_pieces(holder, front, led_from);
	}
}

static bool is_as_it_was(const struct layout *layout, uint32_t piece)
{
	return layout->length == layout->old_length &&
	       !memcmp(layout_owners(layout, piece), layout_old_owners(layout, piece),
	               layout->length * sizeof(uint16_t));
}

bool moves_init(struct moves *moves, struct layout *layout, enum duty duty,
                const struct quota *primaries)
{
	const uint32_t node_count = layout->diversity->cluster->node_count;

	*moves = (struct moves){
		.layout = layout,
		.duty = duty,
		.places = duty == DUTY_COPIES ? layout->length : 1,
		.old_places = duty == DUTY_COPIES ? layout->old_length : 1,
		.holders = calloc(node_count, sizeof(struct holder)),
	};
	if (!moves->holders || !pool_init(&moves->pool, layout->diversity))
		return false;
	for (uint32_t piece = 0; piece < layout->count; piece++) {
		const uint32_t size = layout->pieces[piece].size;

		moves->any_made |= !is_as_it_was(layout, piece);
		if (size && !note_holders(moves, piece))
			return false;
		for (unsigned i = 0; i < moves->places; i++)
			moves->holders[layout_owners(layout, piece)[i]].load += size;
	}
	for (uint32_t node = 0; node < node_count; node++) {
		struct holder *holder = &moves->holders[node];

		// With one order for all, peers would give up the same rows and keep the same rows.
		for (uint32_t i = 1; i < holder->count; i++)
			swap_pieces(holder, i, draw_below(&layout->random, i + 1));
		if (duty == DUTY_COPIES)
			order_by_lead(layout, holder, (uint16_t)node, primaries[node].fair);
	}
	return true;
}

void moves_free(struct moves *moves)
{
	for (uint32_t i = 0; moves->holders && i < moves->layout->diversity->cluster->node_count;
	     i++)
		free(moves->holders[i].pieces);
	free(moves->holders);
	pool_free(&moves->pool);
}

static uint64_t class_of(uint32_t price, uint32_t level)
{
	return (uint64_t)price * 2 * UNREACHED + level;
}

bool moves_rewind(struct moves *moves, bool to_unreached)
{
	const struct diversity *diversity = moves->layout->diversity;

	moves->pool.count = 0;
	for (uint32_t i = 0; i < diversity->member_count; i++) {
		struct holder *holder = &moves->holders[diversity->members[i]];

		holder->cursor = 0;
		if (moves->duty == DUTY_COPIES && (holder->level == UNREACHED) == to_unreached)
			pool_add(&moves->pool, diversity->members[i],
			         class_of(holder->price, holder->level));
	}
	return pool_sort(&moves->pool);
}

void moves_set_level(struct moves *moves, uint16_t node, uint32_t level)
{
	moves->holders[node].level = level;
	pool_remove(&moves->pool, node);
}

// The price at which a taker is tight if the piece costs it nothing; otherwise it is one more.
static int64_t base_price(const struct holder *giver, bool held_before)
{
	return (int64_t)giver->price - !held_before;
}

static uint16_t find_primary(struct moves *moves, const uint16_t *owners, uint32_t level)
{
	const uint16_t old = owners[moves->layout->length];
	const int64_t price = base_price(&moves->holders[owners[0]], owners[0] == old);

	for (unsigned i = 1; i < moves->layout->length; i++) {
		struct holder *taker = &moves->holders[owners[i]];

		if (taker->level == level && taker->price == price + (owners[i] != old))
			return owners[i];
		taker->in_sight = true;
	}
	return NO_NODE;
}

static uint16_t find_copy(struct moves *moves, const uint16_t *owners, uint16_t giver,
                          uint32_t level)
{
	struct layout *layout = moves->layout;
	const struct diversity *diversity = layout->diversity;
	const struct holder *holder = &moves->holders[giver];
	const uint16_t *old = owners + layout->length;
	const struct vacancy vacancy = {owners, layout->length, layout->length + layout->old_length,
	                                diversity->zone_of[giver]};
	const struct zone *zone = &diversity->zones[vacancy.zone];
	const bool held_before = owners_include(old, layout->old_length, giver);
	const bool any_zone =
		zone->fewest < zone->most &&
		diversity_count(diversity, owners, layout->length, vacancy.zone) > zone->fewest;

	for (unsigned i = 0; i < layout->old_length; i++) {
		if (old[i] == NO_NODE || moves->holders[old[i]].level != level ||
		    moves->holders[old[i]].price != base_price(holder, held_before) ||
		    owners_include(owners, layout->length, old[i]))
			continue;
		if (any_zone ? vacancy_admits_zone(&vacancy, diversity, diversity->zone_of[old[i]])
		             : diversity->zone_of[old[i]] == vacancy.zone)
			return old[i];
	}
	return pool_draw(&moves->pool, holder->takers[held_before][any_zone], &vacancy,
	                 &layout->random);
}

static void find_takers(struct moves *moves, uint16_t giver, uint32_t level)
{
	struct holder *holder = &moves->holders[giver];

	for (int held_before = 0; held_before < 2; held_before++) {
		const uint64_t class = class_of(base_price(holder, held_before) + 1, level);

		holder->takers[held_before][false] = pool_class_in_zone(
			&moves->pool, class, moves->layout->diversity->zone_of[giver]);
		holder->takers[held_before][true] = pool_class(&moves->pool, class);
	}
}

// Whether any node at the level has a price that some move from the giver could make tight. If not,
// its pieces need not be looked at.
static bool may_find_copy(struct moves *moves, uint16_t giver, uint32_t level)
{
	const uint16_t zone = moves->layout->diversity->zone_of[giver];
	const struct zone *bounds = &moves->layout->diversity->zones[zone];
	const uint32_t price = moves->holders[giver].price;

	// Only a move that undoes another costs less than 1.
	for (uint32_t taker = moves->any_made ? price - !!price : price + 1; taker <= price + 1;
	     taker++) {
		const uint64_t class = class_of(taker, level);

		if (!pool_is_empty(&moves->pool,
		                   bounds->fewest < bounds->most
		                           ? pool_class(&moves->pool, class)
		                           : pool_class_in_zone(&moves->pool, class, zone)))
			return true;
	}
	return false;
}

bool moves_find(struct moves *moves, uint16_t giver, uint32_t level, struct move *move)
{
	struct holder *holder = &moves->holders[giver];

	if (level == UNREACHED && moves->duty == DUTY_COPIES && !may_find_copy(moves, giver, level))
		return false;
	if (!holder->cursor && moves->duty == DUTY_COPIES)
		find_takers(moves, giver, level);
	for (; holder->cursor < holder->count; holder->cursor++) {
		const uint32_t piece = holder->pieces[holder->cursor];
		const uint16_t *owners = layout_owners(moves->layout, piece);

		// A node's pieces lie all over a table that may be far larger than the cache.
		if (holder->cursor + LOOKAHEAD < holder->count) {
			const uint32_t ahead = holder->pieces[holder->cursor + LOOKAHEAD];

			__builtin_prefetch(layout_owners(moves->layout, ahead));
			__builtin_prefetch(&moves->layout->pieces[ahead]);
		}
		if (!owners_include(owners, moves->places, giver))
			continue;
		const uint16_t taker = moves->duty == DUTY_COPIES
		                               ? find_copy(moves, owners, giver, level)
		                               : find_primary(moves, owners, level);

		if (taker != NO_NODE) {
			*move = (struct move){piece, giver, taker};
			return true;
		}
	}
	return false;
}

bool moves_make(struct moves *moves, const struct move *move, uint32_t size)
{
	struct layout *layout = moves->layout;

	if (size < layout->pieces[move->piece].size &&
	    !(layout_split(layout, move->piece, size) && note_holders(moves, layout->count - 1)))
		return false;
	uint16_t *owners = layout_owners(layout, move->piece);

	// A new primary is an owner already, and the two change places.
	for (unsigned i = 0; i < layout->length; i++)
		if (owners[i] == move->giver || owners[i] == move->taker)
			owners[i] ^= move->giver ^ move->taker;
	moves->any_made = true;
	moves->holders[move->giver].load -= size;
	moves->holders[move->taker].load += size;
	return note_piece(&moves->holders[move->taker], move->piece);
}

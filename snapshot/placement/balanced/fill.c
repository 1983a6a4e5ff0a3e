// The starting point for balancing: every row valid and as cheap as it can be. Its empty places are
// filled at random, which mixes peers, and mostly by nodes that are short, which saves work later.
#include <stdlib.h>

#include "snapshot/placement/balanced/layout.h"

enum {
	CARDS_PER_NODE = 32,
	TRIES = 8,
};

// Every node has one card, and more by how short it is. A zone's cards lie together.
struct filling {
	struct layout *layout;
	const struct diversity *diversity;
	uint16_t *deck;
	uint32_t *first_card;       // by index in diversity.members, and one more
	uint16_t due[MAX_REPLICAS]; // the zones that every row has
	unsigned due_count;
	unsigned open_places; // those of a row that are due to no zone
};

// Returns how many it kept, and marks the other places NO_NODE.
static unsigned keep_old_owners(const struct filling *filling, uint32_t piece)
{
	const struct layout *layout = filling->layout;
	const struct diversity *diversity = filling->diversity;
	const uint16_t *old = layout_old_owners(layout, piece);
	uint16_t *owners = layout_owners(layout, piece);
	unsigned count = 0, open_places = filling->open_places;

	memset(owners, 0xff, layout->length * sizeof(*owners));
	for (unsigned i = 0; i < layout->old_length; i++) {
		if (old[i] == NO_NODE || owners_include(owners, count, old[i]))
			continue;
		const uint16_t z = diversity->zone_of[old[i]];
		const unsigned held = diversity_count(diversity, owners, count, z);
		const bool is_due = held < diversity->zones[z].fewest;

		if (is_due || (held < diversity->zones[z].most && open_places)) {
			open_places -= !is_due;
			owners[count++] = old[i];
		}
	}
	return count;
}

static void deal_cards(struct filling *filling, const int64_t *shortfalls)
{
	const struct diversity *diversity = filling->diversity;
	uint64_t total = 0;
	uint32_t count = 0;

	for (uint32_t i = 0; i < diversity->member_count; i++)
		total += shortfalls[diversity->members[i]] > 0 ? shortfalls[diversity->members[i]]
		                                               : 0;
	const int64_t card_units =
		(int64_t)(total / max_u64(1, CARDS_PER_NODE * diversity->member_count)) + 1;

	for (uint32_t i = 0; i < diversity->member_count; i++) {
		const uint16_t node = diversity->members[i];

		filling->deck[count++] = node;
		for (int64_t left = shortfalls[node]; left >= card_units; left -= card_units)
			filling->deck[count++] = node;
		filling->first_card[i + 1] = count;
	}
}

static uint16_t draw_card(struct filling *filling, uint32_t first_member, uint32_t member_count)
{
	const uint32_t first = filling->first_card[first_member];
	const uint32_t end = filling->first_card[first_member + member_count];

	return filling->deck[first + draw_below(&filling->layout->random, end - first)];
}

// The zone has a node that is not yet an owner.
static uint16_t draw_in_zone(struct filling *filling, const struct zone *zone,
                             const uint16_t *owners, unsigned count)
{
	uint16_t node = draw_card(filling, zone->first, zone->size);

	while (owners_include(owners, count, node))
		node = filling->diversity
		               ->members[zone->first +
		                         draw_below(&filling->layout->random, zone->size)];
	return node;
}

static const struct zone *draw_open_zone(struct filling *filling, const uint16_t *owners,
                                         unsigned count)
{
	const struct diversity *diversity = filling->diversity;

	for (unsigned tries = 0;; tries++) {
		const uint32_t z =
			tries < TRIES
				? diversity->zone_of[draw_card(filling, 0, diversity->member_count)]
				: draw_below(&filling->layout->random, diversity->zone_count);

		if (diversity_count(diversity, owners, count, z) < diversity->zones[z].most)
			return &diversity->zones[z];
	}
}

static void swap_owners(uint16_t *owners, unsigned a, unsigned b)
{
	const uint16_t node = owners[a];

	owners[a] = owners[b];
	owners[b] = node;
}

static void fill_row(struct filling *filling, uint16_t *owners)
{
	const struct diversity *diversity = filling->diversity;
	unsigned kept = 0;

	while (kept < diversity->length && owners[kept] != NO_NODE)
		kept++;
	unsigned count = kept;

	for (unsigned i = 0; i < filling->due_count && count < diversity->length; i++) {
		const struct zone *zone = &diversity->zones[filling->due[i]];

		for (unsigned held = diversity_count(diversity, owners, count, filling->due[i]);
		     held < zone->fewest; held++, count++)
			owners[count] = draw_in_zone(filling, zone, owners, count);
	}
	for (; count < diversity->length; count++)
		owners[count] = draw_in_zone(filling, draw_open_zone(filling, owners, count),
		                             owners, count);
	// Clients try replicas in order, so no zone may always come first.
	for (unsigned i = kept + 1; i < count; i++)
		swap_owners(owners, i, kept + draw_below(&filling->layout->random, i - kept + 1));
}

static void fill_rows(struct filling *filling, const struct quota *copies, int64_t *shortfalls)
{
	const struct diversity *diversity = filling->diversity;
	struct layout *layout = filling->layout;

	for (uint32_t z = 0; z < diversity->zone_count; z++) {
		if (diversity->zones[z].fewest)
			filling->due[filling->due_count++] = (uint16_t)z;
		filling->open_places -= diversity->zones[z].fewest;
	}
	for (uint32_t i = 0; i < diversity->cluster->node_count; i++)
		shortfalls[i] = copies[i].fair;
	for (uint32_t piece = 0; piece < layout->count; piece++)
		for (unsigned i = keep_old_owners(filling, piece); i-- > 0;)
			shortfalls[layout_owners(layout, piece)[i]] -= layout->pieces[piece].size;
	deal_cards(filling, shortfalls);
	for (uint32_t piece = 0; piece < layout->count; piece++)
		fill_row(filling, layout_owners(layout, piece));
}

bool layout_fill(struct layout *layout, const struct quota *copies)
{
	const uint32_t node_count = layout->diversity->cluster->node_count;
	int64_t *shortfalls = calloc(node_count, sizeof(*shortfalls));
	struct filling filling = {
		.layout = layout,
		.diversity = layout->diversity,
		.deck = calloc(node_count, (CARDS_PER_NODE + 1) * sizeof(uint16_t)),
		.first_card = calloc(node_count + 1, sizeof(uint32_t)),
		.open_places = layout->length,
	};
	const bool ok = shortfalls && filling.deck && filling.first_card;

	if (ok)
		fill_rows(&filling, copies, shortfalls);
	free(shortfalls);
	free(filling.deck);
	free(filling.first_card);
	return ok;
}

void layout_restore_primaries(struct layout *layout)
{
	for (uint32_t piece = 0; piece < layout->count; piece++) {
		uint16_t *owners = layout_owners(layout, piece);
		unsigned place = 0;

		while (place < layout->length && owners[place] != *layout_old_owners(layout, piece))
			place++;
		if (place == layout->length)
			place = draw_below(&layout->random, layout->length);
		swap_owners(owners, 0, place);
	}
}

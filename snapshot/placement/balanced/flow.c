// Balancing as an exact min-cost flow, by the primal-dual method. Load is pushed along the shortest
// chains of tight moves, many chains to a search as in Dinic's algorithm. When there is none, the
// nodes out of reach get dearer, which makes more moves tight.
#include <stdlib.h>

#include "snapshot/placement/balanced/moves.h"

struct flow {
	struct moves moves;
	const struct diversity *diversity;
	const struct quota *quotas;
	// First nodes come down to their ceilings, and then others come up to their floors.
	bool to_floors;
	// The price of the room between floors and ceilings. A cheaper node is at its ceiling for a
	// reason: it is not to give while dearer ones can.
	uint32_t room_price;
	uint16_t *queue;
	uint32_t source_count; // the front of the queue
	struct move *chain;
};

// What the node may give, or if negative take.
static int64_t surplus(const struct flow *flow, uint16_t node)
{
	const struct quota *quota = &flow->quotas[node];

	return flow->moves.holders[node].load - (flow->to_floors ? quota->floor : quota->ceiling);
}

static bool is_done(const struct flow *flow)
{
	for (uint32_t i = 0; i < flow->diversity->member_count; i++) {
		const int64_t units = surplus(flow, flow->diversity->members[i]);

		if (flow->to_floors ? units < 0 : units > 0)
			return false;
	}
	return true;
}

// Puts the sources at level 0, and returns the number of sinks.
static uint32_t find_sources(struct flow *flow)
{
	uint32_t sink_count = 0;

	flow->source_count = 0;
	for (uint32_t i = 0; i < flow->diversity->member_count; i++) {
		const uint16_t node = flow->diversity->members[i];
		struct holder *holder = &flow->moves.holders[node];
		const bool is_source = surplus(flow, node) > 0 &&
		                       (!flow->to_floors || holder->price == flow->room_price);

		holder->level = is_source ? 0 : UNREACHED;
		holder->in_sight = surplus(flow, node) > 0;
		if (is_source)
			flow->queue[flow->source_count++] = node;
		sink_count += surplus(flow, node) < 0;
	}
	return sink_count;
}

// Numbers nodes by their distance from the sources, as far as the nearest sinks. False if no sink
// is in reach.
static bool find_levels(struct flow *flow, uint32_t sink_count)
{
	struct holder *holders = flow->moves.holders;
	uint32_t end = flow->source_count, sink_level = UNREACHED;

	for (uint32_t at = 0; at < end && holders[flow->queue[at]].level < sink_level; at++) {
		const uint32_t level = holders[flow->queue[at]].level + 1;
		struct move move;

		while (sink_count && moves_find(&flow->moves, flow->queue[at], UNREACHED, &move)) {
			moves_set_level(&flow->moves, move.taker, level);
			flow->queue[end++] = move.taker;
			if (surplus(flow, move.taker) < 0) {
				sink_level = level;
				sink_count--;
			}
		}
	}
	for (; end && holders[flow->queue[end - 1]].level == sink_level; end--)
		if (surplus(flow, flow->queue[end - 1]) >= 0)
			holders[flow->queue[end - 1]].level = UNREACHED;
	return sink_level != UNREACHED;
}

// Returns the length of a chain from the source to a sink, or 0. Dead ends leave the search.
static uint32_t find_chain(struct flow *flow, uint16_t source)
{
	uint32_t length = 0;

	for (uint16_t node = source; surplus(flow, node) >= 0;) {
		if (moves_find(&flow->moves, node, length + 1, &flow->chain[length])) {
			node = flow->chain[length++].taker;
			continue;
		}
		moves_set_level(&flow->moves, node, UNREACHED);
		if (!length)
			break;
		node = flow->chain[--length].giver;
	}
	return length;
}

// A shortest chain has no shortcut, so its moves do not clash even where two are in one row.
static bool push_chain(struct flow *flow, uint32_t length)
{
	const uint16_t sink = flow->chain[length - 1].taker;
	uint64_t size = min_u64(surplus(flow, flow->chain[0].giver), -surplus(flow, sink));

	for (uint32_t i = 0; i < length; i++)
		size = min_u64(size, flow->moves.layout->pieces[flow->chain[i].piece].size);
	for (uint32_t i = 0; i < length; i++)
		if (!moves_make(&flow->moves, &flow->chain[i], size))
			return false;
	if (!surplus(flow, sink))
		moves_set_level(&flow->moves, sink, UNREACHED);
	return true;
}

// Sources take turns, so that each sink takes from many.
static bool push_chains(struct flow *flow)
{
	for (uint32_t at = 0; flow->source_count; at++) {
		at %= flow->source_count;
		const uint16_t source = flow->queue[at];
		const uint32_t length = find_chain(flow, source);

		if (length && !push_chain(flow, length))
			return false;
		if (!length || !surplus(flow, source))
			flow->queue[at] = flow->queue[--flow->source_count];
	}
	return true;
}

// False if no price would bring another node within reach. Copies can always be balanced, but a
// node cannot lead more partitions than it holds.
static bool raise_prices(struct flow *flow)
{
	bool has_hope = false;

	for (uint32_t i = 0; i < flow->diversity->member_count; i++) {
		struct holder *holder = &flow->moves.holders[flow->diversity->members[i]];

		if (holder->level == UNREACHED) {
			holder->price++;
			has_hope |= holder->in_sight || flow->moves.duty == DUTY_COPIES;
		}
	}
	flow->room_price += !flow->to_floors;
	return has_hope;
}

static bool settle(struct flow *flow, bool to_floors)
{
	flow->to_floors = to_floors;
	// No chain costs more than it has nodes.
	for (uint32_t raises = 0; raises <= flow->diversity->member_count && !is_done(flow);) {
		const uint32_t sink_count = find_sources(flow);

		if (!moves_rewind(&flow->moves, true))
			return false;
		if (find_levels(flow, sink_count)) {
			if (!moves_rewind(&flow->moves, false) || !push_chains(flow))
				return false;
			raises = 0;
		} else if (raise_prices(flow)) {
			raises++;
		} else {
			break;
		}
	}
	return true;
}

bool layout_balance(struct layout *layout, enum duty duty, const struct quota *quotas,
                    const struct quota *primaries)
{
	const uint32_t count = layout->diversity->member_count;
	struct flow flow = {
		.diversity = layout->diversity,
		.quotas = quotas,
		.queue = calloc(count, sizeof(uint16_t)),
		.chain = calloc(count, sizeof(struct move)),
	};
	const bool ok = moves_init(&flow.moves, layout, duty, primaries) && flow.queue &&
	                flow.chain && settle(&flow, false) && settle(&flow, true);

	moves_free(&flow.moves);
	free(flow.queue);
	free(flow.chain);
	return ok;
}

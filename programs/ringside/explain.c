// The owners always come from the answer. The steps only say how the strategy came to them.
#include "programs/ringside/explain.h"

#include <inttypes.h>
#include <stdlib.h>

#include "programs/ringside/describe.h"

struct explainer {
	const struct snapshot *snapshot; // the placement that is read
	uint64_t epoch;
	uint16_t *indexes;
	uint8_t *times_met; // by node index

	// For the key in hand: the placement's row, and the answer, in which health and a
	// transition may give those owners other roles and add more.
	const uint8_t *row;
	unsigned owner_count;
	struct ringside_owner answered[RINGSIDE_MAX_OWNERS];
	size_t answered_count;
};

static const struct node *node_at(const struct explainer *explainer, const uint8_t *row,
                                  unsigned place)
{
	const struct snapshot *snapshot = explainer->snapshot;

	return &snapshot->cluster
	                .nodes[explainer->indexes[row_node(row, snapshot->ranges.width, place)]];
}

// The node's place in the row, or owner_count.
static unsigned place_of(const struct explainer *explainer, uint16_t number)
{
	unsigned place = 0;

	while (place < explainer->owner_count &&
	       node_at(explainer, explainer->row, place)->number != number)
		place++;
	return place;
}

static const char *role_of(const struct explainer *explainer, const struct node *node)
{
	for (size_t i = 0; i < explainer->answered_count; i++)
		if (explainer->answered[i].number == node->number)
			return ringside_role_name(explainer->answered[i].role);
	return NULL;
}

// `role` is NULL for a node that was skipped.
static void add_step(json_t *steps, uint64_t token, const struct node *node, const char *role,
                     json_t *why)
{
	// clang-format off
	json_array_append_new(steps, json_pack("{so ss ss sb ss? so}",
		"token", json_hex(token),
		"id", node->id,
		"zone", node->zone,
		"taken", role != NULL,
		"role", role,
		"why", why));
	// clang-format on
}

static json_t *why_on_ring(const struct node *node, bool taken, unsigned nearer_in_zone)
{
	if (!taken)
		return json_sprintf("zone %s already has %u, and other zones come first",
		                    node->zone, nearer_in_zone);
	if (!*node->zone)
		return json_string("next node clockwise");
	if (!nearer_in_zone)
		return json_sprintf("nearest node of zone %s", node->zone);
	return json_sprintf("next node of zone %s, as no zone with a node to spare has fewer",
	                    node->zone);
}

// Goes clockwise to the furthest owner. A node is listed when it is first met, and an owner once
// more.
static void walk_ring(const struct explainer *explainer, uint32_t rank, json_t *steps)
{
	const struct snapshot *snapshot = explainer->snapshot;
	const struct ranges *ranges = &snapshot->ranges;
	const struct node *found[MAX_ROW_WIDTH];
	unsigned found_count = 0;

	memset(explainer->times_met, 0, snapshot->cluster.node_count);
	for (uint32_t i = 0; i < ranges->count && found_count < explainer->owner_count; i++) {
		const uint32_t at = (rank + i) % ranges->count;
		const struct node *node = node_at(explainer, ranges_row(ranges, at), 0);
		uint8_t *times_met = &explainer->times_met[node - snapshot->cluster.nodes];
		const bool taken = place_of(explainer, node->number) < explainer->owner_count;
		unsigned nearer_in_zone = 0;

		if (*times_met > taken)
			continue;
		if ((*times_met)++) {
			add_step(steps, ranges->tokens[at], node, NULL,
			         json_string("already an owner"));
			continue;
		}
		for (unsigned j = 0; j < found_count; j++)
			nearer_in_zone += !strcmp(found[j]->zone, node->zone);
		add_step(steps, ranges->tokens[at], node, taken ? role_of(explainer, node) : NULL,
		         i ? why_on_ring(node, taken, nearer_in_zone)
		           : json_string("holds the token"));
		if (taken)
			found[found_count++] = node;
	}
}

static const char *why_in_row(enum strategy strategy, unsigned place)
{
	switch (strategy) {
	case STRATEGY_BALANCED:
		return "assigned this partition, for even shares and the least movement";
	case STRATEGY_RENDEZVOUS:
		return place ? "next best score among the zones with the fewest owners"
		             : "best weighted score for this partition";
	case STRATEGY_JUMP:
		return place ? "next choice among the zones with the fewest owners"
		             : "where this partition's jump hash lands";
	case STRATEGY_MAGLEV:
		return place ? "next choice among the zones with the fewest owners"
		             : "claimed this partition first, taking turns by weight";
	case STRATEGY_LIBMEMCACHED:
	case STRATEGY_TWEMPROXY:
		return place ? "next node clockwise among the zones with the fewest owners"
		             : "holds the first point at or after the hash";
	case STRATEGY_NGINX:
		return place ? "next node clockwise among the zones with the fewest owners"
		             : "holds the first point at or after the hash, of servers not marked "
		               "down";
	case STRATEGY_CASSANDRA:
		return "next node clockwise that the keyspace's replication takes";
	case STRATEGY_REDIS:
		return place ? "a replica of that master" : "the master that lists this slot";
	default:
		return "listed for this range";
	}
}

static const char *why_beyond_row(enum ringside_role role)
{
	if (role == RINGSIDE_STANDIN)
		return "stands in for an owner that is down";
	return role == RINGSIDE_INCOMING ? "gains the key in this transition"
	                                 : "loses the key in this transition";
}

static void add_steps(struct explainer *explainer, uint32_t rank, json_t *steps)
{
	const struct ranges *ranges = &explainer->snapshot->ranges;
	const enum strategy strategy = explainer->snapshot->cluster.strategy;

	explainer->row = ranges_row(ranges, rank);
	explainer->owner_count = row_owner_count(explainer->row, ranges->width);
	if (strategy == STRATEGY_RING)
		walk_ring(explainer, rank, steps);
	for (unsigned i = 0; strategy != STRATEGY_RING && i < explainer->owner_count; i++) {
		const struct node *node = node_at(explainer, explainer->row, i);

		add_step(steps, ranges->tokens[rank], node, role_of(explainer, node),
		         json_string(why_in_row(strategy, i)));
	}
	for (size_t i = 0; i < explainer->answered_count; i++) {
		const struct ringside_owner *owner = &explainer->answered[i];

		if (place_of(explainer, owner->number) == explainer->owner_count)
			add_step(steps, ranges->tokens[rank],
			         &(struct node){.id = (char *)owner->id,
			                        .zone = (char *)owner->zone},
			         ringside_role_name(owner->role),
			         json_string(why_beyond_row(owner->role)));
	}
}

static json_t *describe_owners(const struct explainer *explainer)
{
	json_t *owners = json_array();

	for (size_t i = 0; i < explainer->answered_count; i++) {
		const struct ringside_owner *owner = &explainer->answered[i];

		// clang-format off
		json_array_append_new(owners, json_pack("{ss ss ss ss sb}",
			"id", owner->id,
			"zone", owner->zone,
			"address", owner->address,
			"role", ringside_role_name(owner->role),
			"up", owner->up));
		// clang-format on
	}
	return owners;
}

// The hash as the program that it comes from would print it, or NULL. As text, to keep 64 bits.
static json_t *original_value(const struct hasher *hasher, uint64_t hash)
{
	if (hasher->function == HASH_XXH3 ||
	    (hasher->function == HASH_NGINX_CRC32 && hash == NGINX_EMPTY_KEY_HASH))
		return NULL;
	if (hasher->function == HASH_CASSANDRA_MURMUR3)
		return json_sprintf("%" PRId64, (int64_t)hash_of_signed((int64_t)hash));
	return json_sprintf("%" PRIu64, hash >> (64 - hasher_bits(hasher)));
}

static json_t *explain(struct explainer *explainer, struct key key, bool hex)
{
	const struct snapshot *snapshot = explainer->snapshot;
	const struct cluster *cluster = &snapshot->cluster;
	const struct ranges *ranges = &snapshot->ranges;
	const uint64_t hash = hasher_hash(&cluster->hasher, key.bytes, key.size);
	const uint32_t rank = ranges_find(ranges, hash);
	json_t *result = describe_key(key, hex), *steps = json_array();

	if (ranges->count)
		add_steps(explainer, rank, steps);
	// clang-format off
	if (!json_object_update_new(result, json_pack("{so so* sI so ss ss# ss si si so? so? sb so}",
		"hash", json_hex(hash),
		"value", original_value(&cluster->hasher, hash),
		"epoch", (json_int_t)explainer->epoch,
		"owners", describe_owners(explainer),
		"hash_function", hash_function_name(cluster->hasher.function),
		"hash_tag", cluster->hasher.tag, cluster->hasher.tag[0] ? 2 : 0,
		"strategy", strategy_names[cluster->strategy],
		"replicas", cluster->replicas,
		"tokens", ranges->count,
		"token", ranges->count ? json_hex(ranges->tokens[rank]) : NULL,
		"rank", ranges->count ? json_integer(rank) : NULL,
		"wrapped", ranges->count && ranges->tokens[rank] < hash,
		"steps", steps)))
		return result;
	// clang-format on
	json_decref(result);
	return NULL;
}

static void print_text(const json_t *result)
{
	static const struct column columns[] = {
		{"TOKEN", "token", UNIT_PLAIN},
		{"NODE", "id", UNIT_PLAIN},
		{"ZONE", "zone", UNIT_PLAIN},
		{"TAKEN", "taken", UNIT_PLAIN},
		{"AS", "role", UNIT_PLAIN},
		{"WHY", "why", UNIT_PLAIN},
		{0},
	};
	const json_t *owners = json_at(result, "owners");
	const size_t count = json_array_size(owners);

	printf("key     %s\nhash    %s (%s", json_text_at(result, "label"),
	       json_text_at(result, "hash"), json_text_at(result, "hash_function"));
	if (*json_text_at(result, "hash_tag"))
		printf(", of the part within %s if there is one", json_text_at(result, "hash_tag"));
	puts(")");
	if (*json_text_at(result, "value"))
		printf("%-7s %s\n",
		       strcmp(json_text_at(result, "hash_function"), "redis_crc16") ? "value"
		                                                                    : "slot",
		       json_text_at(result, "value"));
	if (*json_text_at(result, "token"))
		printf("token   %s, rank %.0f of %.0f: %s\n", json_text_at(result, "token"),
		       json_number_at(result, "rank"), json_number_at(result, "tokens"),
		       json_is_true(json_at(result, "wrapped"))
		               ? "the first, as the hash is past the last"
		               : "the first at or after the hash");
	fputs(count ? "owners  " : "owners  none", stdout);
	for (size_t i = 0; i < count; i++)
		printf("%s%s%s", i ? ", " : "", json_text_at(json_array_get(owners, i), "id"),
		       json_is_true(json_at(json_array_get(owners, i), "up")) ? "" : " (down)");
	if (count < json_number_at(result, "replicas"))
		printf(" (short of the %.0f asked for)", json_number_at(result, "replicas"));
	puts("\n");
	if (count) {
		output_top(columns, json_at(result, "steps"), SIZE_MAX);
		putchar('\n');
	}
}

bool explain_answer(const struct arguments *arguments, const struct snapshot *snapshot,
                    const struct ringside_answer *answer, const struct key *keys,
                    struct error *error)
{
	const struct snapshot *read = snapshot_read_side(snapshot);
	struct explainer explainer = {
		.snapshot = read,
		.epoch = answer->epoch,
		.indexes = cluster_index_by_number(&read->cluster),
		.times_met = malloc(read->cluster.node_count + 1),
	};
	bool ok = (explainer.indexes && explainer.times_met) || fail_memory(error);

	for (size_t i = 0; ok && i < answer->count; i++) {
		explainer.answered_count = ringside_owners(answer, i, explainer.answered);
		ok = output_result(explain(&explainer, keys[i], arguments->hex), arguments->json,
		                   print_text, error);
	}
	free(explainer.indexes);
	free(explainer.times_met);
	return ok && (!fflush(stdout) || fail(error, "cannot write the output: %m"));
}

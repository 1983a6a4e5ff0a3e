#include "programs/ringsided/traffic.h"

#include <math.h>
#include <sys/mman.h>

#include "control/json.h"

#define FADE_SECONDS 0.5
#define SLOW_FADE_SECONDS 10.0
// A key turns hot at about what one node of a hundred should carry, and cools well below that.
#define HOT_SHARE 0.01
#define COOL_SHARE 0.007

enum {
	MERGE_EVERY_MS = 100,
	WAYS = 4,          // places that a key can be counted in
	LEAST_SAMPLES = 8, // fewer could be chance
};

// A new key takes the place of the lightest in its group, so a weight is never too high.
static void count_sample(struct ring_traffic *ring, const struct view *view,
                         const struct key_sample *sample)
{
	const size_t groups = COUNTED_KEYS / WAYS;
	struct counted_key *group =
		ring->keys + (sample->hash >> 32) * 0x9e3779b1 / 1024 % groups * WAYS;
	struct counted_key *key = group;
	const uint8_t *row = table_find(&view->table, sample->hash);

	for (size_t way = 1; way < WAYS && key->last.hash != sample->hash; way++)
		if (group[way].last.hash == sample->hash || group[way].weight < key->weight)
			key = &group[way];
	if (key->last.hash != sample->hash)
		*key = (struct counted_key){.last = *sample};
	if (sample->key_size)
		key->last = *sample;
	key->weight += sample->weight;
	key->samples++;
	ring->weight += sample->weight;
	ring->slow_weight += sample->weight;
	if (row_mark(row, 0))
		ring->node_weights[row_node(row, view->table.width, 0)] += sample->weight;
}

static double faded(double weight, double factor)
{
	return weight * factor > 1e-3 ? weight * factor : 0;
}

static void fade(struct ring_traffic *ring, const struct view *view, double seconds)
{
	const double fast = exp(-seconds / FADE_SECONDS), slow = exp(-seconds / SLOW_FADE_SECONDS);

	if (!ring->slow_weight)
		return;
	ring->weight = faded(ring->weight, fast);
	ring->slow_weight = faded(ring->slow_weight, slow);
	for (struct counted_key *key = ring->keys; key < ring->keys + COUNTED_KEYS; key++) {
		key->weight = faded(key->weight, fast);
		key->samples = faded(key->samples, fast);
	}
	for (uint32_t number = 0; number < view->roster.entry_count; number++)
		ring->node_weights[number] = view->roster.entries[number].id
		                                     ? faded(ring->node_weights[number], slow)
		                                     : 0;
}

static void add_leader(struct ring_traffic *ring, const struct counted_key *key)
{
	size_t place = ring->leader_count;

	for (; place && ring->leaders[place - 1]->weight < key->weight; place--)
		if (place < LEADING_KEYS)
			ring->leaders[place] = ring->leaders[place - 1];
	if (place < LEADING_KEYS)
		ring->leaders[place] = key;
	ring->leader_count += ring->leader_count < LEADING_KEYS;
}

static void publish_hot_keys(struct ring_traffic *ring, struct hot_set *set)
{
	uint64_t hashes[LEADING_KEYS];
	size_t count = 0;

	ring->leader_count = 0;
	for (struct counted_key *key = ring->keys; key < ring->keys + COUNTED_KEYS; key++) {
		const bool is_known =
			key->samples >= (key->is_hot ? LEAST_SAMPLES / 2 : LEAST_SAMPLES);

		key->is_hot = is_known &&
		              key->weight >= ring->weight * (key->is_hot ? COOL_SHARE : HOT_SHARE);
		if (is_known)
			add_leader(ring, key);
	}
	while (count < ring->leader_count && ring->leaders[count]->is_hot) {
		hashes[count] = ring->leaders[count]->last.hash;
		count++;
	}
	if (count || set->count)
		hot_set_replace(set, hashes, count);
}

static void merge(evutil_socket_t fd, short what, void *context)
{
	struct daemon *daemon = context;
	struct traffic *traffic = daemon->traffic;
	const struct catalog *catalog = epochs_catalog(&daemon->epochs);
	const uint64_t now_ns = clock_now_ns();
	const double seconds = (double)(now_ns - traffic->merged_ns) / NS_PER_SECOND;
	struct key_sample sample;

	(void)fd, (void)what;
	traffic->merged_ns = now_ns;
	traffic->seconds = traffic->seconds * exp(-seconds / FADE_SECONDS) + seconds;
	for (uint32_t slot = 0; slot < catalog->count; slot++)
		fade(&traffic->rings[slot], catalog->views[slot], seconds);
	FOR_EACH_PORT(port)
		for (unsigned i = 0; i < port->queue_count; i++)
			while (sampler_take(&port->queues[i].responder.sampler, &sample))
				count_sample(&traffic->rings[sample.slot],
				             catalog->views[sample.slot], &sample);
	for (uint32_t slot = 0; slot < catalog->count; slot++)
		publish_hot_keys(&traffic->rings[slot], &traffic->hot_sets[slot]);
}

bool traffic_start(struct daemon *daemon, struct error *error)
{
	if (daemon->settings.no_hot_keys)
		return true;
	struct traffic *traffic = mmap(NULL, sizeof(*traffic), PROT_READ | PROT_WRITE,
	                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (traffic == MAP_FAILED)
		return fail_memory(error);
	daemon->traffic = traffic;
	FOR_EACH_PORT(port) {
		for (unsigned i = 0; i < port->queue_count; i++) {
			port->queues[i].responder.hot_sets = traffic->hot_sets;
			port->queues[i].responder.sampler.keeps_keys = daemon->settings.sample_keys;
		}
	}
	traffic->merged_ns = clock_now_ns();
	traffic->seconds = 1e-3; // never zero, as rates are divided by it
	traffic->timer = event_new(daemon->events, -1, EV_PERSIST, merge, daemon);
	return (traffic->timer &&
	        !evtimer_add(traffic->timer,
	                     &(struct timeval){.tv_usec = 1000L * MERGE_EVERY_MS})) ||
	       fail_memory(error);
}

void traffic_close(struct daemon *daemon)
{
	if (!daemon->traffic)
		return;
	if (daemon->traffic->timer)
		event_free(daemon->traffic->timer);
	munmap(daemon->traffic, sizeof(*daemon->traffic));
}

static json_t *describe_key(const struct counted_key *key, const struct view *view, double seconds,
                            bool with_keys)
{
	const uint8_t *row = table_find(&view->table, key->last.hash);
	const size_t kept = with_keys ? min_u64(key->last.key_size, SAMPLED_KEY_BYTES) : 0;
	char hex[2 * SAMPLED_KEY_BYTES + 1];
	json_t *owners = json_array();

	for (unsigned i = 0; i < row_owner_count(row, view->table.width); i++)
		json_array_append_new(
			owners,
			json_string(view->roster.entries[row_node(row, view->table.width, i)].id));
	for (size_t i = 0; i < kept; i++)
		snprintf(hex + 2 * i, 3, "%02x", key->last.key[i]);
	// clang-format off
	return json_pack("{so sf sb so ss* so*}",
		"hash", json_hex(key->last.hash),
		"lookups_per_second", key->weight / seconds,
		"hot", key->is_hot,
		"owners", owners,
		"key_hex", kept ? hex : NULL,
		"key_size", kept ? json_integer(key->last.key_size) : NULL);
	// clang-format on
}

json_t *traffic_describe(const struct daemon *daemon, bool with_keys)
{
	const struct catalog *catalog = epochs_catalog(&daemon->epochs);
	const struct traffic *traffic = daemon->traffic;
	json_t *rings = json_array();

	for (uint32_t slot = 0; traffic && slot < catalog->count; slot++) {
		const struct ring_traffic *ring = &traffic->rings[slot];
		json_t *keys = json_array();

		for (size_t i = 0; i < ring->leader_count; i++)
			json_array_append_new(keys,
			                      describe_key(ring->leaders[i], catalog->views[slot],
			                                   traffic->seconds, with_keys));
		json_array_append_new(rings,
		                      json_pack("{ss sf so}", "ring", catalog->views[slot]->name,
		                                "lookups_per_second",
		                                ring->weight / traffic->seconds, "keys", keys));
	}
	return json_pack("{sb sb so}", "samples", traffic != NULL, "samples_keys",
	                 daemon->settings.sample_keys, "rings", rings);
}

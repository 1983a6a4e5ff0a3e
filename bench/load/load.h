// ringside-load: offers lookups to a server, times the replies, and checks them.
#pragma once

#include "client/ringside.h"
#include "dataplane/address.h"
#include "engine/responder.h"
#include "snapshot/config/options.h"

struct load_settings {
	const char *server, *vhost, *device, *address, *gateway; // the link
	uint64_t flows, vlan, mtu;
	const char *ring, *store;
	uint64_t check_every;
	double rate; // packets a second; 0 for as many as the window allows
	uint64_t window;
	uint32_t duration_ms, timeout_ms;
	uint64_t batch, distinct, seed;
	const char *key_size, *keys_file;
	double zipf;
	bool hex, full, echo, bare, sweep, json, quiet;
	struct operands eal;
};

// ---- The requests, made before the clock starts and then sent round and round.

struct request {
	const uint8_t *body; // what follows the header
	uint32_t first_key;
	uint16_t key_count, body_size;
	uint64_t body_sum; // its Internet checksum, unfolded
};

struct workload {
	struct request *requests;
	size_t request_count, key_count, distinct_keys, bodies_size;
	struct ringside_key *keys; // in the order that requests carry them
	uint8_t *key_bytes, *bodies;
};

// Draws or reads the keys.
bool workload_make_keys(struct workload *workload, const struct load_settings *settings,
                        struct error *error);
// Packs them into requests that leave `room` bytes for each row.
bool workload_pack(struct workload *workload, const struct load_settings *settings, size_t capacity,
                   size_t room, struct error *error);
void workload_free(struct workload *workload);

// ---- The way to the server.

struct link {
	// Sends each request behind the header, whose id counts up from that given. Returns how
	// many the link took.
	size_t (*send)(struct link *link, const struct wire_request *header,
	               const struct request *requests, size_t count);
	// Up to BURST datagrams, which last until the next call. Never waits.
	size_t (*receive)(struct link *link, struct datagram *datagrams);
	void (*close)(struct link *link);
	const char *kind;
	size_t max_datagram, default_window, flows;
	bool on_hugepages;
};

struct link *link_open_socket(const struct load_settings *settings, struct error *error);
struct link *link_open_dpdk(const struct load_settings *settings, struct error *error);

// ---- Replies against the snapshot of the epoch that they name.

struct checker;

struct checker *checker_open(const char *store, const char *ring, struct error *error);
void checker_close(struct checker *checker);

// Counts the reply's rows that are wrong. False if its snapshot cannot be had.
bool checker_check(struct checker *checker, const struct datagram *reply,
                   const struct ringside_key *keys, uint64_t *wrong, struct error *error);

// ---- A run.

// Each power of two is split into 32 buckets, so a percentile is within about 3%.
struct histogram {
	uint64_t buckets[64 * 32], count, max_ns;
};

static inline void histogram_add(struct histogram *histogram, uint64_t ns)
{
	const unsigned shift = 58 - __builtin_clzll(ns | 32);

	histogram->buckets[shift * 32 + (ns >> shift)]++;
	histogram->count++;
	histogram->max_ns = max_u64(histogram->max_ns, ns);
}

double histogram_us(const struct histogram *histogram, double fraction);

struct result {
	double rate, seconds;
	double idle_share; // of the time, spent waiting with nothing to do
	// Packets. sent = answered + refused + lost.
	uint64_t due, sent, answered, refused, lost;
	uint64_t stray;       // late, repeated or not a reply at all
	uint64_t link_stalls; // times that the link would take no more
	uint64_t request_bytes, reply_bytes;
	uint64_t lookups, checked, wrong; // keys
	uint64_t first_epoch, last_epoch, epochs_seen;
	unsigned last_refusal;
	struct histogram latency;
};

struct session {
	const struct load_settings *settings;
	struct link *link;
	struct checker *checker; // or NULL
	struct workload workload;
	char ring[MAX_NAME_BYTES + 1];
	struct wire_request header;
};

// Waits for the server, and learns its ring and the room that a row needs.
bool session_greet(struct session *session, size_t *room, struct error *error);

bool session_run(struct session *session, double rate, struct result *result, struct error *error);

// Has SIGINT and SIGTERM end the run early, with its report.
void session_catch_signals(void);
bool session_was_interrupted(void);

// Whether the generator, and not the server, set the pace.
bool result_generator_was_limit(const struct result *result);

void report_progress(const struct result *now, double seconds, double lookups_per_s,
                     const struct histogram *latency, bool is_checked);
// `zero_loss` is the result of a sweep, or NULL.
void report_result(const struct session *session, const struct result *result,
                   const struct result *zero_loss);

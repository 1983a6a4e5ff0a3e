// docs/metrics.md lists the series.
#include "programs/ringsided/following.h"
#include "programs/ringsided/routing/routing.h"
#include "programs/ringsided/series.h"
#include "programs/ringsided/traffic.h"

#define FOR_EACH_RING(ring) \
	for (const struct followed_ring *ring = daemon->follower.rings; \
	     ring < daemon->follower.rings + daemon->follower.ring_count; ring++)

static void write_drops(const struct daemon *daemon, struct evbuffer *out)
{
#define X(name, text) text,
	static const char *const drops[] = {FOR_EACH_DROP(X)};
#undef X
	static const char *const silences[SILENCE_COUNT] = {"too_short", "bad_magic", "is_reply"};
	struct family f = family(out, "dropped_packets_total", "counter",
	                         "Packets received and not answered.");

	FOR_EACH_PORT(port) {
		for (int i = 0; i < DROP_COUNT; i++)
			SAMPLE(f, port_total(port, &port->queues->drops[i]), "port",
			       port->config.name, "reason", drops[i]);
		for (int i = 0; i < SILENCE_COUNT; i++)
			SAMPLE(f, port_total(port, &port->queues->responder.silences[i]), "port",
			       port->config.name, "reason", silences[i]);
	}
	f = family(out, "missed_packets_total", "counter",
	           "Packets lost before a worker saw them.");
	FOR_EACH_PORT(port) {
		const struct port_losses losses = port_losses(port);

		SAMPLE(f, losses.overflows, "port", port->config.name, "reason", "overflow");
		SAMPLE(f, losses.no_buffer, "port", port->config.name, "reason", "no_buffer");
		SAMPLE(f, losses.errors, "port", port->config.name, "reason", "error");
	}
}

static void write_ports(const struct daemon *daemon, struct evbuffer *out)
{
	struct family f = family(out, "received_packets_total", "counter", "Packets received.");
	char number[16];

	FOR_EACH_PORT(port) {
		for (unsigned i = 0; i < port->queue_count; i++) {
			snprintf(number, sizeof(number), "%u", i);
			SAMPLE(f, counter_read(&port->queues[i].received), "port",
			       port->config.name, "queue", number);
		}
	}
	f = family(out, "sent_packets_total", "counter", "Packets sent.");
	FOR_EACH_PORT(port)
		SAMPLE(f, port_total(port, &port->queues->sent), "port", port->config.name);
	f = family(out, "replies_total", "counter", "Replies made, by status.");
	FOR_EACH_PORT(port)
		for (unsigned i = 0; i < WIRE_STATUS_COUNT; i++)
			SAMPLE(f, port_total(port, &port->queues->responder.replies[i]), "port",
			       port->config.name, "status", wire_status_name(i));
	f = family(out, "link_up", "gauge", "Whether the port has a link.");
	FOR_EACH_PORT(port)
		SAMPLE(f, port_link_is_up(port), "port", port->config.name);
	f = family(out, "mbufs_in_use", "gauge", "Packet buffers out of their pools.");
	FOR_EACH_PORT(port) {
		uint64_t in_use = 0;

		for (unsigned i = 0; port->has_device && i < port->queue_count; i++)
			in_use += rte_mempool_in_use_count(port->device.pools[i]);
		SAMPLE(f, in_use, "port", port->config.name);
	}
}

static void write_ring_counter(const struct daemon *daemon, struct family f, bool old_epochs)
{
	FOR_EACH_RING(ring) {
		uint64_t sum = 0;

		FOR_EACH_PORT(port) {
			const struct ring_counters *first =
				&port->queues->responder.rings[ring - daemon->follower.rings];

			sum += port_total(port, old_epochs ? &first->old_epoch_requests
			                                   : &first->lookups);
		}
		SAMPLE(f, sum, "ring", ring->served.name);
	}
}

static void write_rings(const struct daemon *daemon, struct evbuffer *out)
{
	const double now_s = (double)clock_read_ns(CLOCK_REALTIME) / NS_PER_SECOND;
	struct view *const *views = epochs_catalog(&daemon->epochs)->views;
	struct family f;

	write_ring_counter(daemon,
	                   family(out, "lookups_total", "counter", "Keys and hashes answered."),
	                   false);
	write_ring_counter(daemon,
	                   family(out, "old_epoch_requests_total", "counter",
	                          "Lookup requests from clients on an older epoch."),
	                   true);
	f = family(out, "epoch", "gauge", "The epoch being served.");
	FOR_EACH_RING(ring)
		SAMPLE(f, ring->served.epoch, "ring", ring->served.name);
	f = family(out, "snapshot_age_seconds", "gauge", "Time since that epoch was published.");
	FOR_EACH_RING(ring)
		SAMPLE(f, now_s - (double)ring->activated_ms / 1e3, "ring", ring->served.name);
	f = family(out, "valid_for_seconds", "gauge", "What is left of the safety window.");
	FOR_EACH_RING(ring)
		SAMPLE(f, clock_ms_until(ring->valid_until_ns, clock_now_ns()) / 1e3, "ring",
		       ring->served.name);
	f = family(out, "table_bytes", "gauge", "Memory that one copy of the ring takes.");
	FOR_EACH_RING(ring) {
		const struct view *view = views[ring - daemon->follower.rings];

		SAMPLE(f, view->memory_size, "ring", ring->served.name, "pages",
		       epochs_on_hugepages(&daemon->epochs, view) ? "huge" : "ordinary");
	}
}

static void write_workers(const struct daemon *daemon, struct evbuffer *out)
{
	const struct family f =
		family(out, "busy_seconds_total", "counter", "Time a worker spent on packets.");
	uint64_t buckets[TIME_BUCKETS] = {0}, sampled_ns = 0;
	char text[32];

	for (unsigned i = 0; i < daemon->worker_count; i++) {
		snprintf(text, sizeof(text), "%u", i);
		SAMPLE(f, (double)counter_read(&daemon->workers[i].busy_ns) / NS_PER_SECOND,
		       "worker", text);
		sampled_ns += counter_read(&daemon->workers[i].sampled_ns);
		for (unsigned bucket = 0; bucket < TIME_BUCKETS; bucket++)
			buckets[bucket] += counter_read(&daemon->workers[i].samples[bucket]);
	}
	put_histogram(family(out, "lookup_duration_seconds", "histogram",
	                     "From a sampled burst's arrival to its replies."),
	              buckets, TIME_BUCKETS, (double)FIRST_BUCKET_NS / NS_PER_SECOND,
	              (double)sampled_ns / NS_PER_SECOND);
}

void metrics_write(const struct daemon *daemon, struct evbuffer *out)
{
	write_rings(daemon, out);
	metrics_write_traffic(daemon, out);
	metrics_write_store(daemon, out);
	write_ports(daemon, out);
	write_drops(daemon, out);
	metrics_write_routing(daemon, out);
	write_workers(daemon, out);
}

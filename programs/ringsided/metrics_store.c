// The store, the adoption of epochs, and transitions. docs/fleet.md lists the series.
#include "programs/ringsided/following.h"
#include "programs/ringsided/series.h"

static void write_store(const struct daemon *daemon, struct evbuffer *out)
{
	const struct follower *follower = &daemon->follower;
	const struct family f = family(out, "refused_snapshots_total", "counter",
	                               "Snapshots refused, each counted once.");

	for (int i = 0; i < REFUSAL_COUNT; i++)
		SAMPLE(f, follower->refusals[i], "reason", refusal_names[i]);
	SAMPLE(family(out, "store_errors_total", "counter",
	              "Times that the store became unreadable."),
	       follower->store_errors, NULL);
	SAMPLE(family(out, "store_up", "gauge", "Whether the last read of the store was answered."),
	       follower->reached_store, NULL);
	put_totals(family(out, "store_read_seconds", "summary",
	                  "Time that a poll of the store takes."),
	           (double)follower->read_ns / NS_PER_SECOND, follower->reads);
	SAMPLE(family(out, "reports_failing", "gauge",
	              "Whether reports cannot be written to the store."),
	       daemon->following->reports_fail, NULL);
	SAMPLE(family(out, "copy_failing", "gauge", "Whether the local copy cannot be written."),
	       daemon->following->copy_fails, NULL);
	SAMPLE(family(out, "retired_tables", "gauge", "Swaps whose old table is not yet freed."),
	       daemon->epochs.retired_count, NULL);
}

static void write_rings(const struct daemon *daemon, struct evbuffer *out)
{
	const struct followed_ring *followed = daemon->follower.rings;
	const struct ring_progress *rings = daemon->following->rings;
	const uint32_t count = daemon->follower.ring_count;
	const uint64_t now_ns = clock_now_ns();
	struct family f;

	f = family(out, "refusing", "gauge", "Whether the store's snapshot is being refused.");
	for (uint32_t i = 0; i < count; i++)
		SAMPLE(f, followed[i].trouble != 0, "ring", followed[i].served.name);
	f = family(out, "expired_seconds", "gauge", "Time since answers ceased to be valid.");
	for (uint32_t i = 0; i < count; i++) {
		const uint64_t since_ns = max_u64(followed[i].valid_until_ns, rings[i].voided_ns);

		SAMPLE(f, (double)(now_ns - min_u64(now_ns, since_ns)) / NS_PER_SECOND, "ring",
		       followed[i].served.name);
	}
	f = family(out, "transition_step", "gauge", "1 for the step that the ring is at.");
	for (uint32_t i = 0; i < count; i++)
		for (unsigned step = 0; step < STEP_COUNT; step++)
			SAMPLE(f, rings[i].step == step, "ring", followed[i].served.name, "step",
			       step_names[step]);
	f = family(out, "unhealthy_nodes", "gauge", "Nodes that are not simply up.");
	for (uint32_t i = 0; i < count; i++) {
		SAMPLE(f, rings[i].down, "ring", followed[i].served.name, "condition", "down");
		SAMPLE(f, rings[i].resyncing, "ring", followed[i].served.name, "condition",
		       "resyncing");
	}
	f = family(out, "migration_backlog_ranges", "gauge",
	           "Ranges that the work in hand has left.");
	for (uint32_t i = 0; i < count; i++)
		SAMPLE(f, rings[i].backlog.ranges_left, "ring", followed[i].served.name);
	f = family(out, "migration_bytes_per_second", "gauge", "The rate at which movers copy.");
	for (uint32_t i = 0; i < count; i++)
		SAMPLE(f, rings[i].backlog.bytes_per_second, "ring", followed[i].served.name);
	f = family(out, "migration_paused", "gauge",
	           "Whether an operator has paused the migration.");
	for (uint32_t i = 0; i < count; i++)
		SAMPLE(f, rings[i].backlog.paused, "ring", followed[i].served.name);
}

void metrics_write_store(const struct daemon *daemon, struct evbuffer *out)
{
	write_store(daemon, out);
	put_histogram(family(out, "epoch_adoption_seconds", "histogram",
	                     "From publishing an epoch to serving it."),
	              daemon->following->adoptions, ADOPTION_BUCKETS,
	              FIRST_ADOPTION_BUCKET_MS / 1e3, (double)daemon->following->adoption_ms / 1e3);
	write_rings(daemon, out);
}

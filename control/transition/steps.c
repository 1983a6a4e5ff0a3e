// The steps of a transition, and what has to be true before each.
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "control/transition/driving.h"
#include "control/transition/succession.h"

enum {
	RETRY_MS = 500,
	GRACE_TICK_MS = 1000, // how much of the grace period a crash can make it wait again
};

// Waits until the ring changes.
static bool idle(struct driver *driver, json_t *what)
{
	driver_await(driver, what);
	return driver_wait(driver, UINT64_MAX);
}

static bool await_node(struct driver *driver, uint16_t number)
{
	const struct health *health = snapshot_health(&driver->snapshot, number);

	return idle(driver,
	            json_sprintf("node \"%s\", which is %s and cannot be done without",
	                         driver_node(&driver->snapshot, number)->id,
	                         health->condition == CONDITION_DOWN ? "down" : "resyncing"));
}

static bool pass_barrier(struct driver *driver)
{
	driver_await(driver, json_string("the barrier, after which no older answer is valid"));
	if (!driver_wait(driver, driver->barrier_ns))
		return false;
	driver_await(driver, NULL);
	return true;
}

static bool go_to(struct driver *driver, enum step step)
{
	const bool serves_the_same = step == STEP_COPY || step == STEP_CATCH_UP;
	struct snapshot next;

	if (!succession_draft(&driver->snapshot, &next, &driver->trouble))
		return false;
	if (step == STEP_SETTLED)
		succession_settle(&next);
	else
		next.state.step = step;
	return driver_publish(driver, &next, serves_the_same);
}

static bool survey(struct driver *driver, enum work work)
{
	survey_make(&driver->survey, &driver->snapshot, work, driver->options->accept_loss);
	return driver->survey.obstacle == NO_NODE || await_node(driver, driver->survey.obstacle);
}

// An epoch of ours shuts out earlier coordinators. The nodes are asked first: on a store that has
// gone back they refuse, and restart after restart must not raise the epoch until they agree.
static bool move_data(struct driver *driver, enum pass_kind kind)
{
	struct snapshot next;

	return (driver->has_published ||
	        (pass_run(driver, PASS_CHECK) &&
	         succession_draft(&driver->snapshot, &next, &driver->trouble) &&
	         driver_publish(driver, &next, true))) &&
	       pass_run(driver, kind);
}

static bool fill(struct driver *driver, enum pass_kind kind)
{
	const uint16_t unready = survey_unready(&driver->snapshot, driver->options->accept_loss);

	return (unready == NO_NODE || await_node(driver, unready)) && survey(driver, WORK_FILL) &&
	       move_data(driver, kind);
}

// Only time that a coordinator has itself waited counts, as no clock is shared.
static bool pass_grace(struct driver *driver)
{
	const uint64_t grace_ms = driver->snapshot.state.target->cluster.grace_ms;
	uint64_t waited_ms = json_integer_value(json_object_get(driver->work, "grace_waited_ms"));

	driver_await(driver, json_string("the grace period, in which an abort is still possible"));
	while (waited_ms < grace_ms) {
		const uint64_t tick_ms = min_u64(grace_ms - waited_ms, GRACE_TICK_MS);

		json_object_set_new(driver->report, "seconds_left",
		                    json_real((double)(grace_ms - waited_ms) / 1000));
		if (!driver_wait(driver, clock_now_ns() + tick_ms * NS_PER_MS))
			return false;
		waited_ms += tick_ms;
		json_object_set_new(driver->work, "grace_waited_ms",
		                    json_integer((json_int_t)waited_ms));
	}
	json_object_del(driver->report, "seconds_left");
	driver_await(driver, NULL);
	return true;
}

static bool resync(struct driver *driver)
{
	bool is_still_stale[UINT16_MAX + 1];
	struct snapshot next;

	if (!move_data(driver, PASS_VERIFY) ||
	    !succession_draft(&driver->snapshot, &next, &driver->trouble))
		return false;
	for (size_t number = 0; number < COUNT_OF(is_still_stale); number++)
		is_still_stale[number] = !(driver->survey.parts[number] & PART_RESYNCED);
	succession_keep_health(&next, is_still_stale);
	return driver_publish(driver, &next, false);
}

static bool has_resyncing(const struct snapshot *snapshot)
{
	for (uint32_t i = 0; i < snapshot->state.health_count; i++)
		if (snapshot->state.health[i].condition == CONDITION_RESYNCING)
			return true;
	return false;
}

static bool has_work(const struct snapshot *snapshot)
{
	return snapshot->state.target || has_resyncing(snapshot);
}

// Every step begins with a barrier. Where the epoch before served the same answers and was ours, it
// has passed already.
static bool take_step(struct driver *driver)
{
	if (driver->paused)
		return idle(driver, json_string("`ringside migrate resume`"));
	if (!has_work(&driver->snapshot))
		return idle(driver, json_string("a transition to begin, or a node to return"));
	if (!pass_barrier(driver))
		return false;
	if (has_resyncing(&driver->snapshot)) { // first, as the ring is short of copies meanwhile
		survey_make(&driver->survey, &driver->snapshot, WORK_RESYNC,
		            driver->options->accept_loss);
		if (driver->survey.resynced_count)
			return resync(driver);
	}
	switch (driver->snapshot.state.step) {
	case STEP_ANNOUNCE:
		return go_to(driver, STEP_COPY);
	case STEP_COPY:
		return fill(driver, PASS_COPY) && go_to(driver, STEP_CATCH_UP);
	case STEP_CATCH_UP:
		return fill(driver, PASS_VERIFY) && go_to(driver, STEP_CUT_OVER);
	case STEP_CUT_OVER: // the last moment at which the old copies are whole
		return pass_grace(driver) && survey(driver, WORK_CLEAN_UP) &&
		       pass_run(driver, PASS_CHECK) && go_to(driver, STEP_FINISH);
	case STEP_TURN_BACK:
		return go_to(driver, STEP_WITHDRAW);
	case STEP_FINISH:
	case STEP_WITHDRAW:
		return survey(driver, WORK_CLEAN_UP) && move_data(driver, PASS_CLEAN_UP) &&
		       go_to(driver, STEP_SETTLED);
	default:
		return await_node(driver, driver->survey.obstacle);
	}
}

static bool is_fatal(const struct error *trouble)
{
	return trouble->kind == ERROR_USAGE || trouble->kind == ERROR_REFUSED;
}

static bool drive(struct driver *driver)
{
	while (has_work(&driver->snapshot) || driver->options->stay) {
		const bool ok = driver_attend(driver) && take_step(driver);

		if (ok || driver->trouble.kind == ERROR_CONFLICT)
			continue;
		if (is_fatal(&driver->trouble))
			return false;
		const uint64_t retry_ns = clock_now_ns() + RETRY_MS * NS_PER_MS;

		driver_await(driver, json_sprintf("another try, after: %s", driver->trouble.text));
		while (!driver_wait(driver, retry_ns) && driver->trouble.kind != ERROR_CONFLICT) {
			if (is_fatal(&driver->trouble))
				return false;
			usleep(RETRY_MS * 1000 / 4);
		}
	}
	return true;
}

bool coordinator_run(const struct coordinator_options *options, struct error *error)
{
	struct driver *driver = calloc(1, sizeof(*driver));

	if (!driver)
		return fail_memory(error);
	driver->options = options;
	driver->report = json_object();
	driver->fenced = json_object();
	const bool took_over = driver_take_over(driver), ok = took_over && drive(driver);

	*error = driver->trouble;
	if (error->kind == ERROR_USAGE)
		error->kind = ERROR_FAILED;
	if (took_over && lease_is_held(&driver->lease)) {
		driver_await(driver, NULL);
		json_object_del(driver->report, "bytes_per_second");
		driver_save(driver);
	}
	lease_release(&driver->lease);
	snapshot_free(&driver->snapshot);
	json_decref(driver->report);
	json_decref(driver->work);
	json_decref(driver->fenced);
	free(driver);
	return ok;
}

bool transition_abort(struct store *store, const struct snapshot *current, struct snapshot *next,
                      struct error *error)
{
	const enum step step = current->state.step;
	const char *name = current->cluster.name;
	const uint16_t unready = step == STEP_CUT_OVER ? survey_unready(current, false) : NO_NODE;

	*next = (struct snapshot){0};
	if (step == STEP_SETTLED)
		return fail(error, "ring %s is not in a transition", name);
	if (step == STEP_FINISH)
		return fail_as(
			error, ERROR_REFUSED,
			"ring %s no longer writes to its old owners; let the transition finish, "
			"and then use `ringside rollback`",
			name);
	if (unready != NO_NODE)
		return fail_as(
			error, ERROR_REFUSED,
			"node \"%s\" has missed writes, and ring %s would go back to reading "
			"it; bring it up and let `ringside migrate run` resync it first",
			driver_node(current, unready)->id, name);
	if (step > STEP_FINISH)
		return snapshot_copy(next, current, error);
	if (!succession_draft(current, next, error))
		return false;
	next->state.step = STEP_TURN_BACK;
	return succession_publish(store, current, next, error);
}

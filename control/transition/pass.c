// A pass gives every node that it involves a new fence, and then runs one task for each node that
// has to be scanned. If anything goes wrong, all of its movers are killed.
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "control/transition/driving.h"

enum {
	MIN_FENCES_AT_ONCE = 16, // they move no data, so the limit on tasks is not for them
	POLL_MS = 25,
	MACHINE_NAME_SIZE = 17,
};

enum operation {
	OPERATION_NONE,
	OPERATION_FENCE,
	OPERATION_COPY,
	OPERATION_CATCH_UP,
	OPERATION_VERIFY,
	OPERATION_CLEAN_UP,
};

static const char *const operation_names[] = {"",         "fence",  "copy",
                                              "catch_up", "verify", "clean_up"};

struct task {
	const struct node *node;
	char machine[MACHINE_NAME_SIZE];
	enum operation operation; // what is still to do
	uint32_t ranges;          // its weight in the progress
	double done;
	json_t *instance;
};

struct slot {
	struct task *task; // NULL while it is free
	struct mover mover;
	uint64_t keys, bytes; // counted so far
};

struct pass {
	struct driver *driver;
	json_t *common; // the fields that all its tasks share
	int snapshot_file;
	struct task *tasks;
	struct slot *slots;
	struct pollfd *polled;
	uint32_t task_count, slot_count;
	uint64_t started_ns, bytes_before;
	double done_before;
};

static json_t *copy_state(const struct pass *pass, const struct task *task)
{
	return json_object_get(json_object_get(pass->driver->work, "copied"), task->machine);
}

static bool start(struct pass *pass, struct slot *slot, struct task *task, uint32_t sharers)
{
	struct driver *driver = pass->driver;
	const struct coordinator_options *options = driver->options;
	const struct node *node = task->node;
	// A node that is trusted for its data, and has lost the fence it was given, has lost both.
	const bool expects_fence = driver->survey.parts[node->number] & PART_READ &&
	                           json_object_get(driver->fenced, task->machine) &&
	                           !options->accept_loss;
	// clang-format off
	json_t *text = json_pack("{ss s{si ss ss} sb sf sO*}",
		"operation", operation_names[task->operation],
		"node", "number", node->number, "id", node->id, "address", node->address,
		"expect_fence", expects_fence,
		"bytes_per_second", options->bytes_per_second / sharers,
		"cursor", task->operation == OPERATION_COPY ? copy_state(pass, task) : NULL);
	// clang-format on

	*slot = (struct slot){.task = task};
	const bool ok =
		(!json_object_update(text, pass->common) || fail_memory(&driver->trouble)) &&
		mover_start(&slot->mover, options->mover, text, pass->snapshot_file,
	                    &driver->trouble);

	json_decref(text);
	return ok;
}

static bool check_instance(struct pass *pass, struct task *task, json_t *instance)
{
	struct error *error = &pass->driver->trouble;

	if (!json_is_string(instance))
		return fail_as(error, ERROR_USAGE, "the mover reported no instance");
	if (task->instance)
		return json_equal(task->instance, instance) ||
		       fail(error, "it has restarted since it was verified");
	for (const struct task *other = pass->tasks; other < pass->tasks + pass->task_count;
	     other++)
		if (json_equal(other->instance, instance))
			return fail(error, "it is the same server as node \"%s\"", other->node->id);
	task->instance = json_incref(instance);
	json_object_set_new(pass->driver->fenced, task->machine, json_true());
	return true;
}

// Decides what follows an operation that succeeded.
static bool conclude(struct pass *pass, struct task *task, const json_t *said)
{
	const enum operation operation = task->operation;
	const json_t *differing = json_object_get(said, "differing");

	task->operation = operation == OPERATION_CATCH_UP ? OPERATION_VERIFY : OPERATION_NONE;
	if (operation == OPERATION_FENCE)
		return check_instance(pass, task, json_object_get(said, "instance"));
	if (operation == OPERATION_COPY)
		json_object_set_new(json_object_get(pass->driver->work, "copied"), task->machine,
		                    json_true());
	if (operation == OPERATION_VERIFY && !json_is_integer(differing))
		return fail_as(&pass->driver->trouble, ERROR_USAGE,
		               "the mover did not report how many keys differ");
	if (operation == OPERATION_VERIFY && json_integer_value(differing))
		task->operation = OPERATION_CATCH_UP;
	task->done = task->operation ? 0 : 1;
	return true;
}

static void count(uint64_t *total, uint64_t *counted, const json_t *reported)
{
	const uint64_t now = max_u64(json_integer_value(reported), *counted);

	*total += now - *counted;
	*counted = now;
}

static bool collect(struct pass *pass, struct slot *slot)
{
	struct driver *driver = pass->driver;
	struct task *task = slot->task;
	const enum operation operation = task->operation;
	const uint32_t timeout_ms = driver->options->mover_timeout_ms;
	const json_t *said = slot->mover.said;
	bool ok = mover_collect(&slot->mover, &driver->trouble);
	const double done = json_number_value(json_object_get(said, "done"));
	json_t *cursor = json_object_get(said, "cursor");

	task->done = done > 1 ? 1 : done > task->done ? done : task->done;
	count(&driver->keys_moved, &slot->keys, json_object_get(said, "keys"));
	count(&driver->bytes_moved, &slot->bytes, json_object_get(said, "bytes"));
	if (operation == OPERATION_COPY && json_is_string(cursor))
		json_object_set(json_object_get(driver->work, "copied"), task->machine, cursor);
	if (ok && !slot->mover.pid) {
		ok = conclude(pass, task, said);
		mover_close(&slot->mover);
		slot->task = NULL;
	} else if (ok && clock_now_ns() - slot->mover.heard_ns > timeout_ms * NS_PER_MS) {
		ok = fail(&driver->trouble, "the mover was silent for %.1f s", timeout_ms / 1e3);
	}
	return ok || fail_within(&driver->trouble, "%s, node \"%s\"", operation_names[operation],
	                         task->node->id);
}

static double share_done(const struct pass *pass)
{
	double done = 0, total = 0;

	for (const struct task *task = pass->tasks; task < pass->tasks + pass->task_count; task++) {
		done += task->done * task->ranges;
		total += task->ranges;
	}
	return total ? done / total : 1;
}

static void report(const struct pass *pass)
{
	struct driver *driver = pass->driver;
	const double done = share_done(pass), gained = done - pass->done_before;
	const double seconds = (double)(clock_now_ns() - pass->started_ns + 1) / NS_PER_SECOND;
	const uint64_t total = driver->survey.range_count;

	// clang-format off
	json_object_update_new(driver->report, json_pack("{sI sI sf so?}",
		"ranges_total", (json_int_t)total,
		"ranges_left", (json_int_t)(total - (uint64_t)(done * (double)total)),
		"bytes_per_second", (double)(driver->bytes_moved - pass->bytes_before) / seconds,
		"seconds_left", gained > 0 ? json_real(seconds * (1 - done) / gained) : NULL));
	// clang-format on
}

// Until no task has an operation left. The rate is shared among as many as can still run at once.
static bool run_tasks(struct pass *pass, uint32_t at_once, bool is_reported)
{
	uint32_t left = 0, next = 0;

	for (uint32_t i = 0; i < pass->task_count; i++)
		left += pass->tasks[i].operation != OPERATION_NONE;
	while (left) {
		for (uint32_t i = 0; i < at_once; i++) {
			struct slot *slot = &pass->slots[i];
			struct task *task = slot->task;

			if (task && !collect(pass, slot))
				return false;
			if (task && !task->operation) {
				task = NULL;
				left--;
			}
			for (; !task && next < pass->task_count; next++)
				task = pass->tasks[next].operation ? &pass->tasks[next] : NULL;
			if (task && !slot->task && !start(pass, slot, task, min_u64(left, at_once)))
				return false;
			pass->polled[i] =
				(struct pollfd){task ? slot->mover.output : -1, POLLIN, 0};
		}
		if (is_reported)
			report(pass);
		if (!driver_attend(pass->driver))
			return false;
		poll(pass->polled, at_once, left ? POLL_MS : 0);
	}
	return true;
}

static bool fence(struct pass *pass)
{
	for (uint32_t i = 0; i < pass->task_count; i++)
		pass->tasks[i].operation = OPERATION_FENCE;
	return run_tasks(pass, pass->slot_count, false) && driver_save(pass->driver);
}

// A copy scans its sources. Keys that only a target has are left to the verification.
static bool scan(struct pass *pass, enum operation operation)
{
	struct driver *driver = pass->driver;
	const struct survey *survey = &driver->survey;

	for (struct task *task = pass->tasks; task < pass->tasks + pass->task_count; task++) {
		const uint16_t number = task->node->number;

		task->ranges =
			(operation == OPERATION_CLEAN_UP ? 0 : survey->source_ranges[number]) +
			(operation == OPERATION_COPY ? 0 : survey->target_ranges[number]);
		task->done = operation == OPERATION_COPY && json_is_true(copy_state(pass, task));
		task->operation = task->ranges && !task->done ? operation : OPERATION_NONE;
	}
	pass->started_ns = clock_now_ns();
	pass->bytes_before = driver->bytes_moved;
	pass->done_before = share_done(pass);
	json_object_set_new(
		driver->report, "pass",
		json_string(survey->resynced_count ? "resync" : operation_names[operation]));
	const bool ok = run_tasks(pass, driver->options->max_tasks, true);

	json_object_del(driver->report, "bytes_per_second");
	json_object_del(driver->report, "seconds_left");
	return ok;
}

static bool list_tasks(struct pass *pass)
{
	struct driver *driver = pass->driver;
	const struct cluster members = snapshot_members(&driver->snapshot);
	json_t *targets = json_array(), *fenced = json_object();

	for (const struct node *node = members.nodes; node < members.nodes + members.node_count;
	     node++) {
		const uint8_t part = driver->survey.parts[node->number];
		struct task *task = &pass->tasks[pass->task_count];

		task->node = node;
		snprintf(task->machine, sizeof(task->machine), "%016" PRIx64,
		         XXH3_64bits_withSeed(node->address, strlen(node->address),
		                              XXH3_64bits(node->id, strlen(node->id))));
		if (json_object_get(driver->fenced, task->machine))
			json_object_set_new(fenced, task->machine, json_true());
		if (part & PART_TARGET)
			json_array_append_new(targets, json_integer(node->number));
		pass->task_count += !!(part & (PART_SOURCE | PART_TARGET));
	}
	json_decref(driver->fenced); // machines that have left are forgotten
	driver->fenced = fenced;
	// clang-format off
	pass->common = json_pack("{si ss so sI sI ss so}",
		"contract", MOVER_CONTRACT,
		"ring", members.name,
		"lineage", json_sprintf("%016" PRIx64, driver->snapshot.lineage),
		"epoch", (json_int_t)driver->snapshot.record.epoch,
		"token", (json_int_t)driver->token,
		"snapshot", MOVER_SNAPSHOT_PATH,
		"targets", targets);
	// clang-format on
	return pass->common || fail_memory(&driver->trouble);
}

// Shuts out the movers of earlier passes, once the nodes have been told.
static bool raise_token(struct driver *driver)
{
	driver->renewed_ns = 0; // if this fails, the next renewal says why
	if (!lease_raise(&driver->lease, &driver->trouble))
		return false;
	driver->token = driver->lease.token;
	driver->renewed_ns = clock_now_ns();
	return true;
}

static bool open_pass(struct pass *pass)
{
	struct driver *driver = pass->driver;
	struct snapshot snapshot = driver->snapshot;
	struct bytes file;

	pass->slot_count = max_u64(driver->options->max_tasks, MIN_FENCES_AT_ONCE);
	pass->slots = calloc(pass->slot_count, sizeof(*pass->slots));
	pass->polled = calloc(pass->slot_count, sizeof(*pass->polled));
	pass->tasks = calloc(snapshot_members(&snapshot).node_count + 1, sizeof(*pass->tasks));
	if (!pass->slots || !pass->polled || !pass->tasks)
		return fail_memory(&driver->trouble);
	if (!snapshot_encode(&snapshot, &file, &driver->trouble))
		return false;
	pass->snapshot_file = mover_make_file(file.data, file.size, &driver->trouble);
	free(file.data);
	return pass->snapshot_file >= 0 && list_tasks(pass);
}

static void close_pass(struct pass *pass)
{
	for (uint32_t i = 0; pass->slots && i < pass->slot_count; i++)
		mover_close(&pass->slots[i].mover);
	for (uint32_t i = 0; i < pass->task_count; i++)
		json_decref(pass->tasks[i].instance);
	if (pass->snapshot_file >= 0)
		close(pass->snapshot_file);
	json_decref(pass->common);
	free(pass->slots);
	free(pass->polled);
	free(pass->tasks);
}

bool pass_run(struct driver *driver, enum pass_kind kind)
{
	struct pass pass = {.driver = driver, .snapshot_file = -1};
	bool ok = raise_token(driver) && open_pass(&pass) && fence(&pass);

	if (ok && kind == PASS_VERIFY) // the second fence finds any node that restarted meanwhile
		ok = scan(&pass, OPERATION_VERIFY) && fence(&pass);
	else if (ok && kind != PASS_CHECK)
		ok = scan(&pass, kind == PASS_COPY ? OPERATION_COPY : OPERATION_CLEAN_UP);
	close_pass(&pass);
	return ok;
}

#include "control/transition/tasks.h"

enum { POLL_MS = 25 };

const char *const operation_names[] = {"", "fence", "copy", "catch_up", "verify", "clean_up"};

json_t *task_copy_state(const struct pass *pass, const struct task *task)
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
		"cursor", task->operation == OPERATION_COPY ? task_copy_state(pass, task) : NULL);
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

double tasks_share_done(const struct pass *pass)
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
	const double done = tasks_share_done(pass), gained = done - pass->done_before;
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

bool tasks_run(struct pass *pass, uint32_t at_once, bool is_reported)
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

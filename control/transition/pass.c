// A pass gives every node that it involves a new fence, and then runs one task for each node that
// has to be scanned. If anything goes wrong, all of its movers are killed.
#include <stdlib.h>
#include <unistd.h>

#include "control/json.h"
#include "control/transition/tasks.h"

enum { MIN_FENCES_AT_ONCE = 16 }; // they move no data, so the limit on tasks is not for them

static bool fence(struct pass *pass)
{
	for (uint32_t i = 0; i < pass->task_count; i++)
		pass->tasks[i].operation = OPERATION_FENCE;
	return tasks_run(pass, pass->slot_count, false) && driver_save(pass->driver);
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
		task->done =
			operation == OPERATION_COPY && json_is_true(task_copy_state(pass, task));
		task->operation = task->ranges && !task->done ? operation : OPERATION_NONE;
	}
	pass->started_ns = clock_now_ns();
	pass->bytes_before = driver->bytes_moved;
	pass->done_before = tasks_share_done(pass);
	json_object_set_new(
		driver->report, "pass",
		json_string(survey->resynced_count ? "resync" : operation_names[operation]));
	const bool ok = tasks_run(pass, driver->options->max_tasks, true);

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
		"lineage", json_hex(driver->snapshot.lineage),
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

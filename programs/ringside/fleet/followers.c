#include "programs/ringside/fleet/followers.h"

#include "programs/ringside/output.h"

static json_t *row_of(const json_t *report, const json_t *ring)
{
	// clang-format off
	return json_pack("{sO sO sO sO? sO? sO? so}",
		"name", json_at(report, "name"),
		"program", json_at(report, "program"),
		"state", json_at(report, "state"),
		"ring", json_object_get(ring, "name"),
		"epoch", json_object_get(ring, "epoch"),
		"refusal", json_object_get(ring, "refusal"),
		"heard", json_sprintf("%.0f s ago", json_number_at(report, "silent_seconds")));
	// clang-format on
}

void followers_print(const json_t *reports)
{
	static const struct column columns[] = {
		{"FOLLOWER", "name", UNIT_PLAIN}, {"PROGRAM", "program", UNIT_PLAIN},
		{"RING", "ring", UNIT_PLAIN},     {"EPOCH", "epoch", UNIT_PLAIN},
		{"STATE", "state", UNIT_PLAIN},   {"REFUSAL", "refusal", UNIT_PLAIN},
		{"HEARD", "heard", UNIT_PLAIN},   {0},
	};
	const size_t count = json_array_size(reports);
	size_t current = 0;

	if (!count)
		return;
	json_t *rows = json_array();

	for (size_t i = 0; i < count; i++) {
		const json_t *report = json_array_get(reports, i),
			     *rings = json_at(report, "rings");

		for (size_t ring = 0; ring < max_u64(1, json_array_size(rings)); ring++)
			json_array_append_new(rows, row_of(report, json_array_get(rings, ring)));
		current += !strcmp(json_text_at(report, "state"), "current");
	}
	putchar('\n');
	output_top(columns, rows, json_array_size(rows));
	printf("%zu of %zu followers %s current.\n", current, count, current == 1 ? "is" : "are");
	json_decref(rows);
}

// Making and reading the values of a result.
#include <math.h>
#include <stdlib.h>

#include "programs/ringside/output.h"

json_t *json_whole(double value)
{
	return value < 0x1p63 ? json_integer(llround(value)) : json_real(value);
}

json_t *json_utc(uint64_t ms_since_1970)
{
	const time_t seconds = (time_t)(ms_since_1970 / 1000);
	char text[40] = "";
	struct tm time;

	if (gmtime_r(&seconds, &time))
		strftime(text, sizeof(text), "%FT%TZ", &time);
	return json_string(text);
}

json_t *json_at(const json_t *object, const char *path)
{
	const size_t length = strcspn(path, ".");
	json_t *value = json_object_getn(object, path, length);

	return path[length] ? json_at(value, path + length + 1) : value;
}

double json_number_at(const json_t *object, const char *path)
{
	return json_number_value(json_at(object, path));
}

const char *json_text_at(const json_t *object, const char *path)
{
	const char *text = json_string_value(json_at(object, path));

	return text ? text : "";
}

struct ranked {
	double value;
	size_t index;
};

static int compare_ranked(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;

	if (a->value != b->value)
		return a->value > b->value ? -1 : 1;
	return a->index < b->index ? -1 : 1;
}

json_t *json_sorted(const json_t *rows, const char *path)
{
	const size_t count = json_array_size(rows);
	struct ranked *order = calloc(count + 1, sizeof(*order));

	if (!order)
		return NULL;
	json_t *sorted = json_array();

	for (size_t i = 0; i < count; i++)
		order[i] = (struct ranked){json_number_at(json_array_get(rows, i), path), i};
	qsort(order, count, sizeof(*order), compare_ranked);
	for (size_t i = 0; i < count; i++)
		json_array_append(sorted, json_array_get(rows, order[i].index));
	free(order);
	return sorted;
}

#include "snapshot/config/cluster_assignment.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#include "snapshot/array.h"
#include "snapshot/config/text.h"
#include "snapshot/placement/partitions.h"

enum {
	RANGES_PER_LINE = 8,
	RANGE_TEXT_SIZE = 17 + 6 * MAX_ROW_WIDTH,
	MAX_LISTED_RANGES = 1 << 21,
};

// clang-format off
enum entry { PARTITIONS, OWNERS, RANGES, KEY_COUNT };
static const char *const keys[] = {"partitions", "owners", "ranges", NULL};
// clang-format on

struct listed_range {
	uint64_t last; // hash, if it has_last; otherwise it ends with its partition
	bool has_last;
	uint8_t count;
	uint16_t owners[MAX_REPLICAS];
};

// The keys may come in any order, so ranges wait until all three are read.
struct reading {
	struct snapshot *snapshot;
	uint64_t seen, partitions;
	struct listed_range *ranges;
	uint32_t count;
	unsigned width;
};

static bool read_owner(struct document *document, void *context)
{
	struct cluster *cluster = &((struct reading *)context)->snapshot->cluster;
	struct node node = {.number = (uint16_t)cluster->node_count};

	return document_scalar(document, "an owner", (const char **)&node.id) &&
	       (cluster_add_node(cluster, &node, document->error) ||
	        document_blame(document, document_position(document)));
}

// Returns where the range's text ends, or NULL.
static const char *parse_range(const char *text, struct listed_range *range)
{
	char *end;

	*range = (struct listed_range){0};
	if (strspn(text, "0123456789abcdefABCDEF") == 16 && text[16] == '=') {
		range->last = strtoull(text, NULL, 16);
		range->has_last = true;
		text += 17;
	}
	while (isdigit((unsigned char)*text) && range->count < MAX_REPLICAS) {
		const unsigned long owner = strtoul(text, &end, 10);

		range->owners[range->count++] = (uint16_t)min_u64(owner, NO_NODE);
		if (*end != ',')
			return !*end || *end == ' ' ? end : NULL;
		text = end + 1;
	}
	return NULL;
}

static bool add_ranges(struct reading *reading, const char *text, struct error *error)
{
	while (*(text += strspn(text, " "))) {
		const uint32_t count = reading->count;

		if (count == MAX_LISTED_RANGES)
			return fail(error, "more ranges than the limit of %d", MAX_LISTED_RANGES);
		struct listed_range *ranges =
			array_make_room(reading->ranges, count, sizeof(*ranges));

		if (!ranges)
			return fail_memory(error);
		reading->ranges = ranges;
		const char *end = parse_range(text, &reading->ranges[count]);

		if (!end)
			return fail(error, "\"%.*s\" is not a range's owners, such as 0,7,12",
			            (int)min_u64(strcspn(text, " "), 40), text);
		reading->width = max_u64(reading->width, reading->ranges[reading->count++].count);
		text = end;
	}
	return true;
}

static bool read_line(struct document *document, void *reading)
{
	const char *text;

	return document_scalar(document, "a line of ranges", &text) &&
	       (add_ranges(reading, text, document->error) ||
	        document_blame(document, document_position(document)));
}

static bool read_entry(struct document *document, const char *key, struct position at,
                       void *context)
{
	struct reading *reading = context;
	struct error cause;
	const char *text;
	unsigned index;

	if (!document_match_key(document, key, at, keys, &reading->seen, &index))
		return false;
	if (index != PARTITIONS)
		return document_list(document, key, index == OWNERS ? read_owner : read_line,
		                     reading);
	if (!document_scalar(document, key, &text))
		return false;
	if (text_to_integer(text, 1, MAX_PARTITIONS, &reading->partitions, &cause))
		return true;
	fail(document->error, "partitions %s", cause.text);
	return document_blame(document, at);
}

static bool write_row(const struct snapshot *snapshot, uint32_t rank,
                      const struct listed_range *range, struct error *error)
{
	uint8_t *row = ranges_row(&snapshot->ranges, rank);

	for (unsigned i = 0; i < range->count; i++) {
		if (range->owners[i] >= snapshot->cluster.node_count)
			return fail(error, "range %u has owner %u, but only %u are listed",
			            rank + 1, range->owners[i], snapshot->cluster.node_count);
		for (unsigned j = 0; j < i; j++)
			if (range->owners[j] == range->owners[i])
				return fail(error, "range %u has owner %u twice", rank + 1,
				            range->owners[i]);
		row_set_mark(row, i, i ? ROLE_REPLICA : ROLE_PRIMARY);
		row_set_node(row, snapshot->ranges.width, i, range->owners[i]);
	}
	return true;
}

static bool build_table(const struct reading *reading, struct error *error)
{
	struct ranges *ranges = &reading->snapshot->ranges;
	uint64_t ended = 0; // partitions

	if (!ranges_allocate(ranges, reading->count, reading->width, error))
		return false;
	for (uint32_t rank = 0; rank < reading->count; rank++) {
		const struct listed_range *range = &reading->ranges[rank];

		if (ended == reading->partitions)
			return fail(error, "its ranges go on past its %" PRIu64 " partitions",
			            ended);
		const uint64_t end = parts_last_hash(ended + 1, reading->partitions);
		const uint64_t last = range->has_last ? range->last : end;

		if (last > end || (rank && last <= ranges->tokens[rank - 1]))
			return fail(error, "range %u, to %016" PRIx64 ", is out of order", rank + 1,
			            last);
		ranges->tokens[rank] = last;
		ended += last == end;
		if (!write_row(reading->snapshot, rank, range, error))
			return false;
	}
	return ended == reading->partitions ||
	       fail(error, "its ranges stop after %" PRIu64 " of %" PRIu64 " partitions", ended,
	            reading->partitions);
}

static bool finish(const struct reading *reading, struct error *error)
{
	struct cluster *owners = &reading->snapshot->cluster;
	uint32_t line;

	for (unsigned key = 0; key < KEY_COUNT; key++)
		if (!(reading->seen >> key & 1))
			return fail(error, "%s is missing", keys[key]);
	return cluster_set_name(owners, "assignment", error) &&
	       cluster_finish(owners, &line, error) && build_table(reading, error);
}

bool assignment_read(struct document *document, struct cluster *cluster)
{
	const struct position at = document_position(document);
	struct reading reading = {.snapshot = calloc(1, sizeof(struct snapshot))};

	cluster->assignment = reading.snapshot;
	if (!reading.snapshot)
		return fail_memory(document->error);
	cluster_init(&reading.snapshot->cluster);
	bool ok = document_mapping(document, "assignment", read_entry, &reading);

	if (ok && !finish(&reading, document->error)) {
		error_prefix(document->error, "the assignment is damaged");
		ok = document_blame(document, at);
	}
	free(reading.ranges);
	return ok;
}

static char *print_range(char *at, const struct snapshot *snapshot, uint32_t rank,
                         const uint16_t *index_by_number)
{
	const struct ranges *ranges = &snapshot->ranges;
	const uint8_t *row = ranges_row(ranges, rank);

	if (!hash_ends_part(ranges->tokens[rank], snapshot->cluster.partitions))
		at += sprintf(at, "%016" PRIx64 "=", ranges->tokens[rank]);
	for (unsigned i = 0; i < row_owner_count(row, ranges->width); i++)
		at += sprintf(at, i ? ",%u" : "%u",
		              index_by_number[row_node(row, ranges->width, i)]);
	return at;
}

static json_t *lines_of(const struct snapshot *snapshot)
{
	uint16_t *index_by_number = cluster_index_by_number(&snapshot->cluster);
	json_t *lines = index_by_number ? json_array() : NULL;
	char line[RANGES_PER_LINE * RANGE_TEXT_SIZE + 1], *at = line;

	for (uint32_t rank = 0; lines && rank < snapshot->ranges.count; rank++) {
		at = print_range(at, snapshot, rank, index_by_number);
		if ((rank + 1) % RANGES_PER_LINE && rank + 1 < snapshot->ranges.count) {
			*at++ = ' ';
			continue;
		}
		if (json_array_append_new(lines, json_stringn(line, at - line))) {
			json_decref(lines);
			lines = NULL;
		}
		at = line;
	}
	free(index_by_number);
	return lines;
}

json_t *assignment_of(const struct snapshot *snapshot)
{
	json_t *owners = json_array();

	for (uint32_t i = 0; i < snapshot->cluster.node_count; i++) {
		if (json_array_append_new(owners, json_string(snapshot->cluster.nodes[i].id))) {
			json_decref(owners);
			return NULL;
		}
	}
	return json_pack("{si so so}", keys[PARTITIONS], snapshot->cluster.partitions, keys[OWNERS],
	                 owners, keys[RANGES], lines_of(snapshot));
}

// The output of `nodetool ring`.
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#include "snapshot/array.h"
#include "snapshot/config/import/importer.h"
#include "snapshot/placement/imported/imported.h"

enum {
	TOKEN_TEXT_SIZE = 22, // with its sign and a space
};

// Its texts are parts of the file.
struct row {
	const char *address, *datacenter, *rack, *state;
	int64_t token;
	uint32_t line;
};

struct reading {
	struct importer *importer;
	struct replication replication; // no data centres for SimpleStrategy
	struct row *rows;
	size_t count;
	const char *datacenter;
	unsigned datacenter_count;
	// A data centre starts with its last token, which shows whether its rows are all there.
	int64_t last_token;
	uint32_t unmet_line;
};

static bool read_token(struct importer *importer, const char *text, int64_t *token)
{
	char *end;

	errno = 0;
	*token = strtoll(text, &end, 10);
	if (!*end && !errno)
		return true;
	return fail(importer->error,
	            "token \"%.48s\" is not Murmur3Partitioner's; %s is not supported", text,
	            *end ? "ByteOrderedPartitioner, or any other," : "RandomPartitioner");
}

// Cuts the last of the words from the text's end, and returns it; or NULL.
static const char *cut_ending(const char *text, char **end, const char *const *words)
{
	while (*end > text && strchr(BLANKS, (*end)[-1]))
		--*end;
	for (; *words; words++) {
		const size_t size = strlen(*words);

		if ((size_t)(*end - text) >= size && !strncmp(*end - size, *words, size)) {
			*end -= size;
			return *words;
		}
	}
	return NULL;
}

// Columns are padded but not parted, so a long rack runs into the status: "west-hall-01Up". The
// state is sought from the right, as a rack may be called anything.
static bool split_row(char *line, char *token, struct row *row)
{
	static const char *const states[] = {"Normal", "Leaving", "Joining", "Moving", NULL};
	static const char *const statuses[] = {"Up", "Down", "?", NULL};
	static const char *const none[] = {NULL};
	char *rack = line + strcspn(line, BLANKS), *end = token;

	while (end > rack && !(row->state = cut_ending(rack, &end, states)))
		end -= end > rack;
	if (!row->state || !cut_ending(rack, &end, statuses))
		return false;
	cut_ending(rack, &end, none);
	if (end == rack)
		return false;
	*end = *rack = 0;
	row->address = line;
	row->rack = rack + 1 + strspn(rack + 1, BLANKS);
	return true;
}

static bool add_row(struct reading *reading, const struct row *row)
{
	struct row *rows = array_make_room(reading->rows, reading->count, sizeof(*rows));

	if (!rows)
		return fail_memory(reading->importer->error);
	reading->rows = rows;
	reading->rows[reading->count++] = *row;
	if (row->token >= reading->last_token)
		reading->unmet_line = 0;
	return true;
}

static bool end_datacenter(struct reading *reading)
{
	if (!reading->unmet_line)
		return true;
	reading->importer->line = reading->unmet_line;
	return fail(reading->importer->error,
	            "the rows of %s stop before its last token, %" PRId64
	            "; is the file cut short?",
	            reading->datacenter, reading->last_token);
}

// What nodetool prints around the rows.
static bool is_decoration(const char *line)
{
	static const char *const starts[] = {"Warning:", "To view status", "Note:"};

	for (size_t i = 0; i < COUNT_OF(starts); i++)
		if (!strncmp(line, starts[i], strlen(starts[i])))
			return true;
	return !line[strspn(line, "=")] || (!strncmp(line, "Address", 7) && strstr(line, "Token"));
}

static bool read_line(struct reading *reading, char *line)
{
	struct importer *importer = reading->importer;
	struct row row = {.datacenter = reading->datacenter, .line = importer->line};
	char *token = line + strlen(line);

	if (!strncmp(line, "Datacenter:", 11)) {
		const bool ok = end_datacenter(reading);

		reading->datacenter = line + 11 + strspn(line + 11, BLANKS);
		reading->datacenter_count++;
		return ok;
	}
	if (is_decoration(line))
		return true;
	while (token > line && !strchr(BLANKS, token[-1]))
		token--;
	if (row.datacenter && token == line) {
		reading->unmet_line = importer->line;
		return read_token(importer, token, &reading->last_token);
	}
	if (!row.datacenter || !split_row(line, token, &row))
		return fail(importer->error, "\"%.60s\" is not %s of `nodetool ring`", line,
		            row.datacenter ? "a row" : "the \"Datacenter:\" line at the start");
	return importer_check_host(importer, row.address) &&
	       read_token(importer, token, &row.token) && add_row(reading, &row);
}

static int compare_rows(const void *a, const void *b)
{
	const struct row *x = a, *y = b;
	const int order = strcmp(x->address, y->address);

	return order ? order : (x->token > y->token) - (x->token < y->token);
}

static bool add_node(struct reading *reading, const struct row *row, char *tokens)
{
	struct importer *importer = reading->importer;
	const struct replication *replication = &reading->replication;
	const bool has_replicas =
		!replication->count ||
		replication_find(replication, row->datacenter) < replication->count;
	char zone[MAX_ZONE_BYTES + 2];

	importer->line = row->line;
	if (!strcmp(row->state, "Joining")) {
		importer_note(importer, "%s is Joining and left out, as it is not a replica yet",
		              row->address);
		return true;
	}
	if (strcmp(row->state, "Normal") != 0)
		importer_note(importer, "%s is %s; import again when it has finished", row->address,
		              row->state);
	// Racks of the same name in two data centres are two zones.
	snprintf(zone, sizeof(zone), "%s/%s", row->datacenter, row->rack);
	return importer_add_node(
		importer, (struct node){
				  .id = (char *)row->address,
				  .address = (char *)row->address,
				  .zone = reading->datacenter_count > 1 ? zone : (char *)row->rack,
				  .weight = has_replicas,
				  .traits = {[TRAIT_DATACENTER] = (char *)row->datacenter,
	                                     [TRAIT_TOKENS] = tokens},
			  });
}

static bool add_nodes(struct reading *reading)
{
	struct importer *importer = reading->importer;
	char *tokens = malloc(reading->count * TOKEN_TEXT_SIZE + 1), *at = tokens;
	const struct row *first = reading->rows, *end = first + reading->count;
	bool ok = tokens || fail_memory(importer->error);

	qsort(reading->rows, reading->count, sizeof(struct row), compare_rows);
	for (const struct row *row = first; ok && row < end; row++) {
		at += sprintf(at, row == first ? "%" PRId64 : " %" PRId64, row->token);
		if (strcmp(row->datacenter, first->datacenter) != 0 ||
		    strcmp(row->rack, first->rack) != 0 || row->state != first->state) {
			importer->line = row->line;
			ok = fail(importer->error,
			          "%s has another data centre, rack or state on line %u",
			          row->address, first->line);
		} else if (row + 1 == end || strcmp(row[1].address, row->address) != 0) {
			ok = add_node(reading, first, tokens);
			first = row + 1;
			at = tokens;
		}
	}
	free(tokens);
	return ok;
}

static bool set_replication(struct reading *reading)
{
	struct importer *importer = reading->importer;
	struct replication *replication = &reading->replication;
	const char *text = importer->request->replication;

	if (!replication_parse(replication, text, importer->error))
		return false;
	importer->cluster.replicas = replication->total;
	if (strncasecmp(text, "simple:", 7) != 0 || strchr(text, ','))
		return cluster_set_replication(&importer->cluster, text, importer->error);
	replication->count = 0;
	return true;
}

// A mistyped name would leave a ring with no replicas there.
static bool check_datacenters(const struct reading *reading)
{
	const struct replication *replication = &reading->replication;
	uint32_t found = 0;

	for (size_t i = 0; i < reading->count; i++)
		found |= 1U << replication_find(replication, reading->rows[i].datacenter);
	const unsigned missing = __builtin_ctz(~found);

	reading->importer->line = 0;
	return missing >= replication->count ||
	       fail(reading->importer->error,
	            "--replication names data centre \"%.*s\", which is not in the ring",
	            (int)replication->datacenters[missing].name.size,
	            (const char *)replication->datacenters[missing].name.bytes);
}

bool import_cassandra(struct importer *importer)
{
	struct reading reading = {.importer = importer};
	bool ok = set_replication(&reading);

	for (char *line; ok && (line = importer_next_line(importer));)
		ok = read_line(&reading, line);
	ok = ok && end_datacenter(&reading) &&
	     (!reading.count || (check_datacenters(&reading) && add_nodes(&reading)));
	free(reading.rows);
	return ok;
}

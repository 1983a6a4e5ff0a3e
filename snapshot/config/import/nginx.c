// One upstream block, alone or within a whole nginx.conf.
#include <stdlib.h>
#include <strings.h>

#include "snapshot/config/import/importer.h"
#include "snapshot/config/text.h"
#include "snapshot/placement/imported/imported.h"

enum {
	MAX_WORDS = 16, // that are kept of a directive
	WORD_SIZE = ADDRESS_TEXT_SIZE,
};

struct directive {
	char words[MAX_WORDS][WORD_SIZE];
	size_t count;
	char end; // ';', '{', '}', or 0 at the end of the file
};

struct reading {
	struct importer *importer;
	uint32_t line; // of importer->rest, while importer->line is the directive's
	bool is_consistent;
};

static char take(struct reading *reading)
{
	const char c = *reading->importer->rest++;

	reading->line += c == '\n' || (c == '\r' && *reading->importer->rest != '\n');
	return c;
}

static void skip_space(struct reading *reading)
{
	char **rest = &reading->importer->rest;

	while (**rest && strchr(BLANKS "\r\n#", **rest))
		if (take(reading) == '#')
			*rest += strcspn(*rest, "\r\n");
}

// As in nginx, # and } are ordinary within a word, and so is the { of ${variable}.
static bool read_word(struct reading *reading, char word[WORD_SIZE])
{
	char **rest = &reading->importer->rest;
	const char quote[2] = {strchr("\"'", **rest) ? take(reading) : 0};
	const char *ends = *quote ? quote : BLANKS "\r\n;{";
	size_t size = 0;

	for (char c = 0; **rest && (!strchr(ends, **rest) || (c == '$' && **rest == '{'));) {
		c = take(reading);
		word[size] = c;
		size = min_u64(size + 1, WORD_SIZE - 1);
		if (c == '\\' && **rest)
			take(reading); // the backslash stays, and no address or parameter may have
			               // one
	}
	word[size] = 0;
	return !*quote || (**rest && take(reading)) ||
	       fail(reading->importer->error, "a quote is not closed");
}

static bool read_directive(struct reading *reading, struct directive *directive)
{
	struct importer *importer = reading->importer;

	skip_space(reading);
	importer->line = reading->line;
	for (directive->count = 0; !strchr(";{}", *importer->rest); skip_space(reading))
		if (!read_word(reading,
		               directive->words[min_u64(directive->count++, MAX_WORDS - 1)]))
			return false;
	directive->end = *importer->rest;
	importer->rest += !!directive->end;
	if (directive->count ? directive->end == ';' || directive->end == '{'
	                     : directive->end == '}' || !directive->end)
		return true;
	return directive->count
	               ? fail(importer->error, "\"%.40s\" does not end with ;", directive->words[0])
	               : fail(importer->error, "unexpected %c", directive->end);
}

static bool starts_with(const char *text, const char *start)
{
	return !strncmp(text, start, strlen(start));
}

static bool read_server(struct importer *importer, struct directive *directive)
{
	char *address = directive->words[1];
	uint32_t weight = 1;
	bool is_down = false;

	if (directive->count < 2 || directive->count > MAX_WORDS)
		return fail(importer->error, "server needs an address, and at most %d parameters",
		            MAX_WORDS - 2);
	if ((strncasecmp(address, "unix:", 5) != 0 || strchr(address, '\\')) &&
	    !importer_check_host(importer, address))
		return false;
	for (size_t i = 2; i < directive->count; i++) {
		const char *word = directive->words[i];

		if (starts_with(word, "weight=")) {
			if (!importer_number(importer, "weight", strchr(word, '=') + 1, 1,
			                     MAX_WEIGHT, &weight))
				return false;
		} else if (!strcmp(word, "down")) {
			is_down = true;
		} else if (!starts_with(word, "max_fails=") &&
		           !starts_with(word, "fail_timeout=") &&
		           !starts_with(word, "max_conns=")) {
			return fail(importer->error, "server parameter \"%.40s\" is not supported",
			            word);
		}
	}
	return importer_add_node(importer, (struct node){.id = address,
	                                                 .address = address,
	                                                 .weight = is_down ? 0 : weight,
	                                                 .down_weight = is_down ? weight : 0});
}

static bool read_in_upstream(struct reading *reading, struct directive *directive)
{
	// clang-format off
	static const char *const harmless[] = {
		"zone", "keepalive", "keepalive_requests", "keepalive_time", "keepalive_timeout", NULL,
	};
	// clang-format on
	struct importer *importer = reading->importer;
	const char *name = directive->words[0];
	unsigned index;

	if (!strcmp(name, "server") && directive->end == ';')
		return read_server(importer, directive);
	if (!strcmp(name, "hash") && directive->end == ';') {
		reading->is_consistent =
			directive->count == 3 && !strcmp(directive->words[2], "consistent");
		return reading->is_consistent ||
		       fail(importer->error,
		            "hash without `consistent` is another scheme, and is not supported");
	}
	// A missing semicolon would let one of these swallow the next line.
	if (text_to_choice(name, harmless, &index, importer->error) && directive->end == ';' &&
	    directive->count <= (index ? 2 : 3))
		return true;
	return fail(importer->error, "directive \"%.40s\" is not supported here%s", name,
	            !strcmp(name, "include") ? "; put the included lines in its place" : "");
}

static bool read_blocks(struct reading *reading)
{
	struct importer *importer = reading->importer;
	struct directive directive;
	size_t depth = 0, outside = 0;
	bool in_chosen = false;

	while (read_directive(reading, &directive)) {
		bool ok = true;

		if (!directive.end) {
			importer->line = 0;
			if (outside && importer->pools_chosen)
				importer_note(importer,
				              "%zu directives outside the upstream block are not "
				              "imported",
				              outside);
			return !depth || fail(importer->error, "the file ends inside a block");
		}
		if (directive.end == '}') {
			ok = depth-- || fail(importer->error, "unexpected }");
			in_chosen = false;
		} else if (in_chosen) {
			ok = read_in_upstream(reading, &directive);
		} else if (directive.end == '{' && directive.count == 2 &&
		           !strcmp(directive.words[0], "upstream")) {
			ok = importer_offer_pool(importer, directive.words[1], &in_chosen);
		} else {
			outside++;
		}
		if (!ok)
			return false;
		depth += directive.end == '{';
	}
	return false;
}

static int compare_listings(const void *a, const void *b)
{
	const struct node *x = a, *y = b;
	const int order = strcmp(x->id, y->id);

	return order ? order : (int)x->position - (int)y->position;
}

// An address listed again adds only the points beyond those it has, and is up if either is.
static bool merge_repeats(struct importer *importer, struct cluster *merged)
{
	const struct cluster *listed = &importer->cluster;

	qsort(listed->nodes, listed->node_count, sizeof(struct node), compare_listings);
	for (uint32_t i = 0; i < listed->node_count; i++) {
		const struct node *node = &listed->nodes[i];

		if (!i || strcmp(node[-1].id, node->id) != 0) {
			if (!cluster_add_node(merged, node, importer->error))
				return false;
			continue;
		}
		struct node *first = &merged->nodes[merged->node_count - 1];
		const double weight =
			(double)max_u64((uint64_t)(first->weight + first->down_weight),
		                        (uint64_t)(node->weight + node->down_weight));
		const bool is_up = first->weight > 0 || node->weight > 0;

		first->weight = is_up ? weight : 0;
		first->down_weight = is_up ? 0 : weight;
		importer->line = node->line;
		importer_note(
			importer,
			"%s is listed again; as in nginx, its weight is the larger and not the sum",
			node->id);
	}
	importer->line = 0;
	return true;
}

// The merged server stands where it was first listed, so its added points could win a tie that they
// lose in nginx.
static bool check_ties(struct importer *importer, const struct cluster *merged)
{
	const struct cluster *listed = &importer->cluster;
	struct points theirs = {0}, ours = {0};
	bool ok = ketama_points(&theirs, listed, importer->error) &&
	          ketama_points(&ours, merged, importer->error);

	for (size_t i = 0, j = 0; ok && i < ours.count; i++) {
		if (i && ours.values[i - 1] == ours.values[i])
			continue;
		while (theirs.values[j] != ours.values[i])
			j++;
		const char *id = merged->nodes[ours.nodes[i]].id;

		if (strcmp(id, listed->nodes[theirs.nodes[j]].id) != 0)
			ok = fail(importer->error,
			          "%s is listed twice and ties with another server, which cannot "
			          "be reproduced; list it once",
			          id);
	}
	points_free(&theirs);
	points_free(&ours);
	return ok;
}

bool import_nginx(struct importer *importer)
{
	struct reading reading = {.importer = importer, .line = 1};

	if (!read_blocks(&reading) || !importer_check_pool(importer, "upstream block"))
		return false;
	if (!reading.is_consistent)
		return fail(importer->error, "the upstream has no `hash KEY consistent`; round "
		                             "robin gives a key no fixed owner");
	if (!importer->cluster.node_count)
		return true;
	struct cluster merged = importer->cluster;

	merged.nodes = NULL;
	merged.node_count = 0;
	const bool ok = merge_repeats(importer, &merged) &&
	                (merged.node_count == importer->cluster.node_count ||
	                 check_ties(importer, &merged));

	cluster_free(&importer->cluster);
	importer->cluster = merged;
	return ok;
}

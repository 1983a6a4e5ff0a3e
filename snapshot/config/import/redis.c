// The reply to CLUSTER NODES, or a nodes.conf.
#include <stdlib.h>

#include "snapshot/config/import/importer.h"

enum field {
	NAME,
	ADDRESS,
	FLAGS,
	MASTER,
	LINK = 7,
	FIELD_COUNT,
};

// For each node, in the order of the file. Redis's own ids are called names here.
struct listing {
	const char *name, *master;
	uint32_t index, replica_count;
};

static bool has_flag(const char *flags, const char *flag)
{
	for (const char *end; *flags; flags = end + !!*end) {
		end = strchrnul(flags, ',');
		if ((size_t)(end - flags) == strlen(flag) && !strncmp(flags, flag, end - flags))
			return true;
	}
	return false;
}

// Closes the slots up in place, without the moves in progress: [slot->-name] and [slot-<-name].
static bool drop_migrations(struct importer *importer, char *slots)
{
	char *to = slots, *place;

	for (char *word = strtok_r(slots, BLANKS, &place); word;
	     word = strtok_r(NULL, BLANKS, &place)) {
		const size_t size = strlen(word);
		const char *arrow = word + 1 + strspn(word + 1, DIGITS);

		if (*word == '[' && word[size - 1] == ']' &&
		    (!strncmp(arrow, "->-", 3) || !strncmp(arrow, "-<-", 3))) {
			importer_note(importer,
			              "slot %.*s is migrating; it stays with its source until that "
			              "has finished",
			              (int)(arrow - word - 1), word + 1);
			continue;
		}
		if (word[strspn(word, DIGITS "-")])
			return fail(importer->error, "\"%.60s\" is not a slot or a range of slots",
			            word);
		if (to > slots)
			*to++ = ' ';
		to = (char *)memmove(to, word, size) + size;
	}
	*to = 0;
	return true;
}

static bool add_node(struct importer *importer, char **fields, char *slots,
                     struct listing *listings)
{
	char *id = fields[ADDRESS], host[ADDRESS_TEXT_SIZE], address[ADDRESS_TEXT_SIZE];
	const char *flags = fields[FLAGS];
	const bool is_replica = has_flag(flags, "slave") || has_flag(flags, "replica");
	const bool has_failed = has_flag(flags, "fail");
	const uint32_t index = importer->cluster.node_count;
	uint32_t port;

	id[strcspn(id, "@,")] = 0;
	const char *colon = strrchr(id, ':');

	if (!*slots && (has_flag(flags, "noaddr") || has_flag(flags, "handshake"))) {
		importer_note(importer, "node %s is left out, as it is flagged %.40s", fields[NAME],
		              flags);
		return true;
	}
	if (!colon || colon == id)
		return fail(importer->error,
		            "\"%.60s\" is not ip:port; ask a node that knows this one's address",
		            id);
	snprintf(host, sizeof(host), "%.*s", (int)(colon - id), id);
	if (!importer_check_host(importer, host) ||
	    !importer_number(importer, "port", colon + 1, 1, UINT16_MAX, &port))
		return false;
	if (has_failed)
		importer_note(
			importer,
			"%s is flagged fail; it keeps its place, and its health is not imported",
			id);
	if (!importer_add_node(
		    importer,
		    (struct node){
			    .id = id,
			    .address = address_text(address, host, colon + 1),
			    .weight = !has_failed || *slots ||
	                              is_replica, // a master that was replaced has no share
			    .traits[TRAIT_SLOTS] = slots,
		    }))
		return false;
	listings[index] =
		(struct listing){fields[NAME], is_replica ? fields[MASTER] : NULL, index, 0};
	return true;
}

static bool read_line(struct importer *importer, char *line, struct listing *listings)
{
	char *fields[FIELD_COUNT];

	if (!strncmp(line, "vars currentEpoch", 17)) // the end of a nodes.conf
		return true;
	if (strspn(line, DIGITS "abcdefABCDEF") != 40)
		return fail(
			importer->error,
			"\"%.60s\" is not a line of CLUSTER NODES, which starts with 40 hex digits",
			line);
	for (int i = 0; i < FIELD_COUNT; i++) {
		fields[i] = line;
		line += strcspn(line, BLANKS);
		if (*line)
			*line++ = 0;
		line += strspn(line, BLANKS);
	}
	if (strcmp(fields[LINK], "connected") != 0 && strcmp(fields[LINK], "disconnected") != 0)
		return fail(importer->error, "the eighth field is not connected or disconnected; "
		                             "is the line cut short?");
	return drop_migrations(importer, line) && add_node(importer, fields, line, listings);
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct listing *)a)->name, ((const struct listing *)b)->name);
}

static bool link_replicas(struct importer *importer, struct listing *listings)
{
	struct cluster *cluster = &importer->cluster;

	qsort(listings, cluster->node_count, sizeof(*listings), compare_names);
	for (const struct listing *each = listings; each < listings + cluster->node_count; each++) {
		struct node *node = &cluster->nodes[each->index];

		importer->line = node->line;
		if (each > listings && !compare_names(each - 1, each))
			return fail(importer->error, "node %s is listed twice", each->name);
		if (!each->master)
			continue;
		struct listing *master =
			bsearch(&(struct listing){.name = each->master}, listings,
		                cluster->node_count, sizeof(*listings), compare_names);

		if (!master || master->master) {
			importer_note(importer,
			              "%s owns nothing: it is a replica of %.40s, which is not a "
			              "listed master",
			              node->id, each->master);
			node->weight = 0;
			continue;
		}
		if (++master->replica_count == MAX_REPLICAS)
			return fail(importer->error, "a slot has more owners than the limit of %d",
			            MAX_REPLICAS);
		cluster->replicas = max_u64(cluster->replicas, master->replica_count + 1);
		if (!node_set_trait(node, TRAIT_REPLICA_OF, cluster->nodes[master->index].id,
		                    importer->error))
			return false;
	}
	return true;
}

bool import_redis(struct importer *importer)
{
	struct listing *listings = calloc(MAX_NODES, sizeof(*listings));
	bool ok = listings || fail_memory(importer->error);

	for (char *line; ok && (line = importer_next_line(importer));)
		ok = read_line(importer, line, listings);
	ok = ok && link_replicas(importer, listings);
	free(listings);
	return ok;
}

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "snapshot/config/cluster_assignment.h"
#include "snapshot/config/cluster_file.h"
#include "snapshot/config/cluster_services.h"
#include "snapshot/config/text.h"

static const char *unless_empty(const char *text)
{
	return *text ? text : NULL;
}

static json_t *node_of(const struct node *node)
{
	const double weight = node->down_weight ? node->down_weight : node->weight;
	json_t *entry = json_pack(
		"{ss ss* ss* so so*}", "id", node->id, "address", unless_empty(node->address),
		"zone", unless_empty(node->zone), "weight",
		weight == floor(weight) ? json_integer((json_int_t)weight) : json_real(weight),
		"down", node->down_weight ? json_true() : NULL);

	for (int i = 0; i < TRAIT_COUNT; i++) {
		if (node->traits[i] &&
		    json_object_set_new(entry, trait_names[i], json_string(node->traits[i]))) {
			json_decref(entry);
			return NULL;
		}
	}
	return entry;
}

static json_t *nodes_of(const struct cluster *cluster)
{
	uint16_t *order = cluster_file_order(cluster);
	json_t *nodes = order ? json_array() : NULL;

	for (uint32_t i = 0; nodes && i < cluster->node_count; i++) {
		const uint32_t index = strategy_has_order(cluster->strategy) ? order[i] : i;

		if (json_array_append_new(nodes, node_of(&cluster->nodes[index]))) {
			json_decref(nodes);
			nodes = NULL;
		}
	}
	free(order);
	return nodes;
}

// Many JSON readers round numbers above 2^53, and a rounded seed would move every key.
static json_t *seed_of(uint64_t seed)
{
	return seed >> 53 ? json_sprintf("%" PRIu64, seed) : json_integer((json_int_t)seed);
}

json_t *cluster_file_of(const struct snapshot *snapshot)
{
	const struct cluster *cluster = &snapshot->cluster;
	const char tag[3] = {cluster->hasher.tag[0], cluster->hasher.tag[1]};
	char window[NUMBER_TEXT_SIZE], grace[NUMBER_TEXT_SIZE];

	// clang-format off
	json_t *file = json_pack("{ss si si ss* ss si si ss so ss* ss ss ss ss so* so}",
		"name", cluster->name,
		"number", cluster->number,
		"replicas", cluster->replicas,
		"replication", unless_empty(cluster->replication),
		"strategy", strategy_names[cluster->strategy],
		"vnodes", cluster->vnodes,
		"partitions", cluster->partitions,
		"hash", hash_function_name(cluster->hasher.function),
		"seed", seed_of(cluster->hasher.seed),
		"hash_tag", unless_empty(tag),
		"changes", changes_names[cluster->changes],
		"on_failure", on_failure_names[cluster->on_failure],
		"safety_window", text_of_duration(window, cluster->safety_window_ms),
		"grace", text_of_duration(grace, cluster->grace_ms),
		"services", services_of(cluster),
		"nodes", nodes_of(cluster));
	// clang-format on

	if (!strategy_has_partitions(cluster->strategy))
		json_object_del(file, "partitions");
	// It means nothing there, but is kept if it was set, as the snapshot has it.
	if (strategy_is_imported(cluster->strategy) && cluster->vnodes == DEFAULT_VNODES)
		json_object_del(file, "vnodes");
	if (cluster->strategy == STRATEGY_BALANCED && snapshot->ranges.count &&
	    json_object_set_new(file, "assignment", assignment_of(snapshot))) {
		json_decref(file);
		return NULL;
	}
	return file;
}

// Whether every YAML reader takes the text, unquoted, for the same string.
static bool is_plain(const char *text)
{
	static const char *const words[] = {"null", "true", "false", "yes", "no",
	                                    "on",   "off",  "y",     "n",   NULL};
	struct error ignored;
	unsigned index;
	uint32_t ms;

	if (text[strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.")])
		return false;
	if (!((*text | 0x20) >= 'a' && (*text | 0x20) <= 'z'))
		return text_to_duration(text, &ms, &ignored);
	return !text_to_choice(text, words, &index, &ignored);
}

static void print_quoted(FILE *out, const char *text)
{
	fputc('"', out);
	for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
		const unsigned point =
			(*c & 0xf0) == 0xe0 ? (*c & 15) << 12 | (c[1] & 63) << 6 | (c[2] & 63) : 0;

		// YAML would take these for line breaks, or refuse them.
		if (point == 0x2028 || point == 0x2029 || point == 0xfeff || point >= 0xfffe) {
			fprintf(out, "\\u%04x", point);
			c += 2;
		} else if (*c < ' ' || *c == 0x7f) {
			fprintf(out, "\\x%02x", *c);
		} else {
			fprintf(out, *c == '"' || *c == '\\' ? "\\%c" : "%c", *c);
		}
	}
	fputc('"', out);
}

static void print_flow(FILE *out, json_t *value)
{
	char number[NUMBER_TEXT_SIZE];
	const char *key, *separator = "";
	json_t *item;
	size_t index;

	if (json_is_object(value)) {
		fputc('{', out);
		json_object_foreach(value, key, item) {
			fprintf(out, "%s%s: ", separator, key);
			print_flow(out, item);
			separator = ", ";
		}
		fputc('}', out);
	} else if (json_is_array(value)) {
		fputc('[', out);
		json_array_foreach(value, index, item) {
			fputs(index ? ", " : "", out);
			print_flow(out, item);
		}
		fputc(']', out);
	} else if (json_is_real(value)) {
		fputs(text_of_real(number, json_real_value(value)), out);
	} else if (!json_is_string(value)) {
		json_dumpf(value, out, JSON_ENCODE_ANY);
	} else if (is_plain(json_string_value(value))) {
		fputs(json_string_value(value), out);
	} else {
		print_quoted(out, json_string_value(value));
	}
}

static void print_block(FILE *out, json_t *mapping, int indent)
{
	const char *key;
	json_t *value, *item;
	size_t index;

	json_object_foreach(mapping, key, value) {
		fprintf(out, "%*s%s:", indent, "", key);
		if (json_is_object(value)) {
			fputc('\n', out);
			print_block(out, value, indent + 2);
			continue;
		}
		if (!json_array_size(value)) {
			fputc(' ', out);
			print_flow(out, value);
		}
		json_array_foreach(value, index, item) {
			fprintf(out, "\n%*s  - ", indent, "");
			print_flow(out, item);
		}
		fputc('\n', out);
	}
}

void cluster_file_print(FILE *out, const json_t *file)
{
	print_block(out, (json_t *)file, 0);
}

#include "programs/ringside/describe.h"

#include <math.h>
#include <stdlib.h>

#include "snapshot/placement/analysis/modulo.h"
#include "snapshot/placement/shares.h"

const char *const duty_names[DUTY_COUNT] = {"copies", "primaries"};

static json_t *describe_load(const struct load *load, const struct cluster *cluster)
{
	if (load->fullest == NO_NODE)
		return json_null();
	return json_pack("{sf sf ss}", "max_over_fair", load->max_over_fair, "cv",
	                 load->cv < 1e-12 ? 0 : load->cv, "fullest",
	                 cluster->nodes[load->fullest].id);
}

json_t *describe_balance(const struct balance *balance, const struct cluster *cluster)
{
	return json_pack("{so so}", duty_names[0], describe_load(&balance->loads[0], cluster),
	                 duty_names[1], describe_load(&balance->loads[1], cluster));
}

json_t *describe_node(const struct balance *balance, const struct cluster *cluster, uint32_t index)
{
	const struct load *copies = &balance->loads[DUTY_COPIES];
	const struct load *primaries = &balance->loads[DUTY_PRIMARIES];

	// clang-format off
	return json_pack("{ss sf sf sf sf sf}",
		"zone", cluster->nodes[index].zone,
		"weight", cluster->nodes[index].weight,
		"share", copies->shares[index],
		"over_fair", load_over_fair(copies, index),
		"primary_share", primaries->shares[index],
		"primary_over_fair", load_over_fair(primaries, index));
	// clang-format on
}

// Sums of many ranges come out a rounding error away from none or all.
static double tidy(double share)
{
	return share < 1e-13 ? 0 : fmin(share, 1);
}

json_t *describe_moved(double primaries, double copies)
{
	return json_pack("{sf sf}", "primaries_moved", tidy(primaries), "copies_moved",
	                 tidy(copies));
}

// Whether evening the table out would take clearly more than the change moves, or asks for.
static bool stays_uneven(double copies_to_even, const struct diff *diff,
                         const struct share_growth *growth)
{
	return copies_to_even > 1.02 * fmax(diff->copies_moved, growth->from_even.copies) + 1e-4;
}

json_t *describe_movement(const struct diff *diff, const struct snapshot *before,
                          const struct balance *old, const struct cluster *after, bool thorough,
                          struct error *error)
{
	struct least_movement least = {0};
	struct share_growth growth;

	if (!balance_share_growth(&growth, old, &before->cluster, after, error))
		return NULL;
	// Rounding to whole partitions can take the true least below the floor.
	const bool skipped = !thorough && !strategy_has_partitions(after->strategy) &&
	                     stays_uneven(growth.copies_to_even, diff, &growth);

	if (!skipped && !shares_least_movement(&least, before, after, error))
		return NULL;
	json_t *movement = describe_moved(diff->primaries_moved, diff->copies_moved);

	json_put(movement, "least",
	         skipped ? json_null() : describe_moved(least.primaries, least.copies));
	json_put(movement, "least_from_even",
	         describe_moved(growth.from_even.primaries, growth.from_even.copies));
	json_put(movement, "stays_uneven",
	         json_boolean(skipped || stays_uneven(least.copies, diff, &growth)));
	if (!movement)
		fail_memory(error);
	return movement;
}

json_t *describe_modulo(const struct cluster *before, const struct cluster *after,
                        struct error *error)
{
	struct modulo modulo;
	json_t *moved = modulo_compare(&modulo, before, after, error)
	                        ? describe_moved(modulo.primaries_moved, modulo.copies_moved)
	                        : NULL;

	modulo_free(&modulo);
	if (!moved)
		fail_memory(error);
	return moved;
}

json_t *describe_key(struct key key, bool in_hex)
{
	char *buffer = malloc(ESCAPED_SIZE(key.size));

	if (!buffer)
		return NULL;
	json_t *text = in_hex ? NULL : json_stringn(key.bytes, key.size);
	const char *end = text ? output_escaped(buffer, key.bytes, key.size, '\t')
	                       : output_hex_bytes(buffer, key.bytes, key.size);
	json_t *label = json_stringn(buffer, end - buffer);

	free(buffer);
	if (text || in_hex)
		return json_pack("{so so}", "key", text ? text : json_incref(label), "label",
		                 label);
	return json_pack("{sn sO so}", "key", "key_hex", label, "label", label);
}

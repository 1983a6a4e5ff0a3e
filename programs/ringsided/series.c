#include "programs/ringsided/series.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

struct family family(struct evbuffer *out, const char *name, const char *type, const char *help)
{
	evbuffer_add_printf(out, "# HELP ringside_%s %s\n# TYPE ringside_%s %s\n", name, help, name,
	                    type);
	return (struct family){out, name, ""};
}

void put_sample(struct family family, double value, const char *const *labels)
{
	evbuffer_add_printf(family.out, "ringside_%s%s", family.name, family.suffix);
	for (const char *const *label = labels; *label; label += 2) {
		evbuffer_add_printf(family.out, "%c%s=\"", label == labels ? '{' : ',', label[0]);
		for (const char *c = label[1]; *c; c++) {
			if (strchr("\"\\\n", *c))
				evbuffer_add(family.out, "\\", 1);
			evbuffer_add(family.out, *c == '\n' ? "n" : c, 1);
		}
		evbuffer_add(family.out, "\"", 1);
	}
	evbuffer_add_printf(family.out, "%s %.16g\n", *labels ? "}" : "", value);
}

void put_histogram(struct family family, const uint64_t *buckets, unsigned count,
                   double first_seconds, double sum_seconds)
{
	uint64_t total = 0;
	char bound[32];

	family.suffix = "_bucket";
	for (unsigned i = 0; i < count; i++) {
		total += buckets[i];
		snprintf(bound, sizeof(bound), "%g", ldexp(first_seconds, (int)i));
		SAMPLE(family, total, "le", i + 1 < count ? bound : "+Inf");
	}
	put_totals(family, sum_seconds, total);
}

void put_totals(struct family family, double sum, uint64_t count)
{
	family.suffix = "_sum";
	SAMPLE(family, sum, NULL);
	family.suffix = "_count";
	SAMPLE(family, count, NULL);
}

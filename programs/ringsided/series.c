#include "programs/ringsided/series.h"

#include <string.h>

struct family family(struct evbuffer *out, const char *name, const char *type, const char *help)
{
	evbuffer_add_printf(out, "# HELP ringside_%s %s\n# TYPE ringside_%s %s\n", name, help, name,
	                    type);
	return (struct family){out, name};
}

void put_sample(struct family family, double value, const char *const *labels)
{
	evbuffer_add_printf(family.out, "ringside_%s", family.name);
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

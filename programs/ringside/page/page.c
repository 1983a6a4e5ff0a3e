#include "programs/ringside/page/page.h"

// clang-format off
static const unsigned char template[] = {
#include "page.html.inc"
0};
static const unsigned char style[] = {
#include "page.css.inc"
0};
static const unsigned char script[] = {
#include "draw.js.inc"
#include "page.js.inc"
0};
// clang-format on

// With no "<" in the data, no name can close its script element or open a comment there.
static int write_data(const char *text, size_t size, void *file)
{
	for (size_t i = 0; i < size; i++) {
		if (text[i] == '<')
			fputs("\\u003c", file);
		else
			putc_unlocked(text[i], file);
	}
	return 0;
}

// Writes the template up to the marker, and returns what follows that.
static const char *write_until(FILE *file, const char *rest, const char *marker)
{
	const char *found = strstr(rest, marker);

	fwrite(rest, 1, found - rest, file);
	return found + strlen(marker);
}

static bool write_parts(FILE *file, const json_t *data)
{
	const char *rest = write_until(file, (const char *)template, "/* page.css */");

	fputs((const char *)style, file);
	rest = write_until(file, rest, "/* data */");
	if (json_dump_callback(data, write_data, file, JSON_COMPACT | JSON_REAL_PRECISION(12)))
		return false;
	rest = write_until(file, rest, "/* draw.js, page.js */");
	fputs((const char *)script, file);
	fputs(rest, file);
	return true;
}

bool page_write(const char *path, json_t *data, struct error *error)
{
	if (!data)
		return fail_memory(error);
	FILE *file = fopen(path, "we");
	bool ok = file || fail(error, "%s: %m", path);

	if (ok) {
		const bool written = write_parts(file, data);

		ok = output_close(file, path, error) && (written || fail_memory(error));
	}
	json_decref(data);
	return ok;
}

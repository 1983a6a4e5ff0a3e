#include "programs/ringside/migrate/bar.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "programs/ringside/output.h"

enum {
	BAR_CELLS = 20,
	REDRAW_MS = 100,
	LINE_SIZE = 200,
};

static void erase(struct bar *bar)
{
	if (bar->is_drawn)
		fputs("\r\x1b[K", stderr);
	bar->is_drawn = false;
}

static json_t *line_of(const json_t *report)
{
	const double epoch = json_number_at(report, "epoch");
	const char *step = json_text_at(report, "step");

	if (json_at(report, "waits_for"))
		return json_sprintf("epoch %.0f, %s: waits for %s", epoch, step,
		                    json_text_at(report, "waits_for"));
	if (!json_at(report, "bytes_per_second"))
		return NULL;
	return json_sprintf("epoch %.0f, %s: %.0f ranges to %s", epoch, step,
	                    json_number_at(report, "ranges_total"), json_text_at(report, "pass"));
}

static void draw(struct bar *bar, const json_t *report)
{
	const double total = json_number_at(report, "ranges_total");
	const double done = total - json_number_at(report, "ranges_left");
	const unsigned seconds = (unsigned)(json_number_at(report, "seconds_left") + 0.5);
	char line[LINE_SIZE] = "", cells[BAR_CELLS + 1] = "";
	struct winsize window = {0};
	int size = 0;

	if (json_at(report, "bytes_per_second") && total > 0) {
		memset(cells, '#', min_u64((size_t)(BAR_CELLS * done / total), BAR_CELLS));
		size = snprintf(line, sizeof(line), "[%-*s] %.0f/%.0f ranges  %s  %s/s  ",
		                BAR_CELLS, cells, done, total, AS(BYTES, bar->bytes_moved),
		                AS(BYTES, json_number_at(report, "bytes_per_second")));
	}
	if (json_is_number(json_at(report, "seconds_left")))
		snprintf(line + size, sizeof(line) - size, "%u:%02u:%02u left", seconds / 3600,
		         seconds / 60 % 60, seconds % 60);
	// A line that wrapped could not be erased.
	ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
	fprintf(stderr, "\r%.*s\x1b[K", window.ws_col ? window.ws_col - 1 : LINE_SIZE, line);
	bar->is_drawn = true;
	bar->drawn_ns = clock_now_ns();
}

void bar_show(void *context, const json_t *report)
{
	struct bar *bar = context;
	json_t *line = line_of(report);

	bar->keys_moved = json_number_at(report, "keys_moved");
	bar->bytes_moved = json_number_at(report, "bytes_moved");
	if (line && !json_equal(line, bar->line)) {
		erase(bar);
		fprintf(stderr, "%s\n", json_string_value(line));
		json_decref(bar->line);
		bar->line = json_incref(line);
	}
	json_decref(line);
	if (bar->is_terminal &&
	    (!bar->is_drawn || clock_now_ns() - bar->drawn_ns > REDRAW_MS * NS_PER_MS))
		draw(bar, report);
}

void bar_close(struct bar *bar)
{
	erase(bar);
	json_decref(bar->line);
}

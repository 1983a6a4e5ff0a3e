// Traces. The same file with a byte-order mark, or with CRLF, has to give the same entries.
#include <fcntl.h>
#include <math.h>
#include <unistd.h>

#include "snapshot/placement/analysis/trace.h"
#include "tests/fuzz/fuzz.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

void fuzz_start(void)
{
	static const char *const others[] = {
		"Hot keys\n\nRequests;Key;Note\n3;\"a;\"\"b\"\"\";x\n1.5E+06;c;\n1500003;Total;\n",
		"sep=,\na,1,2\n\"b\nc\", 12.0 ,4\n",
		"key\tbytes\na\t1\n",
		"a\nb\n",
	};

	seed_files("", "examples/trace.csv");
	for (size_t i = 0; i < COUNT_OF(others); i++)
		seed(others[i], strlen(others[i]));
}

// As trace_open(), but ASan takes far longer over new buffers of that size than over a whole input.
static bool reopen(struct trace *trace, int fd, struct error *error)
{
	memset(trace, 0, offsetof(struct trace, rows.buffer));
	trace->name = "trace";
	if (!rows_open(&trace->rows, fd, error) ||
	    !trace_layout_find(&trace->layout, &trace->rows, NULL, error))
		return false;
	rows_restart(&trace->rows, trace->layout.delimiter, false);
	return true;
}

// A digest of the entries, or 0 if the file is refused.
static uint64_t read_all(const uint8_t *data, size_t size)
{
	static struct trace trace;
	const int fd = open(file_of(data, size), O_RDONLY | O_CLOEXEC);
	struct error error;
	struct trace_entry entry;
	uint64_t digest = 1;
	bool ok = reopen(&trace, fd, &error);

	for (size_t used = 0; ok && (ok = trace_next(&trace, &entry, &error)) && entry.key.bytes;) {
		const double amounts[] = {entry.bytes, entry.requests};

		require(entry.key.size && (used += entry.key.size) <= size);
		for (int i = 0; i < 2; i++)
			require(amounts[i] >= 0 && amounts[i] == floor(amounts[i]));
		digest = XXH3_64bits_withSeed(entry.key.bytes, entry.key.size, digest);
		digest = XXH3_64bits_withSeed(amounts, sizeof(amounts), digest);
	}
	if (!ok)
		check_error(&error);
	rows_close(&trace.rows);
	close(fd);
	return ok ? digest : 0;
}

void fuzz_one(const uint8_t *data, size_t size)
{
	const uint64_t digest = read_all(data, size);

	if (!digest || !size || data[0] == (uint8_t)*BYTE_ORDER_MARK)
		return;
	// A line end within quotes is part of a key.
	const bool may_convert = !memchr(data, '"', size) && !memchr(data, '\r', size);
	uint8_t *saved = malloc(2 * size + 3), *at = mempcpy(saved, BYTE_ORDER_MARK, 3);

	for (size_t i = 0; i < size; i++) {
		if (may_convert && data[i] == '\n')
			*at++ = '\r';
		*at++ = data[i];
	}
	require(read_all(saved, at - saved) == digest);
	free(saved);
}

#include "tests/fuzz/fuzz.h"

#include <glob.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/mman.h>
#include <unistd.h>

#include "snapshot/config/cluster_file.h"
#include "snapshot/file.h"

int LLVMFuzzerInitialize(const int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const char *corpus;

int LLVMFuzzerInitialize(const int *count, char ***arguments)
{
	corpus = (*arguments)[*count - 1];
	fuzz_start();
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_one(data, size);
	return 0;
}

void stop(const char *message, const char *file, int line)
{
	fprintf(stderr, "%s:%d: %s\n", file, line, message);
	abort();
}

void seed(const void *data, size_t size)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/seed-%016" PRIx64, corpus, XXH3_64bits(data, size));
	FILE *file = fopen(path, "we");

	if (file) // or else the last argument is one input to run again, and no directory
		require(fwrite(data, 1, size, file) == size && !fclose(file));
}

void seed_files(const char *prefix, const char *pattern)
{
	char whole[PATH_MAX];
	struct error error;
	glob_t found;

	snprintf(whole, sizeof(whole), SOURCE_ROOT "/%s", pattern);
	require(!glob(whole, 0, NULL, &found));
	for (char **path = found.gl_pathv; *path; path++) {
		struct bytes file;

		require_ok(file_read(*path, 1 << 20, &file, &error));
		uint8_t *data = malloc(strlen(prefix) + file.size);

		memcpy(mempcpy(data, prefix, strlen(prefix)), file.data, file.size);
		seed(data, strlen(prefix) + file.size);
		free(data);
		free(file.data);
	}
	globfree(&found);
}

const char *file_of(const void *data, size_t size)
{
	static char path[32];
	static int fd;

	if (!*path) {
		fd = memfd_create("input", MFD_CLOEXEC);
		snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	}
	require(pwrite(fd, data, size, 0) == (ssize_t)size && !ftruncate(fd, (off_t)size));
	return path;
}

struct snapshot snapshot_of(const char *text)
{
	struct snapshot snapshot;
	struct error error;

	require_ok(cluster_file_compile(&snapshot, file_of(text, strlen(text)), &error));
	snapshot.lineage = 7420;
	snapshot.record.epoch = 2;
	return snapshot;
}

struct view *view_of(const struct snapshot *snapshot)
{
	return view_build(aligned_alloc(CACHE_LINE, view_memory_size(snapshot)), snapshot);
}

struct view *catalog_add(struct catalog *catalog, struct snapshot *snapshot)
{
	snapshot->cluster.number = catalog->ring_numbers[catalog->count] = catalog->count;
	return catalog->views[catalog->count++] = view_of(snapshot);
}

void check_error(const struct error *error)
{
	require(error->kind >= ERROR_FAILED && error->kind <= ERROR_CONFLICT);
	require(*error->text && !strpbrk(error->text, "\r\n\x1b"));
}

static void check_row(const struct view *view, const uint8_t *row, unsigned width)
{
	for (unsigned i = 0; i < row_owner_count(row, width); i++) {
		const uint16_t number = row_node(row, width, i);
		const unsigned role = row_mark(row, i) & MARK_ROLE;

		require(role != ROLE_NONE && role < ROLE_COUNT);
		require(number < view->roster.entry_count && view->roster.entries[number].id);
		for (unsigned j = 0; j < i; j++)
			require(row_node(row, width, j) != number);
	}
}

void check_lookups(const struct snapshot *snapshot)
{
	const struct ranges *ranges = snapshot_served(snapshot);
	struct view *view = view_of(snapshot);
	uint8_t row[MAX_ROW_SIZE];

	require(view->width <= MAX_ROW_WIDTH);
	for (uint64_t i = 0; i < 12; i++) {
		const uint64_t hash = ranges->tokens[i / 3 * ranges->count / 4] + i % 3 - 1;
		uint32_t rank = 0;

		while (rank < ranges->count && ranges->tokens[rank] < hash)
			rank++;
		table_find_batch(&view->table, &hash, 1, row);
		require(!memcmp(row, table_find(&view->table, hash), view->table.row_size));
		require(!ranges->count || !memcmp(row, ranges_row(ranges, rank % ranges->count),
		                                  view->table.row_size));
		check_row(view, row, view->table.width);
		if (view->has_second) {
			view_find_in_both(view, &(struct key){&hash, sizeof(hash)}, &hash, 1, row);
			check_row(view, row, view->width);
		}
	}
	free(view);
}

void check_encoding(struct snapshot *snapshot)
{
	struct bytes first, second;
	struct snapshot copy;
	struct error error;

	require_ok(snapshot_encode(snapshot, &first, &error) &&
	           snapshot_decode(&copy, first.data, first.size, &error) &&
	           snapshot_encode(&copy, &second, &error));
	require(first.size == second.size && !memcmp(first.data, second.data, first.size));
	snapshot_free(&copy);
	free(first.data);
	free(second.data);
}

void check_export(const struct snapshot *snapshot)
{
	json_t *file = cluster_file_of(snapshot);
	struct snapshot copy;
	struct error error;
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	require(file);
	cluster_file_print(out, file);
	fclose(out);
	require_ok(cluster_file_compile(&copy, file_of(text, size), &error));
	require(snapshot_digest(&copy) == snapshot_digest(snapshot));
	json_t *again = cluster_file_of(&copy);

	require(json_equal(file, again));
	json_decref(again);
	json_decref(file);
	snapshot_free(&copy);
	free(text);
}

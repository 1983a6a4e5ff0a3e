#include "snapshot/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_PASSWORD_FILE_BYTES = 1 << 20 };

static bool read_to_end(int fd, size_t limit, struct bytes *contents, struct error *error)
{
	struct stat status;

	if (fstat(fd, &status))
		return fail(error, "%m");

	// One byte more than the file, so that the read that finds its end needs no more room.
	for (size_t capacity = (size_t)status.st_size + 1; capacity - 1 <= limit;) {
		uint8_t *data = realloc(contents->data, capacity + 1);

		if (!data)
			return fail_memory(error);
		contents->data = data;
		while (contents->size < capacity) {
			const ssize_t got =
				read(fd, data + contents->size, capacity - contents->size);

			if (got < 0 && errno != EINTR)
				return fail(error, "%m");
			if (got == 0) {
				data[contents->size] = 0;
				return true;
			}
			contents->size += got > 0 ? got : 0;
		}
		if (capacity > limit)
			break;
		capacity = min_u64(2 * capacity + 4096, limit + 1);
	}
	return fail(error, "larger than the limit of %zu MiB", limit >> 20);
}

bool file_read(const char *path, size_t limit, struct bytes *contents, struct error *error)
{
	const int fd = open(path, O_RDONLY | O_CLOEXEC);

	*contents = (struct bytes){0};
	if (fd < 0)
		return fail_as(error, errno == ENOENT ? ERROR_NOT_FOUND : ERROR_FAILED, "%s: %m",
		               path);
	const bool ok = read_to_end(fd, limit, contents, error);

	close(fd);
	if (ok)
		return true;
	free(contents->data);
	*contents = (struct bytes){0};
	return fail_within(error, "%s", path);
}

char *file_read_password(const char *path, struct error *error)
{
	struct bytes file;

	if (!file_read(path, MAX_PASSWORD_FILE_BYTES, &file, error))
		return NULL;
	const char *line = (char *)file.data + byte_order_mark_size(file.data, file.size);
	char *password = strndup(line, strcspn(line, "\r\n"));

	free(file.data);
	if (!password)
		fail_memory(error);
	return password;
}

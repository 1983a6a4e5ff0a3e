// The directory store: a file for each value. Every call starts from the path, so that it follows a
// directory or symbolic link that was swapped underneath it.
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include "snapshot/file.h"
#include "snapshot/store.h"

// Written under the lock, so one name does, and a killed writer leaves at most this behind.
#define STAGING_NAME ".staging"
// Only writers may open it, so that one who can merely read the store cannot hold them up.
#define LOCK_NAME ".lock"

enum { LOCK_WAIT_SECONDS = 10 };

struct directory {
	struct store store;
	int inotify_fd;
	char path[PATH_MAX - NAME_MAX - 1];
};

static const char *path_of(const struct store *store, const char *name, char path[PATH_MAX])
{
	snprintf(path, PATH_MAX, "%s/%s", store->location, name);
	return path;
}

static bool directory_get(struct store *store, const char *name, size_t limit, struct bytes *value,
                          struct error *error)
{
	char path[PATH_MAX];

	return file_read(path_of(store, name, path), limit, value, error);
}

static bool directory_list(struct store *store, store_visit_fn *visit, void *context,
                           struct error *error)
{
	DIR *directory = opendir(store->location);

	if (!directory)
		return errno == ENOENT || fail(error, "%s: %m", store->location);
	for (const struct dirent *entry; errno = 0, (entry = readdir(directory));)
		if (entry->d_name[0] != '.')
			visit(context, entry->d_name);
	const bool ok = !errno || fail(error, "%s: %m", store->location);

	closedir(directory);
	return ok;
}

bool directory_sync(const char *path)
{
	const int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		return false;
	const bool ok = !fsync(fd);

	close(fd);
	return ok;
}

bool directory_create(const char *location)
{
	char path[PATH_MAX];

	for (int end = 1; location[end - 1]; end++) {
		if (location[end] && location[end] != '/')
			continue;
		snprintf(path, sizeof(path), "%.*s", end, location);
		if (!access(path, F_OK))
			continue;
		if (mkdir(path, 0777) && errno != EEXIST)
			return false;
		snprintf(path, sizeof(path), "%.*s/..", end, location);
		if (!directory_sync(path))
			return false;
	}
	return true;
}

static bool check_holds(struct store *store, const char *name, const struct bytes *expected,
                        struct error *error)
{
	struct bytes value;
	const bool exists = directory_get(store, name, MAX_SNAPSHOT_BYTES, &value, error);

	if (!exists && error->kind != ERROR_NOT_FOUND)
		return false;
	const bool same = exists ? expected && expected->size == value.size &&
	                                   !memcmp(expected->data, value.data, value.size)
	                         : !expected;

	free(value.data);
	return same || fail_as(error, ERROR_CONFLICT, "%s/%s has changed", store->location, name);
}

static bool replace_file(struct store *store, const char *name, const struct bytes *value,
                         struct error *error)
{
	char staging[PATH_MAX], path[PATH_MAX];

	unlink(path_of(store, STAGING_NAME, staging));
	FILE *file = fopen(staging, "wxe");
	bool ok = file && fwrite(value->data, 1, value->size, file) == value->size &&
	          !fflush(file) && !fsync(fileno(file)) &&
	          !rename(staging, path_of(store, name, path)) && directory_sync(store->location);

	if (!ok) {
		fail(error, "cannot write to %s: %m", store->location);
		unlink(staging);
	}
	if (file)
		fclose(file);
	return ok;
}

// A writer that is stopped keeps the lock, and that must not hang the others without a word.
static bool take_lock(int lock, const char *path, struct error *error)
{
	const uint64_t deadline_ns = clock_now_ns() + LOCK_WAIT_SECONDS * NS_PER_SECOND;

	while (flock(lock, LOCK_EX | LOCK_NB)) {
		if (errno != EWOULDBLOCK)
			return fail(error, "cannot lock %s: %m", path);
		if (clock_now_ns() > deadline_ns)
			return fail_as(error, ERROR_TIMED_OUT,
			               "%s has been locked for %d s; is a writer stopped? "
			               "`lslocks` names it",
			               path, LOCK_WAIT_SECONDS);
		usleep(500);
	}
	return true;
}

static bool directory_swap(struct store *store, const char *name, const struct bytes *expected,
                           const struct bytes *value, struct error *error)
{
	char path[PATH_MAX];

	if (!directory_create(store->location))
		return fail(error, "cannot create %s: %m", store->location);
	const int lock =
		open(path_of(store, LOCK_NAME, path), O_WRONLY | O_CREAT | O_CLOEXEC, 0622);

	if (lock < 0)
		return fail(error, "cannot write to %s: %m", store->location);
	const bool ok = take_lock(lock, path, error) && check_holds(store, name, expected, error) &&
	                replace_file(store, name, value, error);

	close(lock);
	return ok;
}

static bool directory_put(struct store *store, const char *name, const struct bytes *value,
                          struct error *error)
{
	char staging[PATH_MAX], path[PATH_MAX];

	snprintf(staging, sizeof(staging), "%s/.%s", store->location, name);
	unlink(staging);
	FILE *file = fopen(staging, "wxe");
	bool ok = file && fwrite(value->data, 1, value->size, file) == value->size;

	ok = file && !fclose(file) && ok && !rename(staging, path_of(store, name, path));
	if (!ok) {
		fail(error, "cannot write to %s: %m", store->location);
		unlink(staging);
	}
	return ok;
}

static void directory_remove(struct store *store, const char *name)
{
	char path[PATH_MAX];

	unlink(path_of(store, name, path));
}

static int directory_rearm_hint(struct store *store)
{
	struct directory *directory = (struct directory *)store;
	char events[4096];

	if (directory->inotify_fd < 0)
		directory->inotify_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	if (directory->inotify_fd < 0)
		return -1;
	inotify_add_watch(directory->inotify_fd, store->location, IN_MOVED_TO);
	while (read(directory->inotify_fd, events, sizeof(events)) > 0)
		continue;
	return directory->inotify_fd;
}

static void directory_close(struct store *store)
{
	struct directory *directory = (struct directory *)store;

	if (directory->inotify_fd >= 0)
		close(directory->inotify_fd);
	free(directory);
}

struct store *store_open_directory(const char *path, struct error *error)
{
	static const struct store_methods methods = {
		.get = directory_get,
		.list = directory_list,
		.swap = directory_swap,
		.put = directory_put,
		.remove = directory_remove,
		.rearm_hint = directory_rearm_hint,
		.close = directory_close,
	};
	struct directory *directory;

	// Not quoted, as a mistyped address may hold a password.
	if (strstr(path, "://")) {
		fail_as(error, ERROR_USAGE,
		        "the store is not the path of a directory; `ringside follow` keeps a copy "
		        "of etcd in one");
		return NULL;
	}
	if (!*path || strlen(path) >= sizeof(directory->path)) {
		fail_as(error, ERROR_USAGE, "store \"%s\" is not the path of a directory", path);
		return NULL;
	}
	directory = calloc(1, sizeof(*directory));
	if (!directory) {
		fail_memory(error);
		return NULL;
	}
	memcpy(directory->path, path, strlen(path) + 1);
	directory->store = (struct store){&methods, directory->path};
	directory->inotify_fd = -1;
	return &directory->store;
}

#include "control/stores/copy.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "snapshot/file.h"
#include "snapshot/manifest_text.h"

// Locked by the process that keeps the copy. It also marks the directory as one.
#define OWNER_NAME ".follower"

static void note_foreign(void *found, const char *name)
{
	struct manifest_entry entry;

	*(bool *)found |= !strcmp(name, MANIFEST_NAME) || snapshot_name_parse(name, &entry);
}

static bool check_is_no_store(struct store *store, const char *owner, struct error *error)
{
	struct manifest manifest;
	bool is_store = false;

	if (manifest_read(store, &manifest, error))
		is_store = !manifest.is_copy;
	else if (access(owner, F_OK) &&
	         !store->methods->list(store, note_foreign, &is_store, error))
		return false;
	return !is_store ||
	       fail_as(error, ERROR_REFUSED, "%s holds a store, which a copy would overwrite",
	               store->location);
}

bool copy_open(struct copy *copy, const char *path, struct error *error)
{
	char owner[PATH_MAX];

	copy->owner_fd = -1;
	copy->manifest.is_copy = true;
	copy->store = store_open_directory(path, error);
	snprintf(owner, sizeof(owner), "%s/" OWNER_NAME, path);
	if (!copy->store || !check_is_no_store(copy->store, owner, error))
		return false;
	if (!directory_create(path) ||
	    (copy->owner_fd = open(owner, O_WRONLY | O_CREAT | O_CLOEXEC, 0600)) < 0)
		return fail(error, "cannot keep a copy in %s: %m; choose a place with --copy",
		            path);
	return !flock(copy->owner_fd, LOCK_EX | LOCK_NB) ||
	       fail(error, "another process keeps its copy in %s; choose a place with --copy",
	            path);
}

void copy_close(struct copy *copy)
{
	for (uint32_t slot = 0; slot < copy->manifest.count; slot++)
		free(copy->files[slot].data);
	if (copy->store && copy->owner_fd >= 0)
		close(copy->owner_fd);
	store_close(copy->store);
}

void copy_take(struct copy *copy, uint32_t slot, const struct manifest_entry *entry,
               struct bytes *file, uint64_t valid_until_ns)
{
	free(copy->files[slot].data);
	copy->files[slot] = *file;
	*file = (struct bytes){0};
	copy->manifest.entries[slot] = *entry;
	copy->manifest.count += slot == copy->manifest.count;
	copy->valid_until_ns[slot] = valid_until_ns;
	copy->is_saved[slot] = false;
	copy->is_behind = true;
}

// Durably, and over whatever is there: a damaged file is mended too.
static bool replace(struct store *store, const char *name, const struct bytes *value,
                    struct error *error)
{
	struct bytes old;
	const bool exists = store->methods->get(store, name, MAX_SNAPSHOT_BYTES, &old, error);
	const bool ok =
		(exists && old.size == value->size && !memcmp(old.data, value->data, old.size)) ||
		store->methods->swap(store, name, exists ? &old : NULL, value, error);

	free(old.data);
	return ok;
}

static bool save_deadlines(const struct copy *copy, struct error *error)
{
	struct bytes text = {0};
	const bool ok = confirmations_encode(&copy->manifest, copy->valid_until_ns, &text, error) &&
	                copy->store->methods->put(copy->store, CONFIRMATIONS_NAME, &text, error);

	free(text.data);
	return ok;
}

static bool save_manifest(struct store *store, const struct manifest *manifest, struct error *error)
{
	struct bytes text = {0};
	const bool ok = manifest_encode(manifest, &text, error) &&
	                replace(store, MANIFEST_NAME, &text, error);

	free(text.data);
	return ok;
}

struct pruning {
	struct copy *copy;
	struct manifest outgoing; // which a reader may be about to load from
};

static void remove_if_unlisted(void *context, const char *name)
{
	const struct pruning *pruning = context;
	struct store *store = pruning->copy->store;
	struct manifest_entry entry;

	if (snapshot_name_parse(name, &entry) &&
	    !manifest_lists(&pruning->outgoing, entry.checksum) &&
	    !manifest_lists(&pruning->copy->manifest, entry.checksum))
		store->methods->remove(store, name);
}

static bool save_epochs(struct copy *copy, struct error *error)
{
	struct store *store = copy->store;
	struct pruning pruning = {.copy = copy};
	char name[SNAPSHOT_NAME_SIZE];

	// Snapshots with no manifest would look like damage to a reader.
	if (!manifest_read(store, &pruning.outgoing, error) && error->kind == ERROR_NOT_FOUND &&
	    !save_manifest(store, &(struct manifest){.is_copy = true}, error))
		return false;
	if (!store->methods->list(store, remove_if_unlisted, &pruning, error))
		return false;
	for (uint32_t slot = 0; slot < copy->manifest.count; slot++) {
		snapshot_name_format(name, &copy->manifest.entries[slot]);
		if (!copy->is_saved[slot] && !replace(store, name, &copy->files[slot], error))
			return false;
		copy->is_saved[slot] = true;
	}
	// Deadlines first, so that a reader's answers stay valid across the change.
	copy->is_behind =
		!save_deadlines(copy, error) || !save_manifest(store, &copy->manifest, error);
	return !copy->is_behind;
}

bool copy_save(struct copy *copy, struct error *error)
{
	if (!copy->store ||
	    (copy->is_behind ? save_epochs(copy, error) : save_deadlines(copy, error)))
		return true;
	// The directory may even be gone, so the next try checks everything.
	memset(copy->is_saved, 0, sizeof(copy->is_saved));
	copy->is_behind = true;
	return fail_within(error, "the local copy is not being kept");
}

bool copy_withdraw(struct copy *copy, struct error *error)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/" MANIFEST_NAME, copy->store->location);
	if (unlink(path))
		return errno == ENOENT ||
		       fail(error, "cannot withdraw the local copy: %s: %m", path);
	return directory_sync(copy->store->location) ||
	       fail(error, "cannot withdraw the local copy: %s: %m", path);
}

#include "dataplane/forward/flows.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/mman.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAGIC "RINGFLW1"

enum { FILE_UNIT = 2 << 20 }; // so that the file may be on hugetlbfs

struct flow_file {
	char magic[8];
	char boot_id[40]; // times count from the boot
	uint64_t line_count, secret;
	alignas(CACHE_LINE) struct flow_slot slots[];
};

bool flow_slot_replace(struct flow_slot *slot, union flow seen, uint64_t key, union flow flow)
{
	if (!atomic_compare_exchange_strong_explicit(&slot->flow, &seen.word, flow.word,
	                                             memory_order_relaxed, memory_order_relaxed))
		return false;
	atomic_store_explicit(&slot->mixed_key, key ^ flow_mixing(flow), memory_order_relaxed);
	return true;
}

bool flows_add(const struct flows *flows, uint64_t key, union flow flow, uint32_t now_s)
{
	struct flow_slot *window = flows_window(flows, key), *chosen = NULL;
	union flow seen, evicted = {.expires_s = UINT32_MAX};

	// The first that is free, or else the one not established that would expire soonest.
	for (struct flow_slot *slot = window;
	     slot < window + FLOW_WINDOW && evicted.expires_s > now_s; slot++) {
		flow_slot_read(slot, &seen);
		if (seen.expires_s <= now_s ||
		    (seen.state != FLOW_ESTABLISHED && seen.expires_s < evicted.expires_s)) {
			chosen = slot;
			evicted = seen;
		}
	}
	return chosen && flow_slot_replace(chosen, evicted, key, flow);
}

static size_t file_size(uint64_t line_count)
{
	return round_up(sizeof(struct flow_file) + (line_count + FLOW_WINDOW / 4) * CACHE_LINE,
	                FILE_UNIT);
}

static void read_boot_id(char id[40])
{
	FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");

	memset(id, 0, 40);
	if (file && !fgets(id, 40, file))
		id[0] = 0;
	if (file)
		fclose(file);
}

// Hugepages need the mapping aligned as the file is.
static struct flow_file *map(struct flows *flows, size_t size)
{
	flows->mapping_size = size + FILE_UNIT;
	flows->mapping =
		mmap(NULL, flows->mapping_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (flows->mapping == MAP_FAILED)
		return flows->mapping = NULL;
	struct flow_file *file =
		mmap((char *)flows->mapping + -(uintptr_t)flows->mapping % FILE_UNIT, size,
	             PROT_READ | PROT_WRITE,
	             MAP_FIXED | MAP_POPULATE |
	                     (flows->fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED),
	             flows->fd, 0);

	if (file == MAP_FAILED)
		return NULL;
	madvise(file, size, MADV_COLLAPSE); // Linux 6.1 and later; it only makes it faster
	return file;
}

static void use(struct flows *flows, struct flow_file *file)
{
	flows->slots = file->slots;
	flows->line_count = file->line_count;
	flows->secret = file->secret;
}

// The usual place is a directory that anyone can write to, so the file must be our own.
static bool open_private(struct flows *flows, const char *path, struct error *error)
{
	struct stat status;

	flows->fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	if (flows->fd < 0 || fstat(flows->fd, &status))
		return fail(error, "%m");
	if (!S_ISREG(status.st_mode) || status.st_uid != geteuid() || status.st_mode & 077 ||
	    status.st_nlink != 1)
		return fail(error, "it is not a file private to this user");
	return !flock(flows->fd, LOCK_EX | LOCK_NB) || fail(error, "another daemon is using it");
}

// Leaves `slots` NULL if the file is new, or from before this boot.
static bool take_over(struct flows *flows, const char *path, struct error *error)
{
	struct flow_file header = {0};
	char boot_id[sizeof(header.boot_id)];

	if (!open_private(flows, path, error))
		return false;
	const off_t size = lseek(flows->fd, 0, SEEK_END);

	if (size && (pread(flows->fd, &header, sizeof(header), 0) != sizeof(header) ||
	             memcmp(header.magic, MAGIC, sizeof(header.magic)) != 0 ||
	             header.line_count >> 32 || (size_t)size != file_size(header.line_count)))
		return fail(error, "it is not a flow table");
	read_boot_id(boot_id);
	if (!size || memcmp(boot_id, header.boot_id, sizeof(boot_id)) != 0)
		return true;
	struct flow_file *file = map(flows, size);

	if (file)
		use(flows, file);
	return file || fail(error, "%m");
}

// Fills a new table from the old, whose secret it must then keep.
static bool create(struct flows *flows, uint64_t line_count, const struct flows *old,
                   struct error *error)
{
	const uint32_t now_s = clock_now_ns() / NS_PER_SECOND;
	// Allocated now, as a page that could not be had later would kill a worker.
	const bool has_room =
		flows->fd < 0 || (!ftruncate(flows->fd, 0) &&
	                          !(errno = posix_fallocate(flows->fd, 0, file_size(line_count))));
	struct flow_file *file = has_room ? map(flows, file_size(line_count)) : NULL;

	if (!file || getentropy(&file->secret, sizeof(file->secret)))
		return fail(error, "%m");
	memcpy(file->magic, MAGIC, sizeof(file->magic));
	read_boot_id(file->boot_id);
	file->line_count = line_count;
	file->secret = old->slots ? old->secret : file->secret;
	use(flows, file);
	for (size_t i = 0; old->slots && i < flows_slot_count(old); i++) {
		union flow flow;
		const uint64_t key = flow_slot_read(&old->slots[i], &flow);

		if (flow.expires_s > now_s)
			flows_add(flows, key, flow, now_s);
	}
	return true;
}

bool flows_open(struct flows *flows, const char *path, uint64_t capacity, struct error *error)
{
	const uint64_t line_count = round_up(capacity * SLOTS_PER_FLOW, 4) / 4;
	struct flows old = {.fd = -1};
	char staging[PATH_MAX];

	*flows = old;
	bool ok = !path || take_over(&old, path, error);

	if (ok && old.slots && old.line_count == line_count) {
		*flows = old;
		return true;
	}
	snprintf(staging, sizeof(staging), "%s.new", path ? path : "");
	ok = ok && (!path || open_private(flows, staging, error)) &&
	     create(flows, line_count, &old, error) &&
	     (!path || !rename(staging, path) || fail(error, "%m"));
	flows_close(&old);
	if (ok)
		return true;
	if (flows->fd >= 0 && !flock(flows->fd, LOCK_EX | LOCK_NB))
		unlink(staging);
	flows_close(flows);
	return fail_within(error, "flow table %s", path ? path : "in memory");
}

void flows_close(struct flows *flows)
{
	if (flows->mapping)
		munmap(flows->mapping, flows->mapping_size);
	if (flows->fd >= 0)
		close(flows->fd);
	*flows = (struct flows){.fd = -1};
}

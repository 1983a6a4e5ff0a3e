#include "engine/pages.h"

#include <stdlib.h>
#include <sys/mman.h>

enum {
	HUGEPAGE_SIZE = 2 << 20,
	// Below this a table stays within the TLB's reach, and a hugepage would mostly be wasted.
	SMALLEST_ON_HUGEPAGES = 256 << 10,
};

void *pages_allocate(size_t size)
{
	if (size < SMALLEST_ON_HUGEPAGES)
		return aligned_alloc(CACHE_LINE, round_up(size, CACHE_LINE));
	size = round_up(size, HUGEPAGE_SIZE);
	uint8_t *pages = mmap(NULL, size + HUGEPAGE_SIZE, PROT_READ | PROT_WRITE,
	                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (pages == MAP_FAILED)
		return NULL;
	const size_t before = -(uintptr_t)pages % HUGEPAGE_SIZE;

	if (before)
		munmap(pages, before);
	munmap(pages + before + size, HUGEPAGE_SIZE - before);
	madvise(pages + before, size, MADV_HUGEPAGE);
	return pages + before;
}

void pages_release(void *memory, size_t size)
{
	if (size < SMALLEST_ON_HUGEPAGES)
		free(memory);
	else if (memory)
		munmap(memory, round_up(size, HUGEPAGE_SIZE));
}

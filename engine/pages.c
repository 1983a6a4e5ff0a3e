#include "engine/pages.h"

#include <sys/mman.h>

static uint8_t *map(size_t size, int flags)
{
	void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags,
	                   -1, 0);

	return pages == MAP_FAILED ? NULL : pages;
}

void *pages_map_reserved(size_t size)
{
	return map(round_up(size, HUGEPAGE_SIZE), MAP_HUGETLB | __builtin_ctz(HUGEPAGE_SIZE)
	                                                                << MAP_HUGE_SHIFT);
}

void *pages_map_transparent(size_t size)
{
	size = round_up(size, HUGEPAGE_SIZE);
	uint8_t *pages = map(size + HUGEPAGE_SIZE, 0);

	if (!pages)
		return NULL;
	const size_t before = -(uintptr_t)pages % HUGEPAGE_SIZE;

	if (before)
		munmap(pages, before);
	munmap(pages + before + size, HUGEPAGE_SIZE - before);
	madvise(pages + before, size, MADV_HUGEPAGE);
	return pages + before;
}

void pages_unmap(void *pages, size_t size)
{
	if (pages)
		munmap(pages, round_up(size, HUGEPAGE_SIZE));
}

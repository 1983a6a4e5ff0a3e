// Memory for tables, for callers that have none of their own. A search touches two unrelated cache
// lines, so on small pages it would spend most of its time in the TLB.
#pragma once

#include "engine/base.h"

enum {
	HUGEPAGE_SIZE = 2 << 20
};

// Zeroed pages from the kernel's reserved hugepages. NULL if too few are free.
void *pages_map_reserved(size_t size);

// Zeroed ordinary pages, aligned and marked so that the kernel can make them transparent hugepages.
void *pages_map_transparent(size_t size);

void pages_unmap(void *pages, size_t size);

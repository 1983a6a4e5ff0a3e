// Memory for tables, for callers that have none of their own. A search touches two unrelated cache
// lines, so on small pages it would spend most of its time in the TLB.
#pragma once

#include "engine/base.h"

// Cache-aligned, and on transparent hugepages if it is large enough to gain. NULL without memory.
void *pages_allocate(size_t size);

void pages_release(void *memory, size_t size);

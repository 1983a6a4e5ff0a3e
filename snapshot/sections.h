// The sections of a snapshot file, in the order they are written and read.
#pragma once

#include "snapshot/codec.h"
#include "snapshot/snapshot.h"

struct section {
	char tag[5];
	bool in_digest;
	// NULL if every snapshot has the section.
	bool (*is_needed)(const struct snapshot *snapshot);
	void (*write)(struct writer *writer, const struct snapshot *snapshot);
	// The caller reports an overrun.
	bool (*read)(struct reader *reader, struct snapshot *snapshot, struct error *error);
};

enum {
	MAX_SECTIONS = 16
};

extern const struct section sections[];
extern const size_t section_count;

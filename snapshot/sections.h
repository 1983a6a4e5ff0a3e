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
	MAX_SECTIONS = 16 // in each list
};

// A file has the first list, then the second. A section that is in the digest is part of a
// placement, and so is found in a transition's target too.
extern const struct section sections[], state_sections[];
extern const size_t section_count, state_section_count;

// The sections that are in the digest, with their headers.
void placement_write(struct writer *writer, const struct snapshot *snapshot);
// Takes all that is left of the reader. Free the snapshot on failure too.
bool placement_read(struct reader *reader, struct snapshot *snapshot, struct error *error);

// The body of TABL, and of the tables that are served. Rows may name only the cluster's nodes.
void ranges_write(struct writer *writer, const struct ranges *ranges);
bool ranges_read(struct reader *reader, struct ranges *ranges, const struct cluster *cluster,
                 struct error *error);

// The frame of a snapshot file: a header, tagged sections and a checksum.
#include <inttypes.h>
#include <stdlib.h>

#include "snapshot/sections.h"

#define MAGIC "RINGSNAP"

enum {
	FORMAT_VERSION = 1,
	HEADER_SIZE = 20,
	CHECKSUM_SIZE = 8,
	SECTION_REQUIRED = 1, // a reader that does not know the section must refuse the file
};

enum scope { WHOLE, PLACEMENT };

// NULL past the last.
static const struct section *section_at(size_t index)
{
	if (index < section_count)
		return &sections[index];
	return index - section_count < state_section_count ? &state_sections[index - section_count]
	                                                   : NULL;
}

static bool is_in_scope(const struct section *section, enum scope scope)
{
	return scope == WHOLE || section->in_digest;
}

static void write_sections(struct writer *writer, const struct snapshot *snapshot, enum scope scope)
{
	const struct section *s;

	for (size_t i = 0; (s = section_at(i)); i++) {
		struct writer measure = {0};

		if (!is_in_scope(s, scope) || (s->is_needed && !s->is_needed(snapshot)))
			continue;
		s->write(&measure, snapshot);
		put_bytes(writer, s->tag, 4);
		put_number(writer, SECTION_REQUIRED, 4);
		put_number(writer, measure.size, 8);
		s->write(writer, snapshot);
	}
}

void placement_write(struct writer *writer, const struct snapshot *snapshot)
{
	write_sections(writer, snapshot, PLACEMENT);
}

bool snapshot_encode(struct snapshot *snapshot, struct bytes *file, struct error *error)
{
	struct writer writer = {0};

	write_sections(&writer, snapshot, WHOLE);
	file->size = HEADER_SIZE + writer.size + CHECKSUM_SIZE;
	file->data = malloc(file->size);
	if (!file->data)
		return fail_memory(error);
	writer = (struct writer){.to = file->data};
	put_bytes(&writer, MAGIC, 8);
	put_number(&writer, FORMAT_VERSION, 4);
	put_number(&writer, file->size, 8);
	write_sections(&writer, snapshot, WHOLE);
	snapshot->record.checksum = XXH3_64bits(file->data, writer.size);
	put_number(&writer, snapshot->record.checksum, CHECKSUM_SIZE);
	return true;
}

uint64_t snapshot_digest(const struct snapshot *snapshot)
{
	XXH3_state_t state = {0};
	struct writer writer = {.digest = &state};

	XXH3_64bits_reset(&state);
	placement_write(&writer, snapshot);
	return XXH3_64bits_digest(&state);
}

static bool check_frame(const uint8_t *file, size_t size, struct error *error)
{
	if (size < HEADER_SIZE + CHECKSUM_SIZE)
		return fail(error, "truncated to %zu bytes", size);
	if (memcmp(file, MAGIC, 8) != 0)
		return fail(error, "not a snapshot");
	if (load_u32(file + 8) != FORMAT_VERSION)
		return fail(error, "unknown format version %u; upgrade Ringside",
		            load_u32(file + 8));
	if (load_u64(file + 12) != size)
		return fail(error, "%s: %zu bytes of %" PRIu64,
		            load_u64(file + 12) > size ? "truncated" : "too long", size,
		            load_u64(file + 12));
	if (XXH3_64bits(file, size - CHECKSUM_SIZE) != load_u64(file + size - CHECKSUM_SIZE))
		return fail(error, "checksum mismatch");
	return true;
}

// Sets bodies[i] to the body of section_at(i), if the file has it.
static bool find_sections(struct reader *file, struct reader *bodies, struct error *error)
{
	while (file->left) {
		const char *tag = (const char *)take_bytes(file, 4);
		const uint32_t flags = take_number(file, 4);
		const size_t size = take_number(file, 8);
		const uint8_t *body = take_bytes(file, size);
		size_t i = 0;

		if (!tag || !body)
			return fail(error, "a section runs past the end");
		while (section_at(i) && memcmp(tag, section_at(i)->tag, 4) != 0)
			i++;
		if (!section_at(i) && flags & SECTION_REQUIRED)
			return fail(error, "unknown required section \"%.4s\"; upgrade Ringside",
			            tag);
		if (!section_at(i))
			continue;
		if (bodies[i].at)
			return fail(error, "section %s is given twice", section_at(i)->tag);
		bodies[i] = (struct reader){.at = body, .left = size};
	}
	return true;
}

static bool read_sections(struct reader *reader, struct snapshot *snapshot, enum scope scope,
                          struct error *error)
{
	struct reader bodies[2 * MAX_SECTIONS] = {0};
	const struct section *section;
	uint32_t line;

	cluster_init(&snapshot->cluster);
	if (!find_sections(reader, bodies, error))
		return false;
	for (size_t i = 0; (section = section_at(i)); i++) {
		if (!is_in_scope(section, scope))
			continue;
		if (!bodies[i].at && (!section->is_needed || section->is_needed(snapshot)))
			return fail(error, "section %s is missing", section->tag);
		if (!bodies[i].at)
			continue;
		const bool ok = section->read(&bodies[i], snapshot, error);

		if (bodies[i].overrun || (ok && bodies[i].left))
			return fail(error, "section %s has the wrong size", section->tag);
		if (!ok)
			return fail_within(error, "section %s", section->tag);
	}
	return cluster_finish(&snapshot->cluster, &line, error);
}

bool placement_read(struct reader *reader, struct snapshot *snapshot, struct error *error)
{
	return read_sections(reader, snapshot, PLACEMENT, error);
}

bool snapshot_decode(struct snapshot *snapshot, const uint8_t *file, size_t size,
                     struct error *error)
{
	*snapshot = (struct snapshot){0};
	if (!check_frame(file, size, error))
		return false;
	struct reader reader = {.at = file + HEADER_SIZE,
	                        .left = size - HEADER_SIZE - CHECKSUM_SIZE};

	snapshot->record.checksum = load_u64(file + size - CHECKSUM_SIZE);
	if (read_sections(&reader, snapshot, WHOLE, error))
		return true;
	snapshot_free(snapshot);
	return false;
}

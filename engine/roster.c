#include "engine/roster.h"

size_t roster_write_record(uint8_t *to, uint16_t node_number, const char *id, const char *zone,
                           const char *address)
{
	const char *const fields[] = {id, zone, address};
	size_t size = 2;

	if (to)
		store_u16(to, node_number);
	for (size_t i = 0; i < COUNT_OF(fields); i++) {
		const size_t field_size = strlen(fields[i]) + 1;

		if (to)
			memcpy(to + size, fields[i], field_size);
		size += field_size;
	}
	return size;
}

bool roster_read_record(const uint8_t *bytes, size_t size, struct roster_entry *entry)
{
	const char **const fields[] = {&entry->id, &entry->zone, &entry->address};
	size_t at = 2;

	size = min_u64(size, MAX_RECORD_SIZE);
	for (size_t i = 0; i < COUNT_OF(fields); i++) {
		const uint8_t *end = at < size ? memchr(bytes + at, 0, size - at) : NULL;

		if (!end)
			return false;
		*fields[i] = (const char *)bytes + at;
		at = end + 1 - bytes;
	}
	entry->record_size = (uint32_t)at;
	return true;
}

bool roster_index(struct roster *roster, struct roster_entry *entries, uint32_t entry_count,
                  const uint8_t *records, size_t size)
{
	uint32_t lowest_unused = 0;

	*roster = (struct roster){.entries = entries, .entry_count = entry_count};
	memset(entries, 0, entry_count * sizeof(*entries));
	for (size_t at = 0; at < size;) {
		struct roster_entry entry;

		if (!roster_read_record(records + at, size - at, &entry))
			return false;
		const uint16_t number = load_u16(records + at);

		if (number < lowest_unused || number >= entry_count)
			return false;
		entries[number] = entry;
		lowest_unused = number + 1;
		roster->node_count++;
		roster->longest_record = max_u64(roster->longest_record, entry.record_size);
		at += entry.record_size;
	}
	return true;
}

// Lookups inside the caller's process.
#include "client/ring.h"

static __attribute__((noinline)) const struct view *reader_catch_up(struct ringside_reader *reader)
{
	struct view *view;

	// Once the slot is set and the view is still current, it cannot be freed: see
	// ring_install().
	do {
		view = atomic_load(&reader->ring->view);
		atomic_store(&reader->held, view);
	} while (view != atomic_load(&reader->ring->view));
	reader->answer = (struct ringside_answer){
		.lineage = view->lineage,
		.epoch = view->epoch,
		.row_size = view->row_size,
		.width = view->width,
		.nodes = &view->roster,
		.nodes_digest = view->roster_digest,
		.hasher = hasher_publish(&view->hasher),
	};
	return view;
}

ALWAYS_INLINE const struct view *start_answer(struct ringside_reader *reader, size_t count)
{
	const struct view *view = atomic_load_explicit(&reader->held, memory_order_relaxed);

	if (UNLIKELY(view != atomic_load_explicit(&reader->ring->view, memory_order_relaxed)))
		view = reader_catch_up(reader);
	reader->answer.count = min_u64(count, RINGSIDE_MAX_BATCH);
	reader->answer.valid_until_ns =
		atomic_load_explicit(&view->valid_until_ns, memory_order_relaxed);
	return view;
}

static const struct ringside_answer *find_rows(struct ringside_reader *reader,
                                               const struct view *view, const uint64_t *hashes)
{
	reader->answer.rows = reader->rows;
	table_find_batch(&view->table, hashes, reader->answer.count, reader->rows);
	return &reader->answer;
}

static __attribute__((noinline)) const struct ringside_answer *
find_in_both(struct ringside_reader *reader, const struct view *view,
             const struct ringside_key *keys, size_t count)
{
	hasher_hash_batch(&view->hasher, keys_of(keys), count, reader->hashes);
	view_find_in_both(view, keys_of(keys), reader->hashes, count, reader->rows);
	reader->answer.rows = reader->rows;
	return &reader->answer;
}

__attribute__((flatten)) const struct ringside_answer *
ringside_lookup(struct ringside_reader *reader, const void *key, size_t size)
{
	const struct view *view = start_answer(reader, 1);

	if (UNLIKELY(view->has_second))
		return find_in_both(reader, view, &(struct ringside_key){key, size}, 1);
	reader->answer.rows = table_find(&view->table, hasher_hash(&view->hasher, key, size));
	return &reader->answer;
}

const struct ringside_answer *ringside_lookup_keys(struct ringside_reader *reader,
                                                   const struct ringside_key *keys, size_t count)
{
	if (count == 1)
		return ringside_lookup(reader, keys->bytes, keys->size);
	const struct view *view = start_answer(reader, count);

	if (UNLIKELY(view->has_second))
		return find_in_both(reader, view, keys, reader->answer.count);
	hasher_hash_batch(&view->hasher, keys_of(keys), reader->answer.count, reader->hashes);
	return find_rows(reader, view, reader->hashes);
}

const struct ringside_answer *ringside_lookup_hashes(struct ringside_reader *reader,
                                                     const struct ringside_hasher *made_with,
                                                     const uint64_t *hashes, size_t count)
{
	const struct view *view = start_answer(reader, count);
	const struct hasher hasher = hasher_of(made_with);

	if (UNLIKELY(view->has_second || !hasher_equal(&hasher, &view->hasher)))
		return NULL;
	return find_rows(reader, view, hashes);
}

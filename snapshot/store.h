// A store is named values with get, list, compare-and-swap and a change hint. manifest.h says what
// Ringside keeps in one.
#pragma once

#include "snapshot/snapshot.h"

struct store;

typedef void store_visit_fn(void *context, const char *name);

// A store that cannot be reached is ERROR_TIMED_OUT.
struct store_methods {
	// A consistent read. A zero byte follows the value. A missing name is ERROR_NOT_FOUND.
	bool (*get)(struct store *store, const char *name, size_t limit, struct bytes *value,
	            struct error *error);
	// May also name values whose writing has not finished, so that they can be removed.
	bool (*list)(struct store *store, store_visit_fn *visit, void *context,
	             struct error *error);
	// Replaces the value, whole and durably, if it is `expected`, where NULL stands for none.
	// ERROR_CONFLICT if it is not; after other errors it may hold either value.
	bool (*swap)(struct store *store, const char *name, const struct bytes *expected,
	             const struct bytes *value, struct error *error);
	// For a value with one writer, who will write it again: replaces it whole, but a crash may
	// damage it. It holds up no other writer, and never creates the store.
	bool (*put)(struct store *store, const char *name, const struct bytes *value,
	            struct error *error);
	// At worst the value stays.
	void (*remove)(struct store *store, const char *name);
	// A descriptor that turns readable when the manifest may have changed, or -1. Each call
	// clears it. Hints can be lost, so poll as well.
	int (*rearm_hint)(struct store *store);
	// Makes calls fail at once, from now on. Alone among these it is for any thread. May be
	// NULL.
	void (*interrupt)(struct store *store);
	void (*close)(struct store *store);
};

struct store {
	const struct store_methods *methods;
	const char *location; // for messages
};

// Touches nothing yet: the first swap creates the directory.
struct store *store_open_directory(const char *path, struct error *error);

static inline void store_interrupt(struct store *store)
{
	if (store && store->methods->interrupt)
		store->methods->interrupt(store);
}

static inline void store_close(struct store *store)
{
	if (store)
		store->methods->close(store);
}

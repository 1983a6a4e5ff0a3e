// Where the public types meet the internal ones.
#pragma once

#include "client/ringside.h"
#include "engine/error.h"
#include "engine/hash.h"

// The two kinds of key have one layout, so that a batch need not be copied.
static inline const struct key *keys_of(const struct ringside_key *keys)
{
	_Static_assert(sizeof(struct key) == sizeof(*keys), "one layout");
	return (const struct key *)keys;
}

static inline struct hasher hasher_of(const struct ringside_hasher *hasher)
{
	return (struct hasher){hasher->seed, hasher->function, {hasher->tag[0], hasher->tag[1]}};
}

static inline struct ringside_hasher hasher_publish(const struct hasher *hasher)
{
	return (struct ringside_hasher){
		hasher->seed, hasher->function, {hasher->tag[0], hasher->tag[1]}};
}

// Passes an error to the caller, if wanted, and returns its status.
enum ringside_status error_publish(const struct error *error, struct ringside_error *out);

// Copies a caller's struct that starts with its size. Fields that it lacks are zero, and those that
// this version lacks must be.
bool options_copy(void *copy, size_t size, const void *options, struct error *error);

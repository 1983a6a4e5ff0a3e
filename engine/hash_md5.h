// The first word of an MD5 digest, which is what ketama takes for a key's hash.
#pragma once

#include "engine/hash.h"

enum { MD5_LANES = 16 };

uint32_t md5_first_word(const void *bytes, size_t size);

// The same for up to MD5_LANES keys, in little more than the time of one.
void md5_first_words(const struct key *keys, size_t count, uint32_t words[MD5_LANES]);

// The whole digest, as four little-endian words.
void md5_words(const void *bytes, size_t size, uint32_t words[4]);

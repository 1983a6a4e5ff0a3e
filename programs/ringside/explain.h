// `lookup --explain`: from a key to its owners, step by step.
#pragma once

#include "programs/ringside/command.h"

bool explain_keys(const struct arguments *arguments, const struct snapshot *snapshot,
                  const struct key *keys, size_t count, struct error *error);

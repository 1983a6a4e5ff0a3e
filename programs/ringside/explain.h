// `lookup --explain`: from a key to its owners, step by step.
#pragma once

#include "client/ringside.h"
#include "programs/ringside/command.h"

// The snapshot is that of the answer's epoch.
bool explain_answer(const struct arguments *arguments, const struct snapshot *snapshot,
                    const struct ringside_answer *answer, const struct key *keys,
                    struct error *error);

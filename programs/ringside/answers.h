// Prints answers, a line a key, as fast as they can be written.
#pragma once

#include "client/ringside.h"
#include "engine/error.h"

struct answer_printer;

struct answer_printer *answer_printer_open(bool as_json, bool hex_keys);
void answer_printer_close(struct answer_printer *printer);

// Writes the lines out before it returns, so that a pipe's reader is not kept waiting.
bool answer_printer_print(struct answer_printer *printer, const struct ringside_answer *answer,
                          const struct ringside_key *keys, struct error *error);

// Numbers and words as people write them, in files and on command lines. Each parser takes the
// whole text or fails, with a message that starts with the quoted text.
#pragma once

#include "engine/error.h"

// Decimal, or hexadecimal after 0x.
bool text_to_integer(const char *text, uint64_t min, uint64_t max, uint64_t *value,
                     struct error *error);

bool text_to_u32(const char *text, uint32_t min, uint32_t max, uint32_t *field,
                 struct error *error);
bool text_to_u16(const char *text, uint16_t min, uint16_t max, uint16_t *field,
                 struct error *error);

// A finite decimal number.
bool text_to_real(const char *text, double *value, struct error *error);

// A number with a unit: ms, s, m, h or d.
bool text_to_duration(const char *text, uint32_t *ms, struct error *error);

// The index of the text among the choices, which end with NULL. Case is ignored.
bool text_to_choice(const char *text, const char *const *choices, unsigned *index,
                    struct error *error);

// Decodes in place, and gives the number of bytes.
bool text_from_hex(char *text, size_t length, size_t *size, struct error *error);

// These write what their parser reads back exactly, and return `text`.
enum { NUMBER_TEXT_SIZE = 32 };
const char *text_of_real(char text[NUMBER_TEXT_SIZE], double value);
const char *text_of_duration(char text[NUMBER_TEXT_SIZE], uint32_t ms);

#pragma once

#include <jansson.h>

// Prints what reports_read() gave: a table, and how many are current.
void followers_print(const json_t *reports);

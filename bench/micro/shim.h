// Google Benchmark, for C.
#pragma once

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

// `prepare` runs untimed before each measurement, and gives what `pass` is then called with, again
// and again. A pass returns how many items it did.
void shim_register(const char *name, void *(*prepare)(size_t argument), size_t argument,
                   size_t (*pass)(void *prepared));

int shim_main(int argc, char **argv);

// Keeps the compiler from dropping work whose results nobody reads.
static inline void shim_keep(const void *results)
{
	__asm__ volatile("" : : "r"(results) : "memory");
}

#ifdef __cplusplus
}
#endif

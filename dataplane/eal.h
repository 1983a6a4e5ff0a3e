// Starts DPDK with arguments fitted to this machine. Any of the user's own take their place.
#pragma once

#include <sched.h>

#include "engine/error.h"

struct eal_request {
	char *const *arguments; // the user's
	int argument_count;
	const char *const *pci_devices; // to allow; no other is touched
	int pci_device_count;
	cpu_set_t cpus; // for the calling thread, and for DPDK's helper threads
	unsigned memory_mb;
};

// How many devices the user's arguments name.
unsigned eal_count_devices(char *const *arguments, int count);

// Uses hugepages if enough are free; rte_eal_has_hugepages() tells afterwards.
bool eal_start(const struct eal_request *request, struct error *error);

#include "dataplane/eal.h"

#include <glob.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_ARGUMENTS = 256 };

// Counts the arguments that start with one of the names, which are separated by spaces.
static unsigned count_options(char *const *arguments, int count, const char *names)
{
	unsigned found = 0;

	for (size_t size; (size = strcspn(names, " ")); names += size + (names[size] == ' '))
		for (int i = 0; i < count; i++)
			found += !strncmp(arguments[i], names, size);
	return found;
}

static bool has_option(const struct eal_request *request, const char *names)
{
	return count_options(request->arguments, request->argument_count, names);
}

unsigned eal_count_devices(char *const *arguments, int count)
{
	return count_options(arguments, count, "--vdev -a --allow");
}

static uint64_t free_hugepage_mb(void)
{
	uint64_t kb = 0;
	glob_t found;

	if (glob("/sys/kernel/mm/hugepages/hugepages-*kB/free_hugepages", 0, NULL, &found))
		return 0;
	for (size_t i = 0; i < found.gl_pathc; i++) {
		FILE *file = fopen(found.gl_pathv[i], "re");
		char count[32];

		if (file && fgets(count, sizeof(count), file))
			kb += strtoull(count, NULL, 10) *
			      strtoull(strchr(found.gl_pathv[i], '-') + 1, NULL, 10);
		if (file)
			fclose(file);
	}
	globfree(&found);
	return kb / 1024;
}

struct command_line {
	char *words[2 * MAX_ARGUMENTS + 16];
	int count;
	char lcores[16 + 5 * CPU_SETSIZE], memory[16];
};

static void add(struct command_line *line, const char *word)
{
	line->words[line->count++] = (char *)word;
}

static void add_lcores(struct command_line *line, const cpu_set_t *cpus)
{
	char *at = stpcpy(line->lcores, "--lcores=0@(");

	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, cpus))
			at += sprintf(at, "%d,", cpu);
	at[-1] = ')';
	add(line, line->lcores);
}

static void add_memory(struct command_line *line, const struct eal_request *request)
{
	const bool sized = has_option(request, "-m --socket-mem --numa-mem");
	const bool placed =
		has_option(request, "--in-memory --huge-dir --legacy-mem --file-prefix");
	const bool no_huge = has_option(request, "--no-huge");

	if (no_huge || (!placed && !has_option(request, "--socket-mem --numa-mem") &&
	                free_hugepage_mb() < request->memory_mb)) {
		add(line, "--no-huge");
		add(line, "--no-shconf");
	} else if (!placed) {
		// No files to leave behind, and few enough segments for vhost-user to share.
		add(line, "--in-memory");
		add(line, "--single-file-segments");
	}
	// Reserved up front, as a heap that grows or shrinks disturbs the workers.
	snprintf(line->memory, sizeof(line->memory), "-m%u", request->memory_mb);
	if (!sized)
		add(line, line->memory);
}

bool eal_start(const struct eal_request *request, struct error *error)
{
	static struct command_line line; // DPDK keeps pointers into it

	if (request->argument_count + request->pci_device_count > MAX_ARGUMENTS)
		return fail_as(error, ERROR_USAGE, "more EAL arguments than the limit of %d",
		               MAX_ARGUMENTS);
	add(&line, "ringside");
	add(&line, "--log-level=*:error");
	if (!has_option(request, "--telemetry"))
		add(&line, "--no-telemetry");
	if (!has_option(request, "-l -c --lcores")) {
		// DPDK puts its helpers on whichever of our CPUs no lcore has, and workers are not
		// lcores.
		sched_setaffinity(0, sizeof(request->cpus), &request->cpus);
		add_lcores(&line, &request->cpus);
	}
	add_memory(&line, request);
	for (int i = 0; i < request->pci_device_count; i++) {
		add(&line, "-a");
		add(&line, request->pci_devices[i]);
	}
	if (!request->pci_device_count && !has_option(request, "-a --allow -b --block"))
		add(&line, "--no-pci");
	for (int i = 0; i < request->argument_count; i++)
		add(&line, request->arguments[i]);
	signal(SIGPIPE, SIG_IGN); // vhost-user writes to a peer that may have gone
	if (rte_eal_init(line.count, line.words) >= 0)
		return true;
	return fail(error, "DPDK cannot start: %s; %s", rte_strerror(rte_errno),
	            request->argument_count
	                    ? "check the EAL arguments after --"
	                    : "DPDK's lines above say why; if it is hugepages, add: -- --no-huge");
}

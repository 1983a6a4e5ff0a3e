// Which CPU does what.
#include <rte_lcore.h>
#include <unistd.h>

#include "programs/ringsided/daemon.h"

bool cores_check(struct daemon *daemon, struct error *error)
{
	const struct settings *settings = &daemon->settings;

	if (sched_getaffinity(0, sizeof(daemon->allowed_cpus), &daemon->allowed_cpus))
		return fail(error, "cannot read the allowed CPUs: %m");
	// CPUs kept from the scheduler with isolcpus are not among those, yet are the best to poll
	// on.
	for (unsigned i = 0; i <= settings->port_count; i++) {
		const struct port_config *port =
			i < settings->port_count ? &settings->ports[i] : &settings->defaults;

		for (int cpu = (int)sysconf(_SC_NPROCESSORS_CONF); cpu < CPU_SETSIZE; cpu++)
			if (CPU_ISSET(cpu, &port->cores))
				return fail(
					error,
					"this machine has no CPU %d; choose others with --cores",
					cpu);
	}
	return true;
}

// The last allowed CPUs, leaving the first to the control core if there is another.
static cpu_set_t last_cpus(const cpu_set_t *allowed, unsigned wanted)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	wanted = max_u64(1, min_u64(wanted, CPU_COUNT(allowed) - 1));
	for (int cpu = CPU_SETSIZE - 1; CPU_COUNT(&cpus) < (int)wanted; cpu--)
		if (CPU_ISSET(cpu, allowed))
			CPU_SET(cpu, &cpus);
	return cpus;
}

static cpu_set_t cores_of(const struct daemon *daemon, const struct port_config *config)
{
	return CPU_COUNT(&config->cores) || config->kind == PORT_LISTEN
	               ? config->cores
	               : last_cpus(&daemon->allowed_cpus, config->queue_count);
}

cpu_set_t cores_for_control(const struct daemon *daemon)
{
	const struct settings *settings = &daemon->settings;
	cpu_set_t polled, rest;

	CPU_ZERO(&polled);
	if (settings->eal_argument_count)
		polled = cores_of(daemon, &settings->defaults);
	for (unsigned i = 0; i < settings->port_count; i++) {
		const cpu_set_t cores = cores_of(daemon, &settings->ports[i]);

		CPU_OR(&polled, &polled, &cores);
	}
	CPU_AND(&polled, &polled, &daemon->allowed_cpus);
	CPU_XOR(&rest, &daemon->allowed_cpus, &polled);
	return CPU_COUNT(&rest) ? rest : daemon->allowed_cpus;
}

void cores_choose(const struct daemon *daemon, struct port *port)
{
	struct port_config *config = &port->config;
	unsigned lcore;

	// Where EAL arguments give lcores, all but the main one are meant for polling.
	if (config->kind != PORT_LISTEN && !CPU_COUNT(&config->cores)) {
		RTE_LCORE_FOREACH_WORKER(lcore) {
			const cpu_set_t cpus = rte_lcore_cpuset(lcore);

			CPU_OR(&config->cores, &config->cores, &cpus);
		}
		if (!config->queue_count && config->kind != PORT_INTERFACE)
			port->queue_count =
				min_u64(max_u64(1, CPU_COUNT(&config->cores)), MAX_DEVICE_QUEUES);
	}
	config->cores = cores_of(daemon, config);
}

static int numa_node_of(int cpu)
{
	for (int node = 0; cpu >= 0 && node < RTE_MAX_NUMA_NODES; node++) {
		char path[64];

		snprintf(path, sizeof(path), "/sys/devices/system/cpu/cpu%d/node%d", cpu, node);
		if (!access(path, F_OK))
			return node;
	}
	return 0;
}

// Devices share the worker of a CPU. A socket has one to itself, which sleeps on it.
static struct worker *worker_for(struct daemon *daemon, const struct queue *queue, int cpu)
{
	struct worker *worker = daemon->workers;

	for (; worker < daemon->workers + daemon->worker_count; worker++)
		if (queue->fd < 0 && worker->queues[0]->fd < 0 && worker->cpu == cpu)
			return worker->queue_count < MAX_WORKER_QUEUES ? worker : NULL;
	if (daemon->worker_count == MAX_WORKERS)
		return NULL;
	worker->index = daemon->worker_count++;
	worker->cpu = cpu;
	worker->spin = daemon->settings.spin;
	worker->rcu = daemon->epochs.rcu;
	worker->copy = epochs_copy_for(&daemon->epochs, numa_node_of(cpu));
	return worker;
}

bool cores_deal_queues(struct daemon *daemon, struct port *port, struct error *error)
{
	const cpu_set_t *cores = &port->config.cores;
	int cpu = -1;

	for (struct queue *queue = port->queues; queue < port->queues + port->queue_count;
	     queue++) {
		while (CPU_COUNT(cores) && !CPU_ISSET(cpu = (cpu + 1) % CPU_SETSIZE, cores))
			continue;
		struct worker *worker = worker_for(daemon, queue, cpu);

		if (!worker)
			return fail(error,
			            "more than the limits of %d workers, with %d queues each",
			            MAX_WORKERS, MAX_WORKER_QUEUES);
		if (!worker->copy)
			return fail_memory(error);
		worker->queues[worker->queue_count++] = queue;
	}
	return true;
}

// ringsided. Everything here runs on the control core, and all but following.c on its event loop;
// dataplane/ has what the workers run.
#pragma once

#include <event2/buffer.h>
#include <event2/event.h>

#include "dataplane/worker.h"
#include "programs/ringsided/settings.h"
#include "snapshot/follower.h"

struct daemon {
	struct settings settings;
	cpu_set_t allowed_cpus; // as at the start
	bool has_eal;
	struct port ports[MAX_PORTS];
	unsigned port_count;
	struct worker workers[MAX_WORKERS];
	unsigned worker_count;
	struct epochs epochs;
	struct follower follower; // as the store's thread last showed it
	struct following *following;
	struct traffic *traffic; // NULL with --no-hot-keys
	struct routing *routing; // NULL until a ring has services

	struct event_base *events;
	struct evhttp *http;
};

#define FOR_EACH_PORT(port) \
	for (__auto_type port = &daemon->ports[0]; port < daemon->ports + daemon->port_count; \
	     port++)

// One line on standard error.
PRINTF_LIKE(1) void daemon_log(const char *format, ...);

// Starts DPDK if a port needs it, starts the ports, and deals their queues to workers.
bool startup_open_ports(struct daemon *daemon, struct error *error);

// Notes the allowed CPUs, and checks --cores against the machine.
bool cores_check(struct daemon *daemon, struct error *error);
// The allowed CPUs that no worker will poll on, or if there is none, all.
cpu_set_t cores_for_control(const struct daemon *daemon);
// Settles a port's cores, once EAL has started.
void cores_choose(const struct daemon *daemon, struct port *port);
bool cores_deal_queues(struct daemon *daemon, struct port *port, struct error *error);

// Checks the store's address, and that a directory is there.
bool following_check(struct daemon *daemon, struct error *error);
// Loads every ring, from the local copy and the store, and follows the store from then on.
bool following_start(struct daemon *daemon, struct error *error);
// False if a thread is stuck on the store, and the process should end without more ado.
bool following_close(struct daemon *daemon);

// Has the workers sample their lookups, and merges the samples from then on.
bool traffic_start(struct daemon *daemon, struct error *error);
void traffic_close(struct daemon *daemon);

bool http_start(struct daemon *daemon, struct error *error);

void metrics_write(const struct daemon *daemon, struct evbuffer *out);

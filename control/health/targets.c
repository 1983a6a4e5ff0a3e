#include "control/health/targets.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>

#include "engine/host.h"

#define RESOLVE_AGAIN_NS (30 * NS_PER_SECOND)
#define RESOLVE_FAILING_AGAIN_NS NS_PER_SECOND

static bool excuse(struct target *target, enum outcome outcome, const char *problem)
{
	target->excuse.outcome = outcome;
	snprintf(target->excuse.problem, PROBLEM_SIZE, "%s", problem);
	return false;
}

static bool split(struct target *target, uint16_t port)
{
	struct host host;

	if (!host_parse(&host, target->address, 0))
		return excuse(target, OUTCOME_UNKNOWN, "its address is not HOST:PORT");
	if (!port && !host.port)
		return excuse(target, OUTCOME_UNKNOWN, "its address has no port; see --port");
	memcpy(target->host, host.name, sizeof(target->host));
	snprintf(target->port, sizeof(target->port), "%u", port ? port : host.port);
	return true;
}

static void ask(struct target *target)
{
	static const struct addrinfo hints = {.ai_socktype = SOCK_STREAM,
	                                      .ai_flags = AI_NUMERICSERV};
	struct gaicb *lookup = &target->lookup;

	*lookup = (struct gaicb){
		.ar_name = target->host, .ar_service = target->port, .ar_request = &hints};
	target->asked_ns = clock_now_ns();
	target->has_failed = false;
	if (getaddrinfo_a(GAI_NOWAIT, &lookup, 1, NULL)) {
		lookup->ar_name = NULL;
		excuse(target, OUTCOME_UNKNOWN, "cannot start to resolve its name");
	}
}

// False while the resolver still uses the target.
static bool collect(struct target *target)
{
	if (!target->lookup.ar_name)
		return true;
	const int problem = gai_error(&target->lookup);

	if (problem == EAI_INPROGRESS)
		return false;
	target->lookup.ar_name = NULL;
	if (problem) {
		// Only an answer that there is no such host counts against the node.
		excuse(target,
		       problem == EAI_NONAME || problem == EAI_NODATA ? OUTCOME_FAILED
		                                                      : OUTCOME_UNKNOWN,
		       gai_strerror(problem));
		return true;
	}
	if (target->found)
		freeaddrinfo(target->found);
	target->found = target->lookup.ar_result;
	return true;
}

static int compare(const void *a, const void *b)
{
	return strcmp(a, b);
}

static struct target *add(struct targets *targets, const char *address)
{
	static const struct addrinfo numeric = {.ai_socktype = SOCK_STREAM,
	                                        .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV};
	struct target *target = calloc(1, sizeof(*target));

	if (!target)
		return NULL;
	snprintf(target->address, sizeof(target->address), "%s", address);
	if (!tsearch(target, &targets->tree, compare)) {
		free(target);
		return NULL;
	}
	SLIST_INSERT_HEAD(&targets->all, target, link);
	target->is_name = *address && split(target, targets->port) &&
	                  getaddrinfo(target->host, target->port, &numeric, &target->found);
	if (target->is_name)
		ask(target);
	return target;
}

struct target *targets_find(struct targets *targets, const char *address)
{
	struct target **known = tfind(address, &targets->tree, compare);
	struct target *target = known ? *known : add(targets, address);

	if (target)
		target->is_used = true;
	return target;
}

static bool is_due(const struct target *target, uint64_t now_ns)
{
	return target->is_name && now_ns - target->asked_ns >= (target->has_failed || !target->found
	                                                                ? RESOLVE_FAILING_AGAIN_NS
	                                                                : RESOLVE_AGAIN_NS);
}

void targets_refresh(struct targets *targets)
{
	const uint64_t now_ns = clock_now_ns();

	for (struct target **at = &SLIST_FIRST(&targets->all), *target; (target = *at);) {
		const bool is_idle = collect(target);

		if (is_idle && !target->is_used) {
			*at = SLIST_NEXT(target, link);
			tdelete(target, &targets->tree, compare);
			if (target->found)
				freeaddrinfo(target->found);
			free(target);
			continue;
		}
		if (is_idle && is_due(target, now_ns))
			ask(target);
		target->is_used = false;
		at = &SLIST_NEXT(target, link);
	}
}

static void keep(void *target)
{
	(void)target;
}

// A lookup that is running cannot be stopped, so its target is left to the resolver's thread.
void targets_free(struct targets *targets)
{
	struct target *target;

	SLIST_FOREACH(target, &targets->all, link)
		target->is_used = false;
	targets_refresh(targets);
	tdestroy(targets->tree, keep);
}

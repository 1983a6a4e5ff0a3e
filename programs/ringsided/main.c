#include <event2/http.h>
#include <signal.h>
#include <stdarg.h>
#include <unistd.h>

#include "programs/ringsided/notify.h"
#include "programs/ringsided/routing/routing.h"

void daemon_log(const char *format, ...)
{
	char text[sizeof(((struct error *)NULL)->text)];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	fprintf(stderr, "ringsided: %s\n", text);
}

static void on_signal(evutil_socket_t signal, short what, void *events)
{
	(void)signal, (void)what;
	event_base_loopbreak(events);
}

static bool serve(struct daemon *daemon, struct error *error)
{
	if (!following_check(daemon, error) || !http_start(daemon, error) ||
	    !startup_open_ports(daemon, error) || !following_start(daemon, error) ||
	    !traffic_start(daemon, error))
		return false;
	for (unsigned i = 0; i < daemon->worker_count; i++)
		if (!worker_start(&daemon->workers[i], error))
			return false;
	// Not fatal: the variable may be inherited, and a manager that is waiting will time out.
	if (!notify_ready(error))
		daemon_log("%s", error->text);
	daemon_log("ready");
	return event_base_dispatch(daemon->events) >= 0 || fail(error, "the control loop failed");
}

static void shut_down(struct daemon *daemon)
{
	for (unsigned i = 0; i < daemon->worker_count; i++)
		worker_stop(&daemon->workers[i]);
	for (unsigned i = 0; i < daemon->worker_count; i++)
		worker_wait(&daemon->workers[i]);
	FOR_EACH_PORT(port)
		port_close(port);
	if (daemon->http)
		evhttp_free(daemon->http);
	traffic_close(daemon);
	routing_close(daemon);
	if (!following_close(daemon)) {
		daemon_log("stopped, without waiting for the store");
		_exit(0);
	}
	epochs_free(&daemon->epochs);
	if (daemon->has_eal)
		rte_eal_cleanup();
}

static bool run(struct daemon *daemon, struct error *error)
{
	struct event_base *events = daemon->events = event_base_new();

	if (!events)
		return fail_memory(error);
	// Caught from the start, so that a stop during start-up also leaves nothing behind.
	struct event *terminate = evsignal_new(events, SIGTERM, on_signal, events);
	struct event *interrupt = evsignal_new(events, SIGINT, on_signal, events);

	signal(SIGPIPE, SIG_IGN);
	evsignal_add(terminate, NULL);
	evsignal_add(interrupt, NULL);
	const bool ok = serve(daemon, error);

	shut_down(daemon);
	event_free(terminate);
	event_free(interrupt);
	event_base_free(events);
	if (ok)
		daemon_log("stopped");
	return ok;
}

int main(int argc, char **argv)
{
	static struct daemon daemon; // too large for the stack
	struct error error;
	bool ok = settings_parse(&daemon.settings, argc, argv, &error);

	if (ok && daemon.settings.version)
		puts("ringsided " RINGSIDE_VERSION);
	else if (ok && !daemon.settings.help)
		ok = run(&daemon, &error);
	settings_free(&daemon.settings);
	if (ok)
		return 0;
	daemon_log("%s", error.text);
	return error_exit_status(&error);
}

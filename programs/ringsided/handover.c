#include "programs/ringsided/handover.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

static void do_work(evutil_socket_t fd, short what, void *context)
{
	struct handover *handover = context;

	(void)what;
	eventfd_read(fd, &(eventfd_t){0});
	pthread_mutex_lock(&handover->lock);
	if (handover->work)
		handover->work(handover->context);
	handover->work = NULL;
	pthread_mutex_unlock(&handover->lock);
	pthread_cond_signal(&handover->is_done);
}

bool handover_open(struct handover *handover, struct event_base *events, struct error *error)
{
	pthread_mutex_init(&handover->lock, NULL);
	pthread_cond_init(&handover->is_done, NULL);
	handover->is_open = true;
	handover->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (handover->fd < 0)
		return fail(error, "cannot follow the store: %m");
	handover->event = event_new(events, handover->fd, EV_READ | EV_PERSIST, do_work, handover);
	return (handover->event && !event_add(handover->event, NULL)) || fail_memory(error);
}

bool handover_call(struct handover *handover, handover_fn *work, void *context)
{
	if (!handover->is_open) {
		work(context);
		return true;
	}
	pthread_mutex_lock(&handover->lock);
	handover->work = work;
	handover->context = context;
	eventfd_write(handover->fd, 1);
	while (handover->work && !handover->is_shut)
		pthread_cond_wait(&handover->is_done, &handover->lock);
	const bool is_done = !handover->work;

	handover->work = NULL;
	pthread_mutex_unlock(&handover->lock);
	return is_done;
}

void handover_serve(struct handover *handover, int wait_ms)
{
	if (poll(&(struct pollfd){handover->fd, POLLIN, 0}, 1, wait_ms) > 0)
		do_work(handover->fd, EV_READ, handover);
}

void handover_shut(struct handover *handover)
{
	pthread_mutex_lock(&handover->lock);
	handover->is_shut = true;
	pthread_mutex_unlock(&handover->lock);
	pthread_cond_signal(&handover->is_done);
}

void handover_free(struct handover *handover)
{
	if (handover->event)
		event_free(handover->event);
	if (handover->is_open && handover->fd >= 0)
		close(handover->fd);
}

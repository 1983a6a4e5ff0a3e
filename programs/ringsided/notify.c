#include "programs/ringsided/notify.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

bool notify_ready(struct error *error)
{
	static const char message[] = "READY=1";
	const char *name = getenv("NOTIFY_SOCKET");
	struct sockaddr_un address = {.sun_family = AF_UNIX};

	if (!name || !*name)
		return true;
	const size_t length = strlen(name);

	if (length > sizeof(address.sun_path))
		return fail(error, "NOTIFY_SOCKET is longer than a socket's name may be");
	memcpy(address.sun_path, name, length);
	if (*name == '@') // the abstract namespace
		address.sun_path[0] = 0;
	const int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	const bool ok = (fd >= 0 && sendto(fd, message, strlen(message), 0, (void *)&address,
	                                   offsetof(struct sockaddr_un, sun_path) + length) >= 0) ||
	                fail(error, "cannot report to NOTIFY_SOCKET %s: %m", name);

	if (fd >= 0)
		close(fd);
	return ok;
}

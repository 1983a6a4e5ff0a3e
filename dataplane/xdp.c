#include "dataplane/xdp.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/un.h>
#include <unistd.h>

#include "dataplane/device.h"

#define PROGRAM_NAME "ringside_filter"

// Compiled in, so that there is no file to install or lose.
static const unsigned char filter_object[] = {
#include "filter.bpf.inc"
};

// An abstract socket's name belongs to one process in a network namespace, and dies with it.
static bool lock_interface(struct xdp *xdp, struct error *error)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};

	snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, "ringside/interface/%u",
	         xdp->index);
	xdp->lock_fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	return !bind(xdp->lock_fd, (struct sockaddr *)&address, sizeof(address)) ||
	       fail(error, "another ringsided is using it; stop that first");
}

// Traffic on a queue without a socket would go to the kernel unanswered, so all must be covered.
static bool count_queues(struct xdp *xdp, struct error *error)
{
	struct ethtool_channels channels = {.cmd = ETHTOOL_GCHANNELS};
	struct ifreq request = {.ifr_data = (void *)&channels};
	const int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", xdp->name);
	ioctl(fd, SIOCETHTOOL, &request); // without channels it has one queue
	const bool is_up = !ioctl(fd, SIOCGIFFLAGS, &request) && request.ifr_flags & IFF_UP;

	xdp->mtu = ioctl(fd, SIOCGIFMTU, &request) ? 0 : request.ifr_mtu;
	close(fd);
	if (!is_up)
		return fail(error, "it is down; run: ip link set %s up", xdp->name);
	xdp->queue_count = max_u64(1, channels.combined_count);
	if (channels.combined_count + channels.rx_count > xdp->queue_count)
		return fail(
			error,
			"DPDK cannot cover all %u of its receive queues; run: ethtool -L %s rx %d",
			channels.combined_count + channels.rx_count, xdp->name,
			!channels.combined_count);
	return xdp->queue_count <= MAX_DEVICE_QUEUES ||
	       fail(error, "it has more queues than the limit; run: ethtool -L %s combined %d",
	            xdp->name, MAX_DEVICE_QUEUES);
}

bool xdp_query_program(const struct xdp *xdp, struct bpf_prog_info *info, struct error *error)
{
	uint32_t id = 0, size = sizeof(*info);

	if (bpf_xdp_query_id((int)xdp->index, 0, &id))
		return fail(error, "cannot query XDP: %m");
	if (!id)
		return true;
	const int fd = bpf_prog_get_fd_by_id(id);
	const bool ok = (fd >= 0 && !bpf_obj_get_info_by_fd(fd, info, &size)) ||
	                fail(error, "cannot read its XDP program: %m");

	close(fd);
	return ok;
}

static bool check_privileges(struct error *error)
{
	const int fd = socket(AF_XDP, SOCK_RAW | SOCK_CLOEXEC, 0);
	uint32_t id;

	if (fd >= 0)
		close(fd);
	return (fd >= 0 && (!bpf_prog_get_next_id(0, &id) || errno == ENOENT)) ||
	       fail(error, "AF_XDP: %m; it needs root and a kernel that has it, or use --listen");
}

bool xdp_claim(struct xdp *xdp, const char *name, struct error *error)
{
	struct bpf_prog_info program = {0};

	*xdp = (struct xdp){name, if_nametoindex(name), 0, 0, -1, -1, -1, -1};
	if (!xdp->index)
		return fail(error, "no such interface; `ip link` lists them");
	if (!check_privileges(error) || !lock_interface(xdp, error) || !count_queues(xdp, error) ||
	    !xdp_query_program(xdp, &program, error))
		return false;
	// DPDK would remove it on closing, whoever's it is.
	if (program.id && strcmp(program.name, PROGRAM_NAME) != 0)
		return fail(error,
		            "it has the XDP program \"%s\"; if that may go, run: ip link set %s "
		            "xdp off",
		            program.name, name);
	return !program.id || !bpf_xdp_detach((int)xdp->index, 0, NULL) ||
	       fail(error, "cannot remove a filter left behind: %m; run: ip link set %s xdp off",
	            name);
}

bool xdp_create_device(struct xdp *xdp, uint16_t *port_id, struct error *error)
{
	char name[32], arguments[128];

	xdp->program_fd = memfd_create(PROGRAM_NAME, MFD_CLOEXEC);
	if (write(xdp->program_fd, filter_object, sizeof(filter_object)) != sizeof(filter_object))
		return fail(error, "cannot unpack the XDP filter: %m");
	snprintf(name, sizeof(name), "net_af_xdp_%u", xdp->index);
	snprintf(arguments, sizeof(arguments), "iface=%s,queue_count=%u,xdp_prog=/proc/self/fd/%d",
	         xdp->name, xdp->queue_count, xdp->program_fd);
	return device_create(name, arguments, port_id, error);
}

bool xdp_link_is_up(const struct xdp *xdp)
{
	struct ifreq request = {0};

	snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", xdp->name);
	return !ioctl(xdp->lock_fd, SIOCGIFFLAGS, &request) && request.ifr_flags & IFF_RUNNING;
}

void xdp_release(struct xdp *xdp)
{
	const int fds[] = {xdp->lock_fd, xdp->program_fd, xdp->packet_fd, xdp->overhearing_fd};

	for (size_t i = 0; xdp->name && i < COUNT_OF(fds); i++)
		if (fds[i] >= 0)
			close(fds[i]);
	xdp->name = NULL;
}

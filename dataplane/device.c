#include "dataplane/device.h"

#include <rte_bus_vdev.h>
#include <rte_devargs.h>
#include <rte_kvargs.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum {
	POOL_SIZE = 8191, // both rings at their largest, AF_XDP's fill ring, a cache and a burst
	POOL_CACHE = 256,
	FRAME_OVERHEAD = RTE_ETHER_HDR_LEN + 2 * RTE_VLAN_HLEN + RTE_ETHER_CRC_LEN,
};

static size_t data_room(unsigned mtu)
{
	// Some devices round a buffer down to whole kilobytes.
	return RTE_PKTMBUF_HEADROOM +
	       max_u64(RTE_MBUF_DEFAULT_DATAROOM, round_up(mtu + FRAME_OVERHEAD, 1024));
}

unsigned device_memory_mb(unsigned queue_count, unsigned mtu)
{
	return queue_count * (4 + (POOL_SIZE * (data_room(mtu) + 256) >> 20));
}

bool device_find(const char *name, uint16_t *port_id, struct error *error)
{
	return !rte_eth_dev_get_port_by_name(name, port_id) ||
	       fail(error,
	            "DPDK has no device %s; bind it to vfio-pci, or make it with: -- --vdev %s",
	            name, name);
}

bool device_create(const char *name, const char *arguments, uint16_t *port_id, struct error *error)
{
	// Not through hot-plug, where DPDK 24.11 refuses more than 128 bytes of arguments.
	const int problem = rte_vdev_init(name, arguments);

	return (!problem && !rte_eth_dev_get_port_by_name(name, port_id)) ||
	       fail(error, "DPDK cannot create %s with \"%s\"; is its driver installed?", name,
	            arguments);
}

// A killed vhost-user server leaves its socket file, on which the next would fail.
static bool clear_stale_socket(const char *path, struct error *error)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	struct stat status;

	if (strlen(path) >= sizeof(address.sun_path))
		return fail(error,
		            "the path is longer than a socket's may be; choose a shorter one");
	if (lstat(path, &status))
		return true;
	if (!S_ISSOCK(status.st_mode))
		return fail(error, "%s exists and is not a socket; choose another path", path);
	// The wrong type of socket tells whether a server is there, without disturbing it.
	const int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	memcpy(address.sun_path, path, strlen(path));
	const bool is_stale = connect(probe, (struct sockaddr *)&address, sizeof(address)) &&
	                      errno == ECONNREFUSED;

	close(probe);
	if (!is_stale)
		return fail(error, "another process serves %s; stop it, or choose another path",
		            path);
	unlink(path);
	return true;
}

static bool prepare_vhost(const struct rte_eth_dev_info *info, struct error *error)
{
	const struct rte_devargs *given = rte_dev_devargs(info->device);

	if (!given || strstr(given->args, "client=1"))
		return true;
	struct rte_kvargs *arguments = rte_kvargs_parse(given->args, NULL);
	const char *path = rte_kvargs_get(arguments, "iface");
	const bool ok = !path || clear_stale_socket(path, error);

	rte_kvargs_free(arguments);
	return ok;
}

static struct rte_mempool *create_pool(const struct device *device, unsigned queue)
{
	struct rte_pktmbuf_pool_private sizes = {.mbuf_data_room_size = data_room(device->mtu)};
	char name[RTE_MEMPOOL_NAMESIZE];

	snprintf(name, sizeof(name), "port%u-queue%u", device->port_id, queue);
	// On small pages a pool is otherwise padded, and AF_XDP then misses part of it.
	return rte_mempool_create(name, POOL_SIZE,
	                          sizeof(struct rte_mbuf) + sizes.mbuf_data_room_size, POOL_CACHE,
	                          sizeof(sizes), rte_pktmbuf_pool_init, &sizes, rte_pktmbuf_init,
	                          NULL, rte_eth_dev_socket_id(device->port_id),
	                          rte_eal_has_hugepages() ? 0 : RTE_MEMPOOL_F_NO_IOVA_CONTIG);
}

static struct rte_eth_conf negotiate(struct device *device, const struct rte_eth_dev_info *info)
{
	const uint64_t hashes = (RTE_ETH_RSS_IP | RTE_ETH_RSS_UDP) & info->flow_type_rss_offloads;
	struct rte_eth_conf conf = {
		.rxmode.mtu = device->mtu,
		.rxmode.offloads = RTE_ETH_RX_OFFLOAD_UDP_CKSUM & info->rx_offload_capa,
		.txmode.offloads =
			(RTE_ETH_TX_OFFLOAD_UDP_CKSUM | RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE) &
			info->tx_offload_capa,
	};

	// These offer the offload, and then do the sums in software, more slowly than we do.
	if (!strcmp(info->driver_name, "net_vhost") || !strcmp(info->driver_name, "net_tap") ||
	    !strcmp(info->driver_name, "net_virtio_user"))
		conf.txmode.offloads &= ~RTE_ETH_TX_OFFLOAD_UDP_CKSUM;
	if (!strcmp(info->driver_name, "net_virtio_user"))
		conf.rxmode.offloads = 0; // it would cost the driver its vector path
	device->queue_count =
		min_u64(device->queue_count, min_u64(info->max_rx_queues, info->max_tx_queues));
	device->checksum_offload = conf.txmode.offloads & RTE_ETH_TX_OFFLOAD_UDP_CKSUM;
	device->copies_frames = !strcmp(info->driver_name, "net_vhost");
	device->has_rss = device->queue_count > 1 && hashes;
	device->from_kernel = !strcmp(info->driver_name, "net_af_xdp") ||
	                      !strcmp(info->driver_name, "net_af_packet");
	if (device->has_rss) {
		conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
		conf.rx_adv_conf.rss_conf.rss_hf = hashes;
	}
	return conf;
}

static bool configure(struct device *device, struct error *error)
{
	struct rte_eth_dev_info info;
	int problem = rte_eth_dev_info_get(device->port_id, &info);

	if (problem)
		return fail(error, "cannot query the device: %s", rte_strerror(-problem));
	if (!strcmp(info.driver_name, "net_vhost") && !prepare_vhost(&info, error))
		return false;
	const struct rte_eth_conf conf = negotiate(device, &info);
	// vhost-user makes its socket now. Whoever can open that gets its memory mapped into ours.
	const mode_t mask = umask(0077);

	problem = rte_eth_dev_configure(device->port_id, device->queue_count, device->queue_count,
	                                &conf);
	umask(mask);
	return !problem ||
	       fail(error,
	            "cannot configure %u queues at MTU %u: %s; check its path, --queues and --mtu",
	            device->queue_count, device->mtu, rte_strerror(-problem));
}

bool device_start(struct device *device, struct error *error)
{
	const uint16_t port = device->port_id;
	const int numa_node = rte_eth_dev_socket_id(port);
	uint16_t rx_size = device->ring_size, tx_size = device->ring_size;

	if (!configure(device, error))
		return false;
	int problem = rte_eth_dev_adjust_nb_rx_tx_desc(port, &rx_size, &tx_size);

	for (uint16_t queue = 0; !problem && queue < device->queue_count; queue++) {
		device->pools[queue] = create_pool(device, queue);
		if (!device->pools[queue])
			return fail(error, "no memory for packet buffers; reserve more hugepages, "
			                   "or add: -- -m MEGABYTES");
		problem = rte_eth_rx_queue_setup(port, queue, rx_size, numa_node, NULL,
		                                 device->pools[queue]);
		if (!problem)
			problem = rte_eth_tx_queue_setup(port, queue, tx_size, numa_node, NULL);
	}
	if (!problem)
		problem = rte_eth_dev_start(port);
	if (!problem)
		problem = rte_eth_macaddr_get(port, &device->mac);
	if (problem)
		return fail(error,
		            "cannot start the device: %s; for DPDK's reasons add: -- "
		            "--log-level=*:info",
		            rte_strerror(-problem));
	// Neighbour solicitations are multicast. A device that cannot do this does not filter.
	rte_eth_allmulticast_enable(port);
	return true;
}

void device_stop(struct device *device)
{
	if (!rte_eth_dev_stop(device->port_id))
		rte_eth_dev_close(device->port_id);
	for (size_t queue = 0; queue < COUNT_OF(device->pools); queue++)
		rte_mempool_free(device->pools[queue]);
}

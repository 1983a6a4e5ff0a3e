// Which of an interface's traffic is the daemon's, and which stays the host's.
#include <bpf/bpf.h>
#include <linux/filter.h>
#include <net/ethernet.h>
#include <netinet/icmp6.h>
#include <netpacket/packet.h>
#include <unistd.h>

#include "dataplane/filter.h"
#include "dataplane/parse.h"
#include "dataplane/xdp.h"

// Returns the attached filter's `addresses` map, or -1.
static int open_address_map(const struct xdp *xdp, struct error *error)
{
	uint32_t ids[4];
	struct bpf_prog_info program = {.nr_map_ids = COUNT_OF(ids), .map_ids = (uintptr_t)ids};

	if (!xdp_query_program(xdp, &program, error))
		return -1;
	for (size_t i = 0; program.id && i < min_u64(program.nr_map_ids, COUNT_OF(ids)); i++) {
		struct bpf_map_info map = {0};
		uint32_t size = sizeof(map);
		const int fd = bpf_map_get_fd_by_id(ids[i]);

		if (!bpf_obj_get_info_by_fd(fd, &map, &size) && !strcmp(map.name, "addresses"))
			return fd;
		close(fd);
	}
	fail(error, "the XDP filter is not attached");
	return -1;
}

// Has the NIC pass solicitations for an address that the kernel knows nothing of.
static bool join_solicited_group(struct xdp *xdp, const uint8_t *address)
{
	const struct packet_mreq group = {
		.mr_ifindex = (int)xdp->index,
		.mr_type = PACKET_MR_MULTICAST,
		.mr_alen = RTE_ETHER_ADDR_LEN,
		.mr_address = {0x33, 0x33, 0xff, address[13], address[14], address[15]},
	};

	if (xdp->packet_fd < 0)
		xdp->packet_fd = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);
	return !setsockopt(xdp->packet_fd, SOL_PACKET, PACKET_ADD_MEMBERSHIP, &group,
	                   sizeof(group));
}

static bool set_rule(int map, const struct prefix *address, struct filter_rule rule,
                     struct error *error)
{
	struct filter_address key = {.is_ipv6 = address->is_ipv6};

	memcpy(key.bytes, address->address, sizeof(key.bytes));
	return !bpf_map_update_elem(map, &key, &rule, BPF_ANY) ||
	       fail(error, "cannot set up the XDP filter: %m");
}

static bool host_has(const struct prefix *address)
{
	struct prefix_list found = {0};
	struct error ignored;

	// If that cannot be told, leave the host its traffic.
	return !prefix_list_add_host(&found, NULL, &(struct prefix_list){1, {*address}},
	                             &ignored) ||
	       found.count;
}

bool xdp_divert(struct xdp *xdp, const struct station *station, struct error *error)
{
	const int map = open_address_map(xdp, error);
	bool ok = map >= 0;

	for (uint32_t i = 0; ok && i < station->addresses.count; i++) {
		const struct prefix *own = &station->addresses.items[i];

		ok = set_rule(map, own, (struct filter_rule){station->udp_port, host_has(own)},
		              error) &&
		     (!own->is_ipv6 || join_solicited_group(xdp, own->address) ||
		      fail(error, "cannot join a multicast group: %m"));
	}
	if (map >= 0)
		close(map);
	return ok;
}

static void remove_other_rules(int map, const struct station *station, const struct prefix *kept,
                               size_t count)
{
	struct filter_address key, next;

	for (bool more = !bpf_map_get_next_key(map, NULL, &next); more;) {
		key = next;
		more = !bpf_map_get_next_key(map, &key, &next);
		bool is_kept = prefix_list_find(&station->addresses, key.bytes, key.is_ipv6);

		for (size_t i = 0; !is_kept && i < count; i++)
			is_kept = prefix_matches(&kept[i], key.bytes, key.is_ipv6, true);
		if (!is_kept)
			bpf_map_delete_elem(map, &key);
	}
}

// Answers to a question asked from an address that the host shares go to the host.
static bool start_overhearing(struct xdp *xdp, struct error *error)
{
	static struct sock_filter arp_and_adverts[] = {
		BPF_STMT(BPF_LD | BPF_H | BPF_ABS, offsetof(struct rte_ether_hdr, ether_type)),
		BPF_JUMP(BPF_JMP | BPF_JEQ, RTE_ETHER_TYPE_ARP, 5, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ, RTE_ETHER_TYPE_IPV6, 0, 5),
		BPF_STMT(BPF_LD | BPF_B | BPF_ABS,
	                 RTE_ETHER_HDR_LEN + offsetof(struct rte_ipv6_hdr, proto)),
		BPF_JUMP(BPF_JMP | BPF_JEQ, IPPROTO_ICMPV6, 0, 3),
		BPF_STMT(BPF_LD | BPF_B | BPF_ABS, RTE_ETHER_HDR_LEN + sizeof(struct rte_ipv6_hdr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ, ND_NEIGHBOR_ADVERT, 0, 1),
		BPF_STMT(BPF_RET, UINT16_MAX),
		BPF_STMT(BPF_RET, 0),
	};
	const struct sock_fprog program = {COUNT_OF(arp_and_adverts), arp_and_adverts};
	const struct sockaddr_ll link = {AF_PACKET, htons(ETH_P_ALL),
	                                 .sll_ifindex = (int)xdp->index};

	xdp->overhearing_fd = socket(AF_PACKET, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	return (!setsockopt(xdp->overhearing_fd, SOL_SOCKET, SO_ATTACH_FILTER, &program,
	                    sizeof(program)) &&
	        !bind(xdp->overhearing_fd, (const struct sockaddr *)&link, sizeof(link))) ||
	       fail(error, "cannot listen for neighbours: %m");
}

bool xdp_divert_services(struct xdp *xdp, const struct station *station,
                         const struct prefix *addresses, size_t count, struct error *error)
{
	const int map = open_address_map(xdp, error);
	char text[PREFIX_TEXT_SIZE];

	if (map < 0)
		return false;
	bool ok = xdp->overhearing_fd >= 0 || start_overhearing(xdp, error);

	remove_other_rules(map, station, addresses, count);
	// A host with the address would lose its own traffic now, and reset connections at a
	// restart.
	for (size_t i = 0; i < count; i++)
		ok &= host_has(&addresses[i])
		              ? fail(error,
		                     "service address %s is also this host's, so it is not "
		                     "forwarded; take it off the host and restart",
		                     prefix_text(text, &addresses[i]))
		              : set_rule(map, &addresses[i], (struct filter_rule){0}, error);
	close(map);
	return ok;
}

bool xdp_overhear(const struct xdp *xdp, struct neighbour *heard)
{
	static const struct station on_any_vlan;
	uint8_t bytes[256] = {0};
	struct rte_mbuf mbuf = {.buf_addr = bytes, .nb_segs = 1};
	struct frame frame = {0};

	for (ssize_t size;
	     xdp->name && (size = recv(xdp->overhearing_fd, bytes, sizeof(bytes), 0)) > 0;) {
		mbuf.data_len = size;
		const enum verdict verdict = parse_network(&on_any_vlan, &mbuf, &frame);

		if (resolve_hear(&mbuf, frame, verdict, heard))
			return true;
	}
	return false;
}

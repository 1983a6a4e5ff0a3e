// The XDP program behind --interface. It hands the daemon its own traffic and leaves the host the
// rest. With no daemon on the queue, everything goes to the host.
#include <linux/bpf.h>
#include <linux/if_ether.h>
#include <linux/in.h>
#include <linux/in6.h>
#include <linux/ip.h>
#include <linux/ipv6.h>
#include <linux/udp.h>

#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

#include "dataplane/filter.h"

enum {
	ARP_TARGET_OFFSET = 24,
	NEIGHBOUR_SOLICITATION = 135,
	SOLICITED_TARGET_OFFSET = 8,
	FRAGMENT_OFFSET_MASK = 0x1fff,
};

struct {
	__uint(type, BPF_MAP_TYPE_XSKMAP);
	__uint(max_entries, 64);
	__type(key, __u32);
	__type(value, __u32);
} xsks_map SEC(".maps"); // DPDK fills it in, and knows it by this name

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 4096);
	__type(key, struct filter_address);
	__type(value, struct filter_rule);
} addresses SEC(".maps");

// Zero unless a whole UDP header is there.
static __always_inline __be16 port_at(const struct udphdr *udp, const void *end)
{
	return (const void *)(udp + 1) <= end ? udp->dest : 0;
}

static __always_inline int is_ours(const void *address, int is_ipv6, __be16 udp_port,
                                   const void *end)
{
	struct filter_address key = {.is_ipv6 = is_ipv6};

	if (address + (is_ipv6 ? 16 : 4) > end)
		return 0;
	__builtin_memcpy(key.bytes, address, is_ipv6 ? 16 : 4);
	const struct filter_rule *rule = bpf_map_lookup_elem(&addresses, &key);

	return rule && (!rule->shared_with_host || udp_port == rule->udp_port);
}

static __always_inline int is_our_ipv4(const struct iphdr *ip, const void *end)
{
	if ((const void *)(ip + 1) > end)
		return 0;
	const int has_udp =
		ip->protocol == IPPROTO_UDP && !(ip->frag_off & bpf_htons(FRAGMENT_OFFSET_MASK));

	return is_ours(&ip->daddr, 0, has_udp ? port_at((const void *)ip + ip->ihl * 4, end) : 0,
	               end);
}

static __always_inline int is_our_ipv6(const struct ipv6hdr *ip, const void *end)
{
	const __u8 *payload = (const __u8 *)(ip + 1);

	if ((const void *)(payload + 1) > end)
		return 0;
	if (ip->nexthdr == IPPROTO_ICMPV6 && *payload == NEIGHBOUR_SOLICITATION)
		return is_ours(payload + SOLICITED_TARGET_OFFSET, 1, 0, end);
	return is_ours(&ip->daddr, 1,
	               ip->nexthdr == IPPROTO_UDP ? port_at((const void *)payload, end) : 0, end);
}

SEC("xdp")
int ringside_filter(struct xdp_md *packet)
{
	const void *end = (const void *)(long)packet->data_end;
	const __be16 *type = (const void *)(long)packet->data + 2 * ETH_ALEN;
	int ours = 0;

	for (int tags = 0; tags < 2; tags++)
		if ((const void *)(type + 1) <= end &&
		    (*type == bpf_htons(ETH_P_8021Q) || *type == bpf_htons(ETH_P_8021AD)))
			type += 2;
	const void *network = type + 1;

	if (network > end)
		return XDP_PASS;
	if (*type == bpf_htons(ETH_P_IP))
		ours = is_our_ipv4(network, end);
	else if (*type == bpf_htons(ETH_P_IPV6))
		ours = is_our_ipv6(network, end);
	else if (*type == bpf_htons(ETH_P_ARP))
		ours = is_ours(network + ARP_TARGET_OFFSET, 0, 0, end);
	return ours ? bpf_redirect_map(&xsks_map, packet->rx_queue_index, XDP_PASS) : XDP_PASS;
}

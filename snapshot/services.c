#include "snapshot/services.h"

#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>

const char *const service_hash_names[] = {"flow", "source", "payload", NULL};
const char *const delivery_names[] = {"mac", "ipip", "gue", "vxlan", NULL};

const char *service_text(char text[SERVICE_TEXT_SIZE], const struct service *service)
{
	char address[PREFIX_TEXT_SIZE];

	snprintf(text, SERVICE_TEXT_SIZE, service->address.is_ipv6 ? "%s [%s]:%u" : "%s %s:%u",
	         service->protocol == IPPROTO_TCP ? "tcp" : "udp",
	         prefix_text(address, &service->address), service->port);
	return text;
}

bool service_clashes(const struct service *a, const struct service *b)
{
	return a->protocol == b->protocol && a->port == b->port &&
	       prefix_matches(&a->address, b->address.address, b->address.is_ipv6, true);
}

static const char *problem_of(const struct service *s)
{
	if (s->address.length != 8 * prefix_address_size(&s->address))
		return "address must be one address, not a network";
	if ((s->protocol != IPPROTO_TCP && s->protocol != IPPROTO_UDP) || !s->port ||
	    s->hash > SERVICE_BY_PAYLOAD || s->delivery > DELIVERY_VXLAN)
		return "unknown protocol, port, hash or delivery; upgrade Ringside";
	if (s->hash == SERVICE_BY_PAYLOAD && s->protocol != IPPROTO_UDP)
		return "hash: payload needs protocol: udp";
	if (s->delivery == DELIVERY_IPIP && !s->tunnel_source.length)
		return "delivery: ipip needs a tunnel_source, such as 172.31.0.0/16, as only the "
		       "source address can spread its flows over a backend's queues";
	if (s->delivery == DELIVERY_VXLAN && s->inner_mac[0] & 1)
		return "inner_mac must not be a multicast address";
	return NULL;
}

bool cluster_add_service(struct cluster *cluster, const struct service *service,
                         struct error *error)
{
	const char *problem = problem_of(service);
	char text[SERVICE_TEXT_SIZE];

	for (uint32_t i = 0; !problem && i < cluster->service_count; i++)
		if (service_clashes(&cluster->services[i], service))
			problem = "it is given twice";
	if (problem)
		return fail(error, "service %s: %s", service_text(text, service), problem);
	if (cluster->service_count == MAX_SERVICES)
		return fail(error, "more services than the limit of %d", MAX_SERVICES);
	struct service *services =
		reallocarray(cluster->services, cluster->service_count + 1, sizeof(*services));

	if (!services)
		return fail_memory(error);
	services[cluster->service_count++] = *service;
	cluster->services = services;
	return true;
}

static bool check_backend(const struct cluster *cluster, const struct node *node,
                          struct error *error)
{
	char text[SERVICE_TEXT_SIZE];
	struct prefix address;

	if (!prefix_parse_host(&address, node->address, error))
		return fail_within(error, "node \"%s\": services need its address", node->id);
	for (const struct service *s = cluster->services;
	     s < cluster->services + cluster->service_count; s++) {
		if (s->tunnel_source.length && s->tunnel_source.is_ipv6 != address.is_ipv6)
			return fail(error,
			            "node \"%s\" and the tunnel_source of service %s are of "
			            "different IP versions",
			            node->id, service_text(text, s));
		if (prefix_matches(&s->address, address.address, address.is_ipv6, true))
			return fail(error, "node \"%s\" has the address of service %s", node->id,
			            service_text(text, s));
	}
	return true;
}

bool cluster_check_services(const struct cluster *cluster, uint32_t *line, struct error *error)
{
	if (!cluster->service_count)
		return true;
	if (cluster->on_failure != ON_FAILURE_SKIP)
		return fail(error, "services need changes: immediate and on_failure: skip");
	for (uint32_t i = 0; i < cluster->node_count; i++) {
		if (!check_backend(cluster, &cluster->nodes[i], error)) {
			*line = cluster->nodes[i].line;
			return false;
		}
	}
	return true;
}

bool services_are_needed(const struct snapshot *snapshot)
{
	return snapshot->cluster.service_count;
}

static void write_prefix(struct writer *writer, const struct prefix *prefix)
{
	put_number(writer, prefix->is_ipv6 ? 6 : 4, 1);
	put_number(writer, prefix->length, 1);
	put_bytes(writer, prefix->address, prefix_address_size(prefix));
}

static void read_prefix(struct reader *reader, struct prefix *prefix)
{
	prefix->is_ipv6 = take_number(reader, 1) == 6;
	prefix_set_length(prefix, min_u64(take_number(reader, 1), 8 * prefix_address_size(prefix)));
	take_into(reader, prefix->address, prefix_address_size(prefix));
}

void services_write(struct writer *writer, const struct snapshot *snapshot)
{
	const struct cluster *cluster = &snapshot->cluster;

	put_number(writer, cluster->service_count, 2);
	for (const struct service *s = cluster->services;
	     s < cluster->services + cluster->service_count; s++) {
		write_prefix(writer, &s->address);
		put_number(writer, s->protocol, 1);
		put_number(writer, s->port, 2);
		put_number(writer, s->hash, 1);
		put_number(writer, s->payload_offset, 2);
		put_number(writer, s->payload_size, 2);
		put_number(writer, s->idle_timeout_s, 4);
		put_number(writer, s->delivery, 1);
		write_prefix(writer, &s->tunnel_source);
		put_number(writer, s->tunnel_port, 2);
		put_number(writer, s->vni, 3);
		put_bytes(writer, s->inner_mac, sizeof(s->inner_mac));
	}
}

bool services_read(struct reader *reader, struct snapshot *snapshot, struct error *error)
{
	for (size_t count = take_number(reader, 2); count; count--) {
		struct service s = {0};

		read_prefix(reader, &s.address);
		s.protocol = take_number(reader, 1);
		s.port = take_number(reader, 2);
		s.hash = take_number(reader, 1);
		s.payload_offset = take_number(reader, 2);
		s.payload_size = take_number(reader, 2);
		s.idle_timeout_s = take_number(reader, 4);
		s.delivery = take_number(reader, 1);
		read_prefix(reader, &s.tunnel_source);
		s.tunnel_port = take_number(reader, 2);
		s.vni = take_number(reader, 3);
		take_into(reader, s.inner_mac, sizeof(s.inner_mac));
		if (!cluster_add_service(&snapshot->cluster, &s, error))
			return false;
	}
	return true;
}

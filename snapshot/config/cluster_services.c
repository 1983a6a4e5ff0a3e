#include "snapshot/config/cluster_services.h"

#include <netinet/ether.h>
#include <netinet/in.h>

#include "snapshot/config/text.h"
#include "snapshot/services.h"

enum {
	TCP_IDLE_S = 15 * 60,
	UDP_IDLE_S = 2 * 60,
	GUE_PORT = 6080,
	VXLAN_PORT = 4789,
};

// clang-format off
enum service_key {
	ADDRESS, PROTOCOL, PORT, HASH, OFFSET, LENGTH, IDLE_TIMEOUT,
	DELIVERY, TUNNEL_SOURCE, TUNNEL_PORT, VNI, INNER_MAC, KEY_COUNT,
};
static const char *const keys[] = {
	"address", "protocol", "port", "hash", "offset", "length", "idle_timeout",
	"delivery", "tunnel_source", "tunnel_port", "vni", "inner_mac", NULL,
};
// clang-format on

static const char *const protocol_names[] = {"tcp", "udp", NULL};

struct reading {
	struct service service;
	uint64_t seen;
};

static bool applies(const struct service *service, enum service_key key)
{
	switch (key) {
	case OFFSET:
	case LENGTH:
		return service->hash == SERVICE_BY_PAYLOAD;
	case TUNNEL_SOURCE:
		return service->delivery != DELIVERY_MAC;
	case TUNNEL_PORT:
		return service->delivery == DELIVERY_GUE || service->delivery == DELIVERY_VXLAN;
	case VNI:
	case INNER_MAC:
		return service->delivery == DELIVERY_VXLAN;
	default:
		return true;
	}
}

static bool to_mac(const char *text, uint8_t mac[6], struct error *error)
{
	return (strlen(text) == 17 && ether_aton_r(text, (struct ether_addr *)mac)) ||
	       fail(error, "\"%.40s\" is not a MAC address such as 02:00:00:00:74:20", text);
}

static bool set(struct service *service, enum service_key key, const char *text,
                struct error *error)
{
	uint32_t value = 0;
	bool ok;

	switch (key) {
	case ADDRESS:
		return prefix_parse(&service->address, text, error);
	case PROTOCOL:
		ok = text_to_choice(text, protocol_names, &value, error);
		service->protocol = value ? IPPROTO_UDP : IPPROTO_TCP;
		return ok;
	case PORT:
		return text_to_u32(text, 1, UINT16_MAX, &service->port, error);
	case HASH:
		return text_to_choice(text, service_hash_names, &service->hash, error);
	case OFFSET:
		return text_to_u32(text, 0, 9000, &service->payload_offset, error);
	case LENGTH:
		return text_to_u32(text, 1, 9000, &service->payload_size, error);
	case IDLE_TIMEOUT:
		ok = text_to_duration(text, &value, error);
		service->idle_timeout_s = (value + 999) / 1000;
		return ok;
	case DELIVERY:
		return text_to_choice(text, delivery_names, &service->delivery, error);
	case TUNNEL_SOURCE:
		return prefix_parse(&service->tunnel_source, text, error) &&
		       (service->tunnel_source.length ||
		        fail(error, "\"%s\" is every address there is", text));
	case TUNNEL_PORT:
		return text_to_u32(text, 1, UINT16_MAX, &service->tunnel_port, error);
	case VNI:
		return text_to_u32(text, 0, 0xffffff, &service->vni, error);
	default:
		return to_mac(text, service->inner_mac, error);
	}
}

static bool read_entry(struct document *document, const char *key, struct position at,
                       void *context)
{
	struct reading *reading = context;
	struct error cause;
	const char *text;
	unsigned index;

	if (!document_match_key(document, key, at, keys, &reading->seen, &index) ||
	    !document_scalar(document, key, &text))
		return false;
	if (set(&reading->service, index, text, &cause))
		return true;
	fail(document->error, "%s %s", keys[index], cause.text);
	return document_blame(document, document_position(document));
}

static bool complete(struct service *service, uint64_t seen, struct error *error)
{
	for (unsigned key = 0; key < KEY_COUNT; key++) {
		if (seen >> key & 1 && !applies(service, key))
			return fail(error, "%s means nothing with hash: %s and delivery: %s",
			            keys[key], service_hash_names[service->hash],
			            delivery_names[service->delivery]);
		if (!(seen >> key & 1) && (key <= PORT || (key == VNI && applies(service, key))))
			return fail(error, "a service has no %s", keys[key]);
	}
	// A storage key has to follow the ring, so payloads are not pinned unless that is asked
	// for.
	if (!(seen >> IDLE_TIMEOUT & 1) && service->hash != SERVICE_BY_PAYLOAD)
		service->idle_timeout_s =
			service->protocol == IPPROTO_TCP ? TCP_IDLE_S : UDP_IDLE_S;
	if (!(seen >> TUNNEL_PORT & 1) && applies(service, TUNNEL_PORT))
		service->tunnel_port = service->delivery == DELIVERY_GUE ? GUE_PORT : VXLAN_PORT;
	if (!(seen >> INNER_MAC & 1) && applies(service, INNER_MAC))
		memcpy(service->inner_mac, "\x02\x00\x00\x00\x74\x20", sizeof(service->inner_mac));
	return true;
}

bool service_read(struct document *document, void *cluster)
{
	const struct position at = document_position(document);
	struct reading reading = {0};

	if (!document_mapping(document, "a service", read_entry, &reading))
		return false;
	return (complete(&reading.service, reading.seen, document->error) &&
	        cluster_add_service(cluster, &reading.service, document->error)) ||
	       document_blame(document, at);
}

static json_t *service_of(const struct service *s)
{
	char address[PREFIX_TEXT_SIZE], source[PREFIX_TEXT_SIZE], idle[NUMBER_TEXT_SIZE];
	const uint8_t *mac = s->inner_mac;
	json_t *const values[KEY_COUNT] = {
		[ADDRESS] = json_string(prefix_text(address, &s->address)),
		[PROTOCOL] = json_string(protocol_names[s->protocol == IPPROTO_UDP]),
		[PORT] = json_integer(s->port),
		[HASH] = json_string(service_hash_names[s->hash]),
		[OFFSET] = json_integer(s->payload_offset),
		[LENGTH] = s->payload_size ? json_integer(s->payload_size) : NULL,
		[IDLE_TIMEOUT] = json_string(text_of_duration(idle, 1000 * s->idle_timeout_s)),
		[DELIVERY] = json_string(delivery_names[s->delivery]),
		[TUNNEL_SOURCE] = s->tunnel_source.length
	                                  ? json_string(prefix_text(source, &s->tunnel_source))
	                                  : NULL,
		[TUNNEL_PORT] = json_integer(s->tunnel_port),
		[VNI] = json_integer(s->vni),
		[INNER_MAC] = json_sprintf("%02x:%02x:%02x:%02x:%02x:%02x", mac[0], mac[1], mac[2],
	                                   mac[3], mac[4], mac[5]),
	};
	json_t *object = json_object();

	for (unsigned key = 0; key < KEY_COUNT; key++) {
		if (applies(s, key))
			json_object_set(object, keys[key], values[key]);
		json_decref(values[key]);
	}
	return object;
}

json_t *services_of(const struct cluster *cluster)
{
	json_t *services = cluster->service_count ? json_array() : NULL;

	for (uint32_t i = 0; i < cluster->service_count; i++)
		json_array_append_new(services, service_of(&cluster->services[i]));
	return services;
}

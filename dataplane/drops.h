// Every packet that gets no reply is counted under one of these names, or under one of the
// responder's (enum silence). docs/metrics.md explains them.
#pragma once

#define FOR_EACH_DROP(X) \
	X(CHAINED, "chained") \
	X(TRUNCATED, "truncated") \
	X(OTHER_VLAN, "other_vlan") \
	X(OTHER_PROTOCOL, "other_protocol") \
	X(OTHER_ADDRESS, "other_address") \
	X(OTHER_PORT, "other_port") \
	X(BAD_HEADER, "bad_header") \
	X(IP_OPTIONS, "ip_options") \
	X(FRAGMENT, "fragment") \
	X(BAD_CHECKSUM, "bad_checksum") \
	X(BAD_SOURCE, "bad_source") \
	X(NOT_ALLOWED, "not_allowed") \
	X(TOO_LONG, "too_long") \
	X(NO_KEY, "no_key") \
	X(NO_BACKEND, "no_backend") \
	X(NO_NEXT_HOP, "no_next_hop") \
	X(TOO_BIG, "too_big") \
	X(SEND_FAILED, "send_failed")

// What is to become of a packet.
enum verdict {
#define X(name, text) DROP_##name,
	FOR_EACH_DROP(X)
#undef X
		DROP_COUNT,
	VERDICT_UDP = DROP_COUNT, // a datagram for the lookup port
	VERDICT_IP,
	VERDICT_ICMP,
	VERDICT_TAKEN, // to be forwarded
	VERDICT_ARP,
	VERDICT_REPLY, // the packet has been turned into its own reply
};

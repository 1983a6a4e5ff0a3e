// What a host needs before it can send a lookup: ARP, IPv6 neighbour discovery, and ping.
#pragma once

#include "dataplane/frame.h"

// Takes a VERDICT_ARP or VERDICT_ICMP frame. Gives VERDICT_REPLY, or a drop.
enum verdict neighbour_answer(const struct station *station, struct rte_mbuf *mbuf,
                              struct frame frame, enum verdict verdict);

// A cluster's services: the rules that they must meet, and their section of a snapshot.
#pragma once

#include "snapshot/codec.h"
#include "snapshot/snapshot.h"

// Each list ends with NULL.
extern const char *const service_hash_names[], *const delivery_names[];

// Such as "tcp [2001:db8::1]:80". Returns `text`.
enum { SERVICE_TEXT_SIZE = PREFIX_TEXT_SIZE + 20 };
const char *service_text(char text[SERVICE_TEXT_SIZE], const struct service *service);

// Whether they have the same address, protocol and port.
bool service_clashes(const struct service *a, const struct service *b);

// Adds a copy of the service if it is sound.
bool cluster_add_service(struct cluster *cluster, const struct service *service,
                         struct error *error);

// What services ask of the rest of the cluster. If one node is at fault, *line is its line.
bool cluster_check_services(const struct cluster *cluster, uint32_t *line, struct error *error);

bool services_are_needed(const struct snapshot *snapshot);
void services_write(struct writer *writer, const struct snapshot *snapshot);
bool services_read(struct reader *reader, struct snapshot *snapshot, struct error *error);

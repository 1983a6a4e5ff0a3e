#pragma once

#include "snapshot/store.h"

// Connects to nothing yet.
struct store *store_open_etcd(const char *location, struct error *error);

// Every kind of store behind one name.
#pragma once

#include "snapshot/store.h"

// Opens a directory, or etcd://host,host,host/prefix. Touches nothing yet. A store is for one
// thread at a time; open another for each thread.
struct store *store_open(const char *location, struct error *error);

bool store_is_remote(const char *location);

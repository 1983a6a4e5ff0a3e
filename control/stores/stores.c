#include "control/stores/stores.h"

#include "control/stores/etcd/etcd.h"

bool store_is_remote(const char *location)
{
	return strstr(location, "://");
}

struct store *store_open(const char *location, struct error *error)
{
	return store_is_remote(location) ? store_open_etcd(location, error)
	                                 : store_open_directory(location, error);
}

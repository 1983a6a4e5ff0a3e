#include "control/stores/stores.h"

struct store *store_open(const char *location, struct error *error)
{
	return store_open_directory(location, error);
}

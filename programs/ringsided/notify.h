#pragma once

#include "engine/error.h"

// Tells the service manager, if there is one, that start-up is done. See sd_notify(3).
bool notify_ready(struct error *error);

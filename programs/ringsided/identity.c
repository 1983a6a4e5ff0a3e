#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "control/stores/stores.h"
#include "programs/ringsided/following.h"

// Each store and daemon has its own, so that two on one host never share a copy.
static void choose_copy(struct identity *identity, const char *store)
{
	const char *managed = getenv("STATE_DIRECTORY"), *state = getenv("XDG_STATE_HOME"),
		   *home = getenv("HOME"), *root = "/var/lib", *middle = "/ringsided";
	const uint64_t digest = XXH3_64bits_withSeed(
		store, strcspn(store, "?"), XXH3_64bits(identity->name, strlen(identity->name)));

	if (managed) {
		root = managed;
		middle = "";
	} else if (state) {
		root = state;
	} else if (geteuid() && home) {
		root = home;
		middle = "/.local/state/ringsided";
	}
	// systemd gives a list.
	snprintf(identity->copy, sizeof(identity->copy), "%.*s%s/copy-%016" PRIx64,
	         (int)strcspn(root, managed ? ":" : ""), root, middle, digest);
}

void identity_choose(struct identity *identity, const struct daemon *daemon)
{
	const struct settings *settings = &daemon->settings;
	char host[HOST_NAME_MAX + 1] = "";

	gethostname(host, sizeof(host) - 1);
	if (settings->name)
		snprintf(identity->name, sizeof(identity->name), "%s", settings->name);
	else
		snprintf(identity->name, sizeof(identity->name), "%s/%s", host,
		         daemon->ports[0].config.name);
	*identity->copy = 0;
	if (settings->copy && strcmp(settings->copy, "off") != 0)
		snprintf(identity->copy, sizeof(identity->copy), "%s", settings->copy);
	else if (!settings->copy && store_is_remote(settings->store))
		choose_copy(identity, settings->store);
}

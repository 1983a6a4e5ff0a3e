// Asks a ringsided for the owners of a batch of keys.
//   cc remote.c $(pkg-config --cflags --libs ringside) -o remote && ./remote ADDR:PORT KEY...
#include <ringside.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
	if (argc < 2 || argc - 2 > RINGSIDE_MAX_BATCH) {
		fprintf(stderr, "usage: remote ADDR:PORT KEY... (at most %d)\n",
		        RINGSIDE_MAX_BATCH);
		return 2;
	}
	const char *const servers[] = {argv[1]};
	const struct ringside_remote_options options = {
		.size = sizeof(options),
		.servers = servers,
		.server_count = 1,
	};
	struct ringside_key keys[RINGSIDE_MAX_BATCH];
	struct ringside_error error;

	for (int i = 2; i < argc; i++)
		keys[i - 2] = (struct ringside_key){argv[i], strlen(argv[i])};
	struct ringside_remote *remote = ringside_remote_open(&options, &error);
	const struct ringside_answer *answer =
		remote ? ringside_remote_lookup(remote, keys, argc - 2, &error) : NULL;

	if (!answer) {
		fprintf(stderr, "%s\n", error.message);
		ringside_remote_close(remote);
		return 1;
	}
	for (size_t i = 0; i < answer->count; i++) {
		struct ringside_owner owners[RINGSIDE_MAX_OWNERS];
		const size_t count = ringside_owners(answer, i, owners);

		for (size_t j = 0; j < count; j++)
			printf("%s\t%s\t%s\t%s\n", argv[i + 2], owners[j].id, owners[j].address,
			       ringside_role_name(owners[j].role));
	}
	ringside_remote_close(remote);
	return 0;
}

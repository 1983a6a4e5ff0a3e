// For each key on standard input, prints the epoch, valid_for and primary that libringside gives.
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "client/ringside.h"

int main(int argc, char **argv)
{
	struct ringside_error error = {.message = "usage: embedder STORE"};
	struct ringside_ring *ring = argc == 2 ? ringside_open_store(argv[1], NULL, &error) : NULL;
	struct ringside_owner owners[RINGSIDE_MAX_OWNERS];
	char key[256];

	if (!ring) {
		fprintf(stderr, "%s\n", error.message);
		return 1;
	}
	struct ringside_reader *reader = ringside_reader_open(ring);

	while (fgets(key, sizeof(key), stdin)) {
		const struct ringside_answer *answer =
			ringside_lookup(reader, key, strcspn(key, "\n"));

		printf("%" PRIu64 " %u %s\n", answer->epoch, ringside_valid_for_ms(answer),
		       ringside_owners(answer, 0, owners) ? owners[0].id : "-");
		fflush(stdout);
	}
	ringside_reader_close(reader);
	ringside_close(ring);
	return 0;
}

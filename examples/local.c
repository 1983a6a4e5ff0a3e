// Looks keys up inside this process, in a ring that follows a directory store.
//   cc local.c $(pkg-config --cflags --libs ringside) -o local && ./local STORE KEY...
#include <ringside.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
	struct ringside_error error;
	struct ringside_ring *ring = ringside_open_store(argc > 1 ? argv[1] : "", NULL, &error);
	struct ringside_reader *reader = ring ? ringside_reader_open(ring) : NULL; // one a thread

	if (!reader) {
		fprintf(stderr, "%s\n", ring ? "out of memory" : error.message);
		ringside_close(ring);
		return 1;
	}
	for (int i = 2; i < argc; i++) {
		const struct ringside_answer *answer =
			ringside_lookup(reader, argv[i], strlen(argv[i]));
		struct ringside_owner owners[RINGSIDE_MAX_OWNERS];
		const size_t count = ringside_owners(answer, 0, owners);

		for (size_t j = 0; j < count; j++)
			printf("%s\t%s\t%s\t%s\n", argv[i], owners[j].id, owners[j].address,
			       ringside_role_name(owners[j].role));
	}
	ringside_reader_close(reader);
	ringside_close(ring);
	return 0;
}

// What the importers share.
#pragma once

#include "snapshot/config/import/import.h"

#define BLANKS " \t"
#define DIGITS "0123456789"

struct importer {
	const struct import_request *request;
	struct cluster cluster;
	struct error *error;
	char *text, *rest; // the file, and what has not been read of it
	uint32_t line;     // the one being read, from 1; 0 for the file as a whole
	char pools[256];   // the names that the file offers, for messages
	unsigned pool_count, pools_chosen;
};

// Each fills in the cluster, or fails. Failures and notes get the file and `line` put before them.
typedef bool importer_fn(struct importer *importer);

importer_fn import_libmemcached, import_nginx, import_cassandra, import_redis;

// It reads the file itself, and gives its own places.
importer_fn import_twemproxy;

// The next line that is neither blank nor a # comment, without the blanks around it; or NULL.
char *importer_next_line(struct importer *importer);

PRINTF_LIKE(2) void importer_note(const struct importer *importer, const char *format, ...);

// Adds the node, of the current line.
bool importer_add_node(struct importer *importer, struct node node);

// Refuses a host with a character that no name or address has, as from a word processor.
bool importer_check_host(struct importer *importer, const char *host);

// Writes "host:port", with brackets around an IPv6 address. Returns `address`.
enum {
	ADDRESS_TEXT_SIZE = MAX_ADDRESS_BYTES + 2 // so that one too long is refused, not cut
};
char *address_text(char address[ADDRESS_TEXT_SIZE], const char *host, const char *port);

// Decimal digits only. `what` names it in the message.
bool importer_number(struct importer *importer, const char *what, const char *text, uint32_t min,
                     uint32_t max, uint32_t *value);

// Sets whether this pool is the one to import. Once all have been offered, check the choice.
bool importer_offer_pool(struct importer *importer, const char *name, bool *is_chosen);
bool importer_check_pool(struct importer *importer, const char *kind);

// Notes what is odd about the finished ring.
bool importer_report(struct importer *importer, const struct snapshot *snapshot);

#include "control/health/http.h"

#include <stdio.h>
#include <stdlib.h>

int http_format_request(char request[HTTP_REQUEST_SIZE], const struct http_check *check,
                        const char *host, const char *port)
{
	const bool is_ipv6 = strchr(host, ':');
	const int without_scope = (int)strcspn(host, "%");

	return snprintf(request, HTTP_REQUEST_SIZE,
	                "GET %s HTTP/1.1\r\nHost: %s%.*s%s:%s\r\n"
	                "User-Agent: ringside-probe\r\nConnection: close\r\n\r\n",
	                check->path, is_ipv6 ? "[" : "", without_scope, host, is_ipv6 ? "]" : "",
	                port);
}

struct finding http_judge(const struct http_check *check, const char reply[HTTP_REPLY_BYTES + 1])
{
	const char *digits = reply + strlen("HTTP/1.1 ");
	const unsigned long status = strtoul(digits, NULL, 10);
	struct finding finding = {.outcome = OUTCOME_FAILED};

	if (strncmp(reply, "HTTP/1.", strlen("HTTP/1.")) != 0 || strspn(digits, "0123456789") != 3)
		snprintf(finding.problem, PROBLEM_SIZE, "the reply is not HTTP");
	else if (status < check->expected.lowest || status > check->expected.highest)
		snprintf(finding.problem, PROBLEM_SIZE, "HTTP status %lu", status);
	else
		finding.outcome = OUTCOME_PASSED;
	return finding;
}

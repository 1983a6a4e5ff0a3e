// Addresses, replies and watch streams.
#include "control/stores/etcd/watch.h"
#include "control/stores/stores.h"
#include "tests/unit/support.h"

#define CREATED "{\"result\":{\"header\":{},\"created\":true}}\n"
#define EVENT "{\"result\":{\"header\":{},\"events\":[{\"kv\":{\"key\":\"YQ==\"}}]}}\n"

static void an_address_gives_its_members_prefix_and_options(void **state)
{
	static struct etcd_address address;
	struct error error;

	assert_ok(etcd_address_parse(
		&address, "etcds://a,b.example:1,[::1]/x/y/?timeout=3s&ca=/dev/null", &error));
	assert_int_equal(address.endpoint_count, 3);
	assert_string_equal(address.endpoints[0], "a:2379");
	assert_string_equal(address.endpoints[1], "b.example:1");
	assert_string_equal(address.endpoints[2], "[::1]:2379");
	assert_string_equal(address.prefix, "/x/y/");
	assert_string_equal(address.location, "etcds://a,b.example:1,[::1]/x/y/");
	assert_true(address.has_tls && address.timeout_ms == 3000);
}

static void a_bad_address_is_refused_by_cause_and_never_quoted(void **state)
{
	static const char *const cases[][2] = {
		{"etcd://root:s3cret@a/x", "password-file"},
		{"etcd://root:s3cret/@a/x", "password-file"},
		{"etcd://root:s3cret?@a/x", "prefix"},
		{"etcd://a/x?password=s3cret", "its options are"},
		{"etcd://a/x?user=root&password-file=s3cret", "cannot read"},
		{"etcd://a/x?user=root", "go together"},
		{"etcd://a/x?ca=/dev/null", "etcds://"},
		{"https://root:s3cret@a/x", "neither"},
		{"etcd://a", "prefix"},
		{"etcd://a,etcd://b/x", "only once"},
		{"etcd://a,,b/x", "member 2"},
		{"etcd://a:b/x", "member 1"},
		{"etcd://[::1/x", "member 1"},
		{"etcd://a,a,a,a,a,a,a,a,a,a,a,a,a,a,a,a,a/x", "limit of 16"},
	};
	struct error error;

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		assert_null(store_open(cases[i][0], &error));
		assert_int_equal(error.kind, ERROR_USAGE);
		assert_contains(error.text, cases[i][1]);
		assert_null(strstr(error.text, "s3cret"));
	}
}

static void a_reply_cut_anywhere_is_read_as_jansson_reads_it(void **state)
{
	static const char *const replies[] = {
		"{\"header\":{},\"kvs\":[{\"key\":\"YQ==\",\"value\":\"Yi9j\",\"version\":\"1\"}]}",
		"{\"header\":{},\"kvs\":[{\"value\":\"Y\\/9j\"}]}",
		"{\"header\":{},\"kvs\":[{\"value\": \"Yi9j\"}]}",
		"{\"kvs\":[{\"key\":\"YQ==\"},{\"value\":\"Yi9j\"}]}",
		"{\"header\":{\"value\":\"x\"},\"kvs\":[{\"value\":\"\"}]}",
		"{\"message\":\"\\\"value\\\":\\\"x\\\"\"}",
	};

	for (size_t i = 0; i < COUNT_OF(replies); i++) {
		for (size_t size = 1; size <= strlen(replies[i]); size++) {
			char *text = memcpy(malloc(size), replies[i], size);
			json_t *wanted = json_loadb(text, size, 0, NULL),
			       *got = json_load_reply(text, size);

			assert_true(wanted ? json_equal(wanted, got) : !got);
			json_decref(wanted);
			json_decref(got);
			free(text);
		}
	}
}

static void a_watch_cut_at_any_byte_gives_the_same_hints_and_ends_only_when_told(void **state)
{
	static const struct {
		const char *text;
		unsigned hints;
		bool goes_on;
	} cases[] = {
		{CREATED "\n" EVENT EVENT, 3, true},
		{CREATED "{\"result\":{\"canceled\":true,\"compact_revision\":\"6\"}}\n", 2, false},
		{CREATED "{\"error\":{\"message\":\"etcdserver: no leader\"}}\n", 1, false},
		{"404 page not found\n", 0, false},
	};
	static struct watch_stream stream;

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		const char *text = cases[i].text;

		for (size_t cut = 0; cut <= strlen(text); cut++) {
			stream.hints = stream.size = 0;
			assert_int_equal(
				watch_stream_feed(&stream, text, cut) &&
					watch_stream_feed(&stream, text + cut, strlen(text) - cut),
				cases[i].goes_on);
			assert_int_equal(stream.hints, cases[i].hints);
		}
	}
	while (watch_stream_feed(&stream, "endless", 7))
		assert_true(stream.size <= sizeof(stream.line));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_address_gives_its_members_prefix_and_options),
		cmocka_unit_test(a_bad_address_is_refused_by_cause_and_never_quoted),
		cmocka_unit_test(a_reply_cut_anywhere_is_read_as_jansson_reads_it),
		cmocka_unit_test(
			a_watch_cut_at_any_byte_gives_the_same_hints_and_ends_only_when_told),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

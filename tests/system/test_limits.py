"""The limits of docs/limits.md: what is at one is taken, and what is past it is refused by name
before any large allocation."""

import json
import resource

import pytest
import xxhash

from harness import RINGSIDED, SANITIZED, nodes, ringside, run, write_cluster

MEMORY = 48 << 20


def cap_memory():
    if not SANITIZED:  # ASan reserves terabytes
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))


def refusal(*arguments, status=1, **options):
    return ringside(*arguments, status=status, preexec_fn=cap_memory, **options).stderr


def sparse(path, size):
    with open(path, "wb") as file:
        file.truncate(size)
    return path


def cluster(**settings):
    return json.dumps({"name": "kv", "changes": "immediate", "nodes": nodes(1), **settings})


def with_node(**fields):
    return {"nodes": [{"id": "a", **fields}]}


def with_services(count):
    return {"on_failure": "skip", **with_node(address="10.0.0.1"), "services": [
        {"address": "10.1.0.1", "protocol": "tcp", "port": i + 1} for i in range(count)]}


CASSANDRA = {"strategy": "cassandra", "hash": "cassandra_murmur3"}
SETTINGS = {
    "name": (63, lambda n: {"name": "x" * n}),
    "number": (65535, lambda n: {"number": n}),
    "id": (255, lambda n: with_node(id="x" * n)),
    "zone": (63, lambda n: with_node(zone="x" * n)),
    "address": (255, lambda n: with_node(address="x" * n)),
    "label": (255, lambda n: {"strategy": "twemproxy", "hash": "fnv1a_64",
                              **with_node(label="x" * n)}),
    "datacenter": (255, lambda n: {**CASSANDRA, **with_node(datacenter="x" * n, tokens="1")}),
    "replicas": (16, lambda n: {"replicas": n}),
    "weight": (1000000, lambda n: {"strategy": "jump", **with_node(weight=n)}),
    "partitions": (1 << 20, lambda n: {"strategy": "jump", "partitions": n}),
    "services": (256, with_services),
}


@pytest.mark.parametrize("name", SETTINGS)
def test_a_setting_is_taken_at_its_limit_and_refused_past_it(name):
    limit, settings = SETTINGS[name]
    ringside("lookup", "key", "--file", "-", stdin=cluster(**settings(limit)))
    message = refusal("lookup", "key", "--file", "-", stdin=cluster(**settings(limit + 1)))
    assert name in message and "limit" in message and str(limit) in message


TABLES = {
    "vnodes": ({"vnodes": 2 ** 24 + 1}, "limits of 1 to 16777216"),
    "ring": ({"vnodes": 2 ** 23 + 1, "nodes": nodes(2)}, "limit of 16777216"),
    "nginx": ({"strategy": "nginx", "hash": "nginx_crc32", **with_node(weight=104858)},
              "limit of 16777216"),
    "balanced": ({"strategy": "balanced", "partitions": 2 ** 20, "replicas": 5, "nodes": nodes(5)},
                 "4194304 owners"),
    "rendezvous": ({"strategy": "rendezvous", "nodes": nodes(16385)}, "limit of 1073741824"),
    "maglev": ({"strategy": "maglev", "partitions": 4, "nodes": nodes(5)}, "limit of one for each"),
    "replication": ({**CASSANDRA, "replication": "x" * 510 + ":1"}, "limit of 511 bytes"),
    "grace": ({"grace": "31d"}, "limits of 0s to 30d"),
    "safety_window": ({"safety_window": "99ms"}, "limit of 100ms"),
}


@pytest.mark.parametrize("name", TABLES)
def test_no_command_starts_on_a_ring_that_is_past_a_limit(store, name):
    settings, limit = TABLES[name]
    store.file.write_text(cluster(**settings))
    for command in ["plan"], ["analyze"], ["apply", "--store", store], ["ranges", "--file"]:
        assert limit in refusal(*command, store.file)
    assert not store.path.exists()


@pytest.mark.parametrize("kind", ["libmemcached", "twemproxy", "nginx", "cassandra", "redis"])
def test_a_large_import_is_refused_unread(tmp_path, kind):
    options = ["--replication", "simple:1"] if kind == "cassandra" else []
    file = sparse(tmp_path / "large", (64 << 20) + 1)
    assert "limit of 64 MiB" in refusal("import", "--from", kind, file, *options)


@pytest.mark.parametrize("pattern, size, limit", [
    ("*.snapshot", 2 << 30, "limit of 2048 MiB"), ("manifest", 1 << 20, "limit of 1 MiB")])
def test_a_large_file_in_a_store_is_refused_unread(store, pattern, size, limit):
    store.apply(nodes(1))
    sparse(next(store.path.glob(pattern)), size + 1)
    assert limit in refusal("lookup", "key", "--store", store, status=None)


def test_a_large_saved_plan_is_refused_unread(store, tmp_path):
    store.apply(nodes(1))
    assert "limit of" in refusal("apply", "--plan", sparse(tmp_path / "plan", 1 << 33),
                                 "--store", store)


def test_a_store_takes_256_rings_and_no_more(store):
    text = "ringside store 1\n" + "".join(f"ring {i} 1 {i:016x} r{i}\n" for i in range(255))
    store.path.mkdir()
    (store.path / "manifest").write_text(f"{text}checksum {xxhash.xxh3_64_hexdigest(text)}\n")
    store.apply(nodes(1), name="last", number=255)
    write_cluster(store.file, nodes(1), number=256)
    assert "limit of 256" in refusal("apply", store.file, "--store", store, status=3)


def test_an_endless_line_is_refused(store):
    file = write_cluster(store.file, nodes(1))
    line = "k" * (1 << 20)
    assert ringside("lookup", "--file", file, stdin=line + "\r\n").stdout == line + "\tn0\n"
    for command in ["lookup", "--file", file], ["analyze", file, "--trace", "-"]:
        assert "limit of 1048576 bytes" in refusal(*command, stdin=line * 64)
    assert "limit of 64" in refusal("analyze", file, "--trace", "-", stdin="key\n" + "1," * 65)


@pytest.mark.parametrize("arguments, limit", [
    (["lookup", "key", "--server", ",".join(["127.0.0.1"] * 65)], "limit of 64"),
    (["analyze", "file", *["--down", "n0"] * 65], "limit of 64"),
    (["migrate", "run", "--store", "none", "--tasks", 257, "--", "true"], "limit of 256"),
    (["status", "--store", "etcd://" + ",".join(["127.0.0.1"] * 17) + "/p"], "limit of 16"),
    (["status", "--store", "etcd://127.0.0.1/" + "p" * 256], "limit of 255"),
])
def test_an_option_past_its_limit_is_a_usage_error(server, arguments, limit):
    assert limit in refusal(*arguments, status=2)


@pytest.mark.parametrize("options, limit", [
    ([f"--listen=127.0.0.1:{7420 + i}" for i in range(33)], "limit of 32"),
    (["--listen", "127.0.0.1", "--queues", 65], "1 to 64"),
    (["--vhost", "port", "--mtu", 9001], "1280 to 9000"),
    (["--allow", ",".join(f"10.{i // 256}.{i % 256}.0/24" for i in range(257))], "limit of 256"),
    (["--", *["--no-huge"] * 129], "limit of 128"),
])
def test_the_daemon_refuses_an_option_past_its_limit(server, store, options, limit):
    assert limit in run(RINGSIDED, "--store", store, *options, status=2, cwd=store.path.parent,
                        preexec_fn=cap_memory).stderr

"""What `ringside import` accepts, reports and refuses."""

import json

import pytest
import yaml

from harness import ringside
from imports import CASES, answers, owners, pool, run_import, save_import, upstream

A, B, C = "a" * 40, "b" * 40, "c" * 40
SAMPLES = ["libmemcached-weights", "twemproxy-murmur-hashtag", "nginx-weights",
           "cassandra-nts-multi-dc", "redis-migrating"]


def master(name, address, slots="", flags="master", of="-"):
    return f"{name} {address}@17000 {flags} {of} 0 0 1 connected {slots}\n"


def ring_text(*rows, datacenter="dc1"):
    return "\n".join([f"Datacenter: {datacenter}", "==========",
                      "Address  Rack  Status State  Load  Owns  Token", *rows, ""])


def row(address, token, rack="r1 "):
    return f"{address}  {rack}Up     Normal  1.5 GiB    ?     {token}   "


def nodes_of(done):
    return {node["id"]: node for node in yaml.safe_load(done.stdout)["nodes"]}


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize("save", [
    lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    lambda text: text.replace("\n", "\r"),
    lambda text: "# from production\n\n" + text.replace("\n", "  \n\n").rstrip(),
], ids=["windows", "cr", "untidy"])
def test_a_file_as_people_save_it_gives_the_same_ring(name, save):
    case = CASES[name]
    text = case.path.read_text()
    assert (run_import(case.kind, save(text), *case.options).stdout
            == run_import(case.kind, text, *case.options).stdout)


@pytest.mark.parametrize("name", SAMPLES)
def test_a_stray_line_is_refused_and_never_skipped(name):
    case = CASES[name]
    lines = case.path.read_text().splitlines()
    for place in range(1, min(len(lines), 12)):
        text = "\n".join([*lines[:place], "what is this", *lines[place:], ""])
        done = run_import(case.kind, text, *case.options, status=1)
        assert not done.stdout and done.stderr.splitlines()[-1].split(":")[2].isdigit()


@pytest.mark.parametrize("kind, text, message", [
    ("libmemcached", "", "no servers"),
    ("libmemcached", "a:1\nb:2\na:1\n", '-:3: duplicate id "a:1"'),
    ("libmemcached", "a:11211:-1", 'weight "-1" is outside'),
    ("libmemcached", "a:11211:1o", 'weight "1o" is not a whole number'),
    ("libmemcached", "a:11211:1000001", "limits of 0 to 1000000"),
    ("libmemcached", "a:70000", 'port "70000"'),
    ("libmemcached", "2001:db8::1:11211", "needs its brackets"),
    ("libmemcached", "/run/memcached.sock", "Unix sockets"),
    ("libmemcached", "a,11211,2", '"11211" is not a host'),
    ("libmemcached", "\u00a0a:11211", "is not a host"),
    ("libmemcached", "a" * 300 + ":1", "limit of 255 bytes"),
    ("libmemcached", "a:1\n".encode("utf-16"), "save the file as UTF-8"),
    ("twemproxy", pool(["a:1:1"], distribution="random"), '-:2:3: distribution "random"'),
    ("twemproxy", pool(["a:1:1"], distribution="modula"), '"modula" is not supported'),
    ("twemproxy", pool(["a:1:1"], hash="hsieh"), 'not supported: "hsieh"'),
    ("twemproxy", pool(["a:1:1"], hashtag="xy"), 'unknown key: "hashtag"'),
    ("twemproxy", pool(["a:1:1"], hash_tag="x"), "not two ASCII characters"),
    ("twemproxy", pool(["a:1"]), "is not host:port:weight"),
    ("twemproxy", pool(["a:1:0"]), 'weight "0" is outside'),
    ("twemproxy", pool(["a:11211:1", "b:1:1 a"]), "the same label"),
    ("twemproxy", pool(["a:1:1"]) + "other: {}", "--pool: cache, other"),
    ("nginx", "upstream a { server a; }", "round robin"),
    ("nginx", "upstream a { hash $uri; server a; }", "without `consistent`"),
    ("nginx", upstream("ip_hash;"), '-:3: directive "ip_hash"'),
    ("nginx", upstream("include more.conf;"), '"include"'),
    ("nginx", upstream("server a backup;"), '"backup"'),
    ("nginx", upstream("server a", "server b;"), 'parameter "server"'),
    ("nginx", upstream("keepalive 8", "server b;"), '"keepalive"'),
    ("nginx", upstream("server a;")[:-2], "ends inside a block"),
    ("nginx", upstream("server a weight=1000000;"), "limit of 16777216"),
    ("nginx", "server a;", "no upstream block"),
    ("cassandra", ring_text(row("a", 2**100)), "-:4: token"),
    ("cassandra", ring_text(row("a", 2**100)), "RandomPartitioner"),
    ("cassandra", ring_text(row("a", "Token(bytes[6b])")), "ByteOrderedPartitioner"),
    ("cassandra", ring_text(row("a", 5), row("b", 5)), 'token 5 belongs to both "a" and "b"'),
    ("cassandra", ring_text("   9", row("a", 5)), "cut short"),
    ("cassandra", ring_text(row("a", 5), row("a", 6, "r2 ")), "another data centre, rack"),
    ("cassandra", ring_text(row("a", 5), datacenter="DC1"), '"dc1", which is not in the ring'),
    ("redis", master(A, "a:1", "0-9") + master(B, "b:1", "9-20"), "slot 9 belongs to both"),
    ("redis", master(A, "a:1", "0-16384"), "within 0-16383"),
    ("redis", master(A, ":7000", "0-16383"), "is not ip:port"),
    ("redis", master(A, "a:1")[:60], "cut short"),
    ("redis", master(A, "a:1") + master(A, "b:1"), "listed twice"),
], ids=lambda value: ascii(value)[:24])
def test_what_cannot_be_reproduced_is_refused_by_name(kind, text, message):
    options = ["--replication", "dc1:1"] if kind == "cassandra" else []
    done = run_import(kind, text, *options, status=1)
    assert message in done.stderr and not done.stdout


@pytest.mark.parametrize("kind, options, message", [
    ("envoy", [], "not one of: libmemcached, twemproxy, nginx, cassandra, redis"),
    ("cassandra", [], "--replication simple:3"),
    ("cassandra", ["--replication", "dc1:3/1"], "not a name and a whole number"),
    ("cassandra", ["--replication", "a:9,b:8"], "limit of 16"),
    ("redis", ["--pool", "a"], "only with twemproxy"),
])
def test_a_wrong_option_is_a_usage_error(kind, options, message):
    assert message in run_import(kind, "", *options, status=2).stderr


def test_files_past_a_limit_are_refused(tmp_path):
    many = "".join(f"h{i}:1\n" for i in range(65536))
    assert "limit of 65535" in run_import("libmemcached", many, status=1).stderr
    with open(tmp_path / "large", "wb") as large:
        large.truncate((64 << 20) + 1)
    for kind in "twemproxy", "redis":
        assert "limit" in ringside("import", "--from", kind, large.name, status=1).stderr


def test_pool_picks_one_of_several():
    pools = "other: {distribution: modula}\n" + pool(["a:1:1"])
    blocks = "http { upstream other { ip_hash; }\n" + upstream("server 'a:1'; # };") + "}"
    for kind, text in ("twemproxy", pools), ("nginx", blocks):
        ring = json.loads(run_import(kind, text, "--pool", "cache", "--json").stdout)
        assert (ring["name"], [node["id"] for node in ring["nodes"]]) == ("cache", ["a:1"])
        assert "other, cache" in run_import(kind, text, "--pool", "x", status=1).stderr


def test_a_tie_is_reported_and_goes_as_in_the_original(tmp_path):
    for kind, text, winner in [
            ("libmemcached", "cache-712:11211\ncache-590:11211", "cache-712:11211"),
            ("twemproxy", pool(["a:1:1 cache-712", "b:1:1 cache-590"]), "cache-590")]:
        done = run_import(kind, text)
        assert "tie for point 1296976496" in done.stderr
        assert f"{1296976496:08x}ffffffff\t{winner}\n" in ringside(
            "ranges", "--file", "-", stdin=done.stdout).stdout


def test_a_weight_that_rounds_to_no_points_is_reported():
    done = run_import("twemproxy", pool(["a:1:1 light", "b:1:1000 heavy"]))
    assert "light owns no keys" in done.stderr
    ranges = ringside("ranges", "--file", "-",
                      stdin=done.stdout.replace("replicas: 1", "replicas: 2")).stdout
    assert [line.split("\t")[1] for line in ranges.splitlines()] == ["heavy"] * (316 + 1)


@pytest.mark.parametrize("kind, text, options, value", [
    ("twemproxy", pool(["a:1:1"]), [], 0xcef6bb89),
    ("twemproxy", pool(["a:1:1"]), ["--unsigned-char"], 0xcfa40d89),
    ("cassandra", ring_text(row("a", 0)), ["--replication", "simple:1"], -5777272221172978824),
], ids=["signed", "unsigned", "cassandra"])
def test_high_bytes_hash_as_on_the_named_platform(kind, text, options, value, tmp_path):
    file = save_import(tmp_path / "ring.yaml", kind, text, *options)
    assert f"value   {value}\n" in ringside("lookup", "--explain", "--file", file, "café").stdout


def test_redis_hash_tags_have_their_corners(tmp_path):
    slots = {b"123456789": 12739, b"foo{bar}{zap}": 5061, b"a{}b}": 14284, b"{}{x}": 3257,
             b"{x": 11068, b"a}b{c": 13587, b"a{{b}}c": 6215}
    found = answers(slots, "--file", CASES["redis-even"].imported(tmp_path / "ring.yaml"))
    assert [int(each["hash"], 16) >> 50 for each in found] == list(slots.values())


def test_redis_migrations_gaps_and_replicas_are_kept_and_reported():
    done = run_import("redis", (
        master(A, "2001:db8::1:7000", f"0-99 200 300-399 [200->-{B}]", "myself,master")
        + master(C, "c:1", flags="slave", of=B) + master(B, "b:1", "100-199 201-299 400-16382")
        + master("d" * 40, ":0", flags="master,noaddr") + "vars currentEpoch 2 lastVoteEpoch 0"))
    for note in "slot 200 is migrating", "slots 16383-16383 are unassigned", "master,noaddr":
        assert note in done.stderr
    assert nodes_of(done)["2001:db8::1:7000"]["address"] == "[2001:db8::1]:7000"
    ranges = ringside("ranges", "--file", "-", stdin=done.stdout).stdout.splitlines()
    assert [(int(line[:16], 16) >> 50, line[17:]) for line in ranges] == [
        (99, "2001:db8::1:7000"), (199, "b:1,c:1"), (200, "2001:db8::1:7000"), (299, "b:1,c:1"),
        (399, "2001:db8::1:7000"), (16382, "b:1,c:1"), (16383, "")]


def test_nodetool_columns_may_merge_and_tokens_survive_json():
    done = run_import("cassandra", (
        ring_text(f"  {2**63 - 1}", row("2001:db8::1", 2**63 - 1, "long-rack-name-1a"))
        + ring_text(row("b", -2**63 + 1, "Normal Up "), datacenter="us west")),
        "--replication", "dc1:1, us west:1", "--json")
    assert [(node["id"], node["zone"], node["tokens"]) for node in nodes_of(done).values()] == [
        ("2001:db8::1", "dc1/long-rack-name-1a", "9223372036854775807"),
        ("b", "us west/Normal Up", "-9223372036854775807")]


def test_cassandra_replicas_are_those_of_a_plain_walk(rng, tmp_path):
    for _ in range(15):
        sites = {f"n{i}": (f"dc{i % 3}", f"r{rng.randrange(rng.randint(1, 4))}")
                 for i in range(rng.randint(3, 20))}
        factors = {"dc0": rng.randint(1, 5), "dc1": rng.randint(0, 5), "dc2": rng.randint(0, 5)}
        ring = sorted((rng.getrandbits(64) - 2**63, node)
                      for node in sites for _ in range(rng.randint(1, 4)))

        def walk(start):
            chosen = []
            for _, node in ring[start:] + ring[:start]:
                dc = sites[node][0]
                taken = [sites[each] for each in chosen if sites[each][0] == dc]
                spare = factors[dc] - len({site for site in sites.values() if site[0] == dc})
                if node not in chosen and len(taken) < factors[dc] and (
                        sites[node] not in taken or len(taken) - len(set(taken)) < spare):
                    chosen.append(node)
            return ",".join(chosen)

        text = "".join(ring_text(*(row(node, token, sites[node][1]) for token, node in ring
                                   if sites[node][0] == dc), datacenter=dc) for dc in factors)
        file = save_import(tmp_path / "ring.yaml", "cassandra", text, "--replication",
                           ",".join("%s:%d" % each for each in factors.items()))
        for line in ringside("ranges", "--file", file).stdout.splitlines():
            assert line[17:] == walk(sum(token + 2**63 < int(line[:16], 16) for token, _ in ring))


def test_a_twemproxy_socket_is_labelled_by_its_path_and_a_colon(tmp_path):
    keys = [b"%d" % i for i in range(200)]
    found = [owners(keys, "--file", save_import(tmp_path / "ring.yaml", "twemproxy",
                                                pool([server, "a:1:1"])))
             for server in ("/run/mc:1", "'b:1:1 /run/mc:'")]
    assert [row == ["/run/mc"] for row in found[0]] == [row == ["/run/mc:"] for row in found[1]]

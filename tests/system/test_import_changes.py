"""Planning, analysing and changing a ring once it is imported."""

import collections

import pytest

from harness import ringside, ringside_json
from imports import CASES, owners, pool, run_import, save_import

SAMPLES = ["libmemcached-equal-25", "twemproxy-murmur-hashtag", "nginx-down",
           "cassandra-nts-racks", "redis-failover-gaps"]
each_sample = pytest.mark.parametrize("case", [CASES[name] for name in SAMPLES], ids=SAMPLES)


def edited(file, old, new):
    assert old in file.read_text()
    copy = file.with_name("edited.yaml")
    copy.write_text(file.read_text().replace(old, new))
    return copy


def ranges(*source):
    lines = ringside("ranges", *source).stdout.splitlines()
    return [(int(line[:16], 16), line[17:]) for line in lines]


def shares(table):
    found, previous = collections.Counter(), -1
    for last, row in table:
        for node in filter(None, row.split(",")):
            found[node] += (last - previous) / 2**64
        previous = last
    return found


@each_sample
def test_analyze_and_explain_show_the_imported_ring(case, store, tmp_path):
    ringside("apply", case.imported(tmp_path / "ring.yaml"), "--store", store)
    report = ringside_json("analyze", "--store", store, "--html", tmp_path / "page.html")
    assert {node["id"]: node["share"] for node in report["by_node"] if node["share"]} == (
        pytest.approx(dict(shares(ranges("--store", store)))))
    assert [row["strategy"] for row in report["strategies"] if row["current"]] == [case.kind]
    assert not [row for row in report["strategies"] if "error" in row and row["strategy"] != "jump"]
    assert report["recommendation"]["strategy"] in ("balanced", case.kind, None)
    key = case.keys[-1]
    explained = ringside_json("lookup", "--explain", "--hex", key.hex(), "--store", store)
    assert [step["id"] for step in explained["steps"]] == owners([key], "--store", store)[0]


@each_sample
def test_balanced_keeps_the_hash_and_splits_none_of_its_values(case, store, tmp_path):
    file = case.imported(tmp_path / "ring.yaml")
    ringside("apply", file, "--store", store)
    file = edited(file, f"strategy: {case.kind}", "strategy: balanced")
    ringside("apply", file, "--store", store, "--yes")
    low_bits = (1 << {"redis": 50, "cassandra": 0}.get(case.kind, 32)) - 1
    table = ranges("--store", store)
    # nginx's empty key has the very last hash to itself.
    assert all(last & low_bits == low_bits for last, _ in table if last != 2**64 - 2)
    assert ringside_json("plan", file, "--store", store)["balance"]["after"]["copies"][
        "max_over_fair"] < 1.01
    file.write_text(ringside("export", "--store", store).stdout)
    assert ranges("--file", file) == table


@pytest.mark.parametrize("name", ["libmemcached-equal-25", "nginx-equal-25"])
def test_balanced_moves_only_the_excess(name, store, tmp_path):
    file = CASES[name].imported(tmp_path / "ring.yaml")
    ringside("apply", file, "--store", store)
    excess = sum(max(0, share - 1 / 25) for share in shares(ranges("--store", store)).values())
    file = edited(file, f"strategy: {CASES[name].kind}", "strategy: balanced")
    moved = ringside_json("plan", file, "--store", store)["copies_moved"]
    assert moved == pytest.approx(excess, abs=25 / 65536) and moved < 0.05


def test_a_plan_shows_keys_moving_between_servers_that_stay(tmp_path):
    file = save_import(tmp_path / "ring.yaml", "twemproxy", pool(["h:1:1 a", "h:2:2 b"]))
    grown = edited(file, "nodes:\n", "nodes:\n  - {id: c, weight: 5}\n")
    for each, points in (file, [104, 212]), (grown, [60, 120, 300]):
        counts = collections.Counter(row for _, row in ranges("--file", each)[:-1])
        assert [counts[node] for node in sorted(counts)] == points
    assert ringside_json("plan", grown, "--from", file)["copies_moved"] > shares(
        ranges("--file", grown))["c"] + 0.01


def test_a_narrow_hash_is_measured_over_its_real_range():
    done = run_import("twemproxy", pool([f"h{i}:1:1" for i in range(4)], hash="crc32"))
    assert "skewed" in done.stderr
    report = ringside_json("analyze", "-", stdin=done.stdout)
    assert sorted(node["share"] for node in report["by_node"]) == [0, 0, 0, 1]


@pytest.mark.parametrize("name, old, new, message", [
    ("libmemcached-weights", "hash: md5", "hash: xxh3", "it needs hash: md5"),
    ("libmemcached-weights", "seed: 0", "seed: 1", "takes no seed"),
    ("nginx-equal-25", "weight: 1", "weight: 1.5", "not a whole number"),
    ("redis-even", 'hash_tag: "{}"', "", "needs hash_tag"),
    ("redis-even", "strategy: redis", "strategy: balanced\npartitions: 65536", "up to 16384"),
    ("redis-migrating", "replicas: 2", "replicas: 1", "more nodes than replicas"),
    ("cassandra-nts-racks", "replicas: 3", "replicas: 2", "adds up to 3"),
    ("cassandra-nts-racks", "nodes:", "nodes:\n  - {id: new, zone: r1}", '"new" has no tokens'),
])
def test_an_edit_that_the_scheme_cannot_follow_is_refused(name, old, new, message, tmp_path):
    file = edited(CASES[name].imported(tmp_path / "ring.yaml"), old, new)
    assert message in ringside("ranges", "--file", file, status=1).stderr

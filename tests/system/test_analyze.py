"""`analyze`: balance, outages, the sweep and the comparison."""

import statistics

import pytest
from pytest import approx

from harness import nodes, ringside, ringside_json, write_cluster


@pytest.fixture
def analyze(tmp_path):
    def analyze(members, *options, **settings):
        file = write_cluster(tmp_path / "ring.json", members, **{"partitions": 1024, **settings})
        return ringside_json("analyze", file, *options)
    return analyze


def fullest(row):
    return row["balance"]["copies"]["max_over_fair"]


def test_shares_are_the_sums_of_the_ranges(store):
    store.apply(nodes(9, 3), replicas=3, vnodes=16)
    shares, end = {node["id"]: 0 for node in nodes(9)}, -1
    for line in ringside("ranges", "--store", store).stdout.splitlines():
        last, owners = line.split("\t")
        assert len({int(owner[1:]) % 3 for owner in owners.split(",")}) == 3
        for owner in owners.split(","):
            shares[owner] += (int(last, 16) - end) / 2 ** 64
        end = int(last, 16)
    report = ringside_json("analyze", "--store", store)
    assert {node["id"]: node["share"] for node in report["by_node"]} == approx(shares)
    mean = statistics.mean(shares.values())
    assert report["balance"]["hash_space"]["copies"] == {
        "max_over_fair": approx(max(shares.values()) / mean),
        "cv": approx(statistics.pstdev(shares.values()) / mean),
        "fullest": max(shares, key=shares.get)}


def test_a_zone_down_costs_a_copy_and_two_cost_the_majority(analyze):
    outages = analyze(nodes(9, 3), replicas=3)["outages"]
    assert [outage["down"] for outage in outages[1:]] == ["zone z0", "zone z1", "zone z2"]
    assert [outages[1][key] for key in ("copy_down", "majority_down", "heirs")] == approx([1, 0, 6])
    report = analyze(nodes(9, 3), "--down-zone", "z0", "--down-zone", "z1", "--down", "n2",
                     replicas=3)
    [outage] = report["outages"]
    assert outage["nodes"] == 7 and outage["majority_down"] == approx(1)
    assert outage["all_down"] == approx(report["by_node"][2]["share"])


def test_the_sweep_recommends_the_fewest_vnodes_that_meet_the_target(analyze):
    report = analyze(nodes(6), "--target", 1.1, vnodes=3, partitions=65536)
    sweep = {row["vnodes"]: row for row in report["sweep"]}
    assert list(sweep) == [1, 2, 3] + [2 ** power for power in range(2, 13)]
    assert all(row["tokens"] == 6 * vnodes and row["lookup_ns"] > 0
               and row["snapshot_bytes"] > 8 * row["tokens"] for vnodes, row in sweep.items())
    best = report["recommendation"]["vnodes"]
    assert fullest(sweep[best // 2]) > 1.1 >= max(fullest(sweep[n]) for n in sweep if n >= best)
    assert analyze(nodes(6), "--target", 1.1, vnodes=best)["recommendation"]["keep"]
    assert analyze(nodes(8), "--target", 1.0001)["recommendation"]["strategy"] == "balanced"


def test_every_strategy_and_modulo_face_the_same_change(analyze, store):
    store.apply(nodes(19))
    report = analyze(nodes(20), "--store", store)
    assert [change["name"] for change in report["changes"]] == ["given", "join", "leave"]
    moved = {row["strategy"]: row["changes"]["given"]["copies_moved"]
             for row in report["strategies"]}
    assert moved.pop("hash % N") == approx(0.95)
    strategies = ["ring", "balanced", "rendezvous", "jump", "maglev"]
    assert moved == approx(dict.fromkeys(strategies, 0.05), abs=0.04)


def test_a_change_that_a_strategy_refuses_spoils_only_its_own_row(analyze):
    rows = {row["strategy"]: row["changes"]["leave"]
            for row in analyze(nodes(5), "--remove", "n1")["strategies"]}
    assert [name for name, row in rows.items() if "error" in row] == ["jump"]


@pytest.mark.parametrize("members", [[], nodes(1), [{"id": "idle", "weight": 0}]])
def test_the_smallest_rings_are_analysed(tmp_path, members):
    file = write_cluster(tmp_path / "ring.json", members, replicas=2, partitions=64)
    text = ringside("analyze", file, "--trace", "-", stdin="a\nb\n").stdout
    assert ("Keep this placement" if members == nodes(1) else "No key has an owner") in text


@pytest.mark.parametrize("option", ["--down", "--down-zone", "--remove"])
def test_an_unknown_name_is_refused(tmp_path, option):
    file = write_cluster(tmp_path / "ring.json", nodes(3, 3))
    assert '"n9"' in ringside("analyze", file, option, "n9", status=1).stderr

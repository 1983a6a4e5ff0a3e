"""Answers recorded from the original programs, by every path that a lookup can take."""

import json
import socket

import pytest

import network
import wire
from harness import ringside
from imports import CASES, VECTORS, answers, owners, table
from runner.rig import Daemon

each_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


def test_every_recorded_case_is_found():
    assert len(CASES) == 24


@each_case
def test_a_file_a_store_and_its_export_give_the_recorded_owners(case, store, tmp_path):
    file = case.imported(tmp_path / "ring.yaml")
    assert case.as_recorded(owners(case.keys, "--file", file)) == case.expected
    ringside("apply", file, "--store", store)
    assert case.as_recorded(owners(case.keys, "--store", store)) == case.expected
    exported = ringside("export", "--store", store).stdout
    assert file.read_text().endswith(exported)
    ringside("apply", "-", "--store", store, stdin=ringside("export", "--store", store,
                                                            "--json").stdout)
    assert store.epoch() == 1


def test_a_dpdk_port_gives_the_recorded_owners(store, tmp_path, server, client):
    for number, case in enumerate(CASES.values()):
        file = case.imported(tmp_path / "ring.yaml", "--name", case.name, "--number", number)
        ringside("apply", file, "--store", store)
    network.connect(server, client)

    def ask(number, keys):
        through = client.socket(socket.AF_INET, socket.SOCK_DGRAM)
        return wire.ask(("10.9.0.1", 7420), *keys, ring=number, pad=1400, through=through).owners

    with Daemon(store, "--interface", "server0", "--address", "10.9.0.1/24"):
        for number, case in enumerate(CASES.values()):
            with client.entered():  # this client hashes the keys itself
                rows = owners(case.keys, "--server", "10.9.0.1", "--ring", case.name)
            assert case.as_recorded(rows) == case.expected, case.name
            keys, expected = zip(*(pair for pair in zip(case.keys, case.expected)
                                   if len(pair[0]) <= 1024))
            rows = []
            while len(rows) < len(keys):
                batch = keys[len(rows):][:8]
                rows += ask(number, batch if sum(map(len, batch)) < 1300 else batch[:1])
            assert case.as_recorded(rows) == list(expected), case.name


@pytest.mark.parametrize("name, recorded, value_of", [
    ("cassandra-nts-racks", "cassandra/tokens.tsv", lambda hashed: hashed - 2**63),
    ("redis-even", "redis-cluster/keyslot.tsv", lambda hashed: hashed / 2**50),
])
def test_hashes_are_the_recorded_tokens_and_slots(name, recorded, value_of, tmp_path):
    keys, values = zip(*table(VECTORS / recorded))
    found = answers(keys, "--file", CASES[name].imported(tmp_path / "ring.yaml"))
    assert [value_of(int(each["hash"], 16)) for each in found] == list(map(int, values))


def test_equal_servers_get_the_recorded_number_of_points():
    for line in (VECTORS / "ketama-libmemcached/equal-weight-points.tsv").read_text().splitlines():
        count, points = map(int, line.split("\t"))
        ring = {"name": "cache", "strategy": "libmemcached", "hash": "md5",
                "nodes": [{"id": f"h{i}:11211"} for i in range(count)]}
        ranges = ringside("ranges", "--file", "-", stdin=json.dumps(ring)).stdout.splitlines()
        assert [line[17:] for line in ranges[:-1]].count("h0:11211") == points

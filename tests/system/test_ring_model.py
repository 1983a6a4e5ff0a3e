"""The `ring` strategy against a model that follows the rule word for word."""

import bisect
import collections
import math

import pytest
from xxhash import xxh3_64_intdigest as xxh3

from harness import lookup, owner_ids, ringside, write_cluster


def model(members, replicas, vnodes, seed):
    """Every token with its row, in order."""
    members = [node for node in members if node["weight"]]
    zone = {node["id"]: node.get("zone") for node in members}
    tokens = sorted((xxh3(f"{node['id']}#{i}".encode(), seed), node["id"].encode(), i)
                    for node in members
                    for i in range(max(1, math.floor(node["weight"] * vnodes + 0.5))))
    clockwise = [node_id.decode() for _, node_id, _ in tokens] * 2
    table = []
    for rank, (token, _, _) in enumerate(tokens):
        row = [clockwise[rank]]
        while len(row) < min(replicas, len(members)):
            held = collections.Counter(zone[node] for node in row)
            fewest = min(held[zone[node]] for node in zone if node not in row)
            row.append(next(node for node in clockwise[rank:]
                            if node not in row and held[zone[node]] == fewest))
        table.append((token, row))
    return table


def check(path, members, replicas, vnodes, seed):
    write_cluster(path, members, replicas=replicas, vnodes=vnodes, seed=seed)
    table = model(members, replicas, vnodes, seed)
    expected = [f"{token:016x}\t{','.join(row)}" for token, row in table]
    assert ringside("ranges", "--file", path).stdout.splitlines() == \
        expected + ["f" * 16 + expected[0][16:]]
    return table


@pytest.mark.parametrize("zones", [0, 1, 2, 3, 5, 12])
def test_rows_follow_the_rule_for_any_zones_weights_and_replicas(tmp_path, rng, zones):
    for _ in range(20):
        members = [{"id": f"{rng.choice(['n', 'é', 'N', '1'])}{i}",
                    "weight": rng.choice([0, 0.01, 0.5, 1, 1, 2.5, 4]) if i else 1,
                    **({"zone": f"z{int(rng.triangular(0, zones, 0))}"} if zones else {})}
                   for i in range(rng.randint(1, 22))]
        check(tmp_path / "c.json", members, rng.choice([1, 2, 3, 3, 4, 5, 7, 16]),
              rng.choice([1, 3, 11]), rng.choice([0, 1, 2**64 - 1]))


def test_a_lone_zone_is_in_every_row(tmp_path):
    members = [{"id": f"n{i}", "zone": f"z{i // 100}", "weight": 1} for i in range(201)]
    assert all("n200" in row for _, row in check(tmp_path / "c.json", members, 3, 3, 0))


def test_keys_of_any_bytes_and_length_get_the_model_s_owners(tmp_path, rng):
    members = [{"id": f"n{i}", "zone": f"z{i % 2}", "weight": 1} for i in range(6)]
    table = check(tmp_path / "c.json", members, 3, 128, 99)
    keys = [rng.randbytes(size) for size in [*range(300), 1024, 5000]] + [b"caf\xc3\xa9", b"\0\0"]
    answers = lookup("--file", tmp_path / "c.json", "--hex",
                     stdin="".join(key.hex() + "\n" for key in keys))
    assert [answer["hash"] for answer in answers] == [f"{xxh3(key, 99):016x}" for key in keys]
    assert [owner_ids(answer) for answer in answers] == \
        [table[bisect.bisect_left(table, (xxh3(key, 99),)) % len(table)][1] for key in keys]


def test_a_hash_tag_selects_the_bytes_that_are_hashed(tmp_path):
    path = write_cluster(tmp_path / "c.json", [{"id": "a"}], hash_tag="{}")
    hashed = {"x{a}{b}": "a", "{{a}}": "{a", "{}{a}": "{}{a}", "a}{": "a}{", "{a": "{a"}
    assert [answer["hash"] for answer in lookup("--file", path, *hashed)] == \
        [f"{xxh3(part.encode()):016x}" for part in hashed.values()]

"""Rendezvous, jump and maglev, written again from docs/placement.md in the plainest way."""

import collections
import itertools
import math

import pytest
import xxhash

from harness import ringside, write_cluster

WORD = 2**64


def mix(value):
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9 % WORD
    value = (value ^ value >> 27) * 0x94d049bb133111eb % WORD
    return value ^ value >> 31


def stream(state):
    return (mix((state + i * 0x9e3779b97f4a7c15) % WORD) for i in itertools.count(1))


def node_key(node, seed):
    return xxhash.xxh3_64_intdigest(node["id"].encode(), seed)


def partition_keys(partitions, seed):
    return [xxhash.xxh3_64_intdigest(p.to_bytes(4, "little"), seed) for p in range(partitions)]


def by_score(nodes, key, seed):
    def score(node):
        return -math.log(1 - (mix(key ^ node_key(node, seed)) >> 11) / 2**53) / node["weight"]
    return sorted(nodes, key=score)


def rendezvous(nodes, partitions, seed):
    return [by_score(nodes, key, seed) for key in partition_keys(partitions, seed)]


def jump_hash(key, buckets):
    bucket, following = -1, 0
    while following < buckets:
        bucket = following
        key = (key * 2862933555777941757 + 1) % WORD
        following = int((bucket + 1) * (2**31 / ((key >> 33) + 1)))
    return bucket


def jump(nodes, partitions, seed):
    for key in partition_keys(partitions, seed):
        keys, order = list(itertools.islice(stream(key), 32)), []
        for i, node in enumerate(nodes):
            places = (j for j in range(min(i + 1, 32)) if jump_hash(keys[j], i - j + 1) == i - j)
            order.insert(next(places, 32), node)
        yield order[:32] + by_score(order[32:], key, seed)


def maglev(nodes, partitions, seed):
    walks, table = {}, [None] * partitions
    for node in nodes:
        numbers = ((n >> 32) * partitions >> 32 for n in stream(node_key(node, seed)))
        start = next(numbers)
        step = next(n for n in numbers if math.gcd(n, partitions) == 1)
        walks[node["id"]] = (at % partitions for at in itertools.count(start, step))
    turns = sorted((t / node["weight"], node["id"], node) for node in nodes
                   for t in range(partitions))
    for _, name, node in turns[:partitions]:
        table[next(at for at in walks[name] if table[at] is None)] = node
    return [{node["id"]: node for node in table[p:] + table[:p]}.values()
            for p in range(partitions)]


def row(order, replicas):
    seen = collections.defaultdict(itertools.count)
    by_round = sorted(order, key=lambda node: next(seen[node["zone"]]))
    return ",".join(node["id"] for node in by_round[:replicas])


@pytest.mark.parametrize("model", [rendezvous, jump, maglev])
def test_the_documented_rule_gives_the_same_table(model, tmp_path, rng):
    for count in 1, 3, 9, 20, 45, 70:
        replicas, partitions = rng.randint(1, 7), rng.randint(70, 100)
        seed, zones = rng.randrange(WORD), "aaaaaaaaaaaabbbbbbcdef"[:rng.randint(12, 22)]
        nodes = [{"id": f"n{rng.random()}", "zone": rng.choice(zones),
                  "weight": 1 if model is jump else rng.choice([0.1, 1, 2.5, 4])}
                 for _ in range(count)]
        idle = {"id": "idle", "zone": "0", "weight": 0}
        file = write_cluster(tmp_path / "cluster.json", [idle, *nodes], replicas=replicas,
                             strategy=model.__name__, partitions=partitions, seed=seed)
        expected = [f"{((p + 1) * WORD - 1) // partitions:016x}\t{row(order, replicas)}"
                    for p, order in enumerate(model(nodes, partitions, seed))]
        assert ringside("ranges", "--file", file).stdout.splitlines() == expected

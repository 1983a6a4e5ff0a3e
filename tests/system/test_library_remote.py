"""The UDP client, inside a running `ringside lookup`, against daemons and a faulty relay."""

import json
import shutil
import struct
import subprocess
import threading

import pytest

from harness import RINGSIDE, Store, lookup, nodes, ringside
from library_rig import DESCRIBE, HASHES, NODES, Server, forward, patched, relay

MANY = "".join(f"key{i}\n" for i in range(3000))


def without_heat(answer):
    """A daemon flags the keys that it is often asked for, which a store cannot."""
    return {name: value for name, value in answer.items() if (name, value) != ("flags", ["hot"])}


def served(servers, *keys, **options):
    return [without_heat(answer) for answer in lookup("--server", servers, *keys, **options)]


class Session(subprocess.Popen):
    """One client, which lives from key to key."""

    def __init__(self, *servers):
        super().__init__([RINGSIDE, "lookup", "--json", "--server", ",".join(servers)], text=True,
                         stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)

    def ask(self, key):
        """The answer, or else the message that the client ended with."""
        print(key, file=self.stdin, flush=True)
        line = self.stdout.readline()
        return without_heat(json.loads(line)) if line else self.stderr.read()


@pytest.fixture
def daemon(store):
    store.apply(nodes(200, 4), replicas=3)
    with Server(store) as server:
        yield server


def test_answers_are_right_through_loss_delay_duplicates_and_noise(store, daemon, rng):
    held, sizes = [], []

    def handle(request):
        sizes.append(len(request))
        reply, luck = forward(daemon, request), rng.random()
        noise = [rng.randbytes(60), reply[:47], patched(reply, 8, rng.randbytes(4)),
                 patched(reply, 5, b"\x85"), patched(reply, 46, b"\xff")]
        if luck < 0.2:
            held.extend([reply] * (luck < 0.1))
            return noise
        late = [held.pop()] if held and luck > 0.7 else []
        return [rng.choice(noise), reply, reply, *late]

    with relay(handle) as address:
        assert served(address, stdin=MANY) == lookup("--store", store, stdin=MANY)
    assert max(sizes) == 1232
    assert len(sizes) < 150  # keys go in batches, and the node table is kept


LIES = {
    "unknown node": (HASHES, lambda reply: patched(reply, 50, b"\xf0\xff"), "not valid"),
    "unknown role": (HASHES, lambda reply: patched(reply, 48, b"\x70"), "not valid"),
    "gap in a row": (HASHES, lambda reply: patched(reply, 48, b"\x00"), "not valid"),
    "no rows": (HASHES, lambda reply: patched(reply, 14, b"\0\0"), "not valid"),
    "extra rows": (HASHES, lambda reply: patched(reply, 14, b"\2\0") + reply[48:], "not valid"),
    "status": (HASHES, lambda reply: patched(reply, 7, b"\3"), "malformed"),
    "lineage": (HASHES, lambda reply: patched(reply, 24, b"stranger"), "another lineage"),
    "digest": (HASHES, lambda reply: patched(reply, 32, b"whatever"), "keeps changing"),
    "cut page": (NODES, lambda reply: reply[:-3], "not valid"),
    "empty page": (NODES, lambda reply: reply[:48], "not valid"),
    "disorder": (NODES, lambda reply: patched(reply, 48, b"\xf0\xff"), "not valid"),
    "cut description": (DESCRIBE, lambda reply: reply[:100], "cut short"),
    "unknown hash": (DESCRIBE, lambda reply: patched(reply, 56, b"\x7f"), "unknown hash"),
}


def test_a_lie_is_an_error_and_an_honest_server_is_then_used(store, daemon):
    expected = lookup("--store", store, "k")
    for name, (operation, lie, message) in LIES.items():
        def handle(request):
            reply = forward(daemon, request)
            return [lie(reply) if request[5] == operation else reply]

        with relay(handle) as liar:
            done = ringside("lookup", "--server", liar, "k", status=1)
            assert message in done.stderr and not done.stdout, name
            assert served(f"{liar},{daemon.name}", "k") == expected, name


@pytest.mark.parametrize("operation", [NODES, HASHES])
@pytest.mark.parametrize("change", [{"replicas": 7}, {"replicas": 3, "seed": 9}])
def test_a_ring_that_changes_between_requests_is_not_mixed(store, daemon, operation, change):
    seen, keys = [], MANY.split()[:1000]

    def handle(request):
        if request[5] == operation and request not in seen:
            seen.append(request)
            if len(seen) == 2:
                store.apply([{**node, "address": "moved:1"} for node in nodes(230, 4)[20:]],
                            "--yes", **change)
                daemon.await_epoch(2)
        return [forward(daemon, request)]

    with relay(handle) as address:
        answers = served(address, *keys)
    assert answers[0]["epoch"] == 2
    assert answers == lookup("--store", store, *keys)


def test_rows_that_widen_under_one_node_table_are_asked_for_again(store, daemon):
    def handle(request):
        reply = forward(daemon, request)
        return [patched(reply, 46, b"\1") if request[5] != HASHES else reply]

    with relay(handle) as address:
        assert served(address, stdin=MANY) == lookup("--store", store, stdin=MANY)


def test_keys_are_sent_while_the_ring_changes_its_hash(store, daemon):
    changing, long_key = threading.Event(), "k" * 1025

    def handle(request):
        reply = forward(daemon, request)
        if changing.is_set() and request[5] == HASHES:
            return [patched(patched(reply[:48], 7, b"\6"), 14, struct.pack("<H", 0))]
        if changing.is_set() and request[5] == DESCRIBE:
            reply[56] |= 128
        return [reply]

    with relay(handle) as address, Session(address) as session:
        before = [session.ask(key) for key in ("k", long_key)]
        assert before == lookup("--store", store, "k", long_key)
        changing.set()
        assert session.ask("k") == before[0]
        keys = MANY + "k" * 1024
        assert served(address, stdin=keys) == lookup("--store", store, stdin=keys)
        assert "1024 bytes" in ringside("lookup", "--server", address, long_key, status=2).stderr
        changing.clear()
        assert session.ask(long_key) == before[1]


def test_the_client_fails_over_but_never_to_an_older_epoch(store, daemon, tmp_path):
    behind = Store(tmp_path / "behind")
    shutil.copytree(store, behind)
    store.apply(nodes(201, 4), replicas=3)
    daemon.await_epoch(2)
    with Server(behind) as old, Server(store) as spare, relay(lambda _: []) as silent, \
            Session(silent, daemon.name, old.name, spare.name) as session:
        assert session.ask("k")["epoch"] == 2
        daemon.stop()
        assert session.ask("k")["epoch"] == 2
        spare.stop()
        assert "epoch 1, older than the 2 already seen" in session.ask("k")


def test_another_lineage_is_an_error_even_at_a_later_epoch(daemon, tmp_path):
    other = Store(tmp_path / "other")
    for count in (201, 200):
        other.apply(nodes(count, 4), replicas=3)
    with Server(other) as stranger, Session(daemon.name, stranger.name) as session:
        assert session.ask("k")["epoch"] == 1
        daemon.stop()
        assert "another lineage" in session.ask("k")


def test_silence_ends_in_a_time_out_after_a_bounded_number_of_requests():
    requests = []
    with relay(lambda request: requests.append(request) or []) as silent:
        assert "no reply within 250 ms" in ringside("lookup", "--server", silent, "k",
                                                    status=1).stderr
    assert len(requests) == 3 * 4

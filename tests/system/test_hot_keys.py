"""Hot keys: found by sampling, shown by `top` and the metrics, and flagged in replies."""

import contextlib
import socket

import pytest

from harness import LOAD, lookup, nodes, owner_ids, ringside, ringside_json, run, wait_until
from runner.rig import Daemon, Process, free_port

HOT = "hot\x1bkey"


@contextlib.contextmanager
def loaded_daemon(store, *options, offer=("--rate", 5000)):
    """A fifth of the lookups are for one key. Gives the daemon and its address."""
    keys = store.path.with_suffix(".keys")
    keys.write_text("".join(f"{HOT}\n" if i % 5 == 0 else f"key{i}\n" for i in range(50000)))
    address = f"127.0.0.1:{free_port(socket.SOCK_DGRAM)}"
    with Daemon(store, "--listen", address, *options) as daemon:
        with Process(LOAD, "--server", address, "--keys", keys, "--store", store,
                     "--duration", "60s", *offer) as load:
            wait_until(lambda: daemon.metric("lookups_total"), "the load to start")
            yield daemon, address
            assert load.stop() == 0, load.log()  # a hot flag is not a wrong answer


def top(daemons, *options):
    addresses = ",".join(f"127.0.0.1:{daemon.http_port}" for daemon in daemons)
    return ringside_json("top", "--metrics", addresses, *options)["rings"][0]["keys"]


@pytest.mark.parametrize("offer", [("--rate", 5000), ("--rate", 20, "--batch", 100)])
def test_a_key_with_a_fifth_of_requests_is_shown_and_flagged(store, offer):
    store.apply(nodes(12, 3), replicas=3)
    [expected] = lookup(HOT, "--store", store)
    with loaded_daemon(store, offer=offer) as (daemon, address):
        def hot_keys():
            return [key for key in top([daemon]) if key["hot"] and 0.15 < key["share"] < 0.25]

        [key] = wait_until(hot_keys, "the hot key")
        assert (key["hash"], key["owners"]) == (expected["hash"], owner_ids(expected))
        assert [answer.get("flags") for answer in lookup(HOT, "key1", "--server", address)] == \
            [["hot"], None]
        assert daemon.metric("hot_key_ratio", hash=key["hash"]) > 0.1
        assert daemon.metric("node_request_ratio", node=key["owners"][0]) > 0.1
        assert daemon.metric("node_hash_space_ratio") == pytest.approx(1)
        run("promtool", "check", "metrics", stdin=daemon.get("/metrics")[1])
        assert "key_hex" not in daemon.get("/hot?keys")[1]
        assert "--sample-keys" in ringside("top", "--keys", "--metrics",
                                           f"127.0.0.1:{daemon.http_port}", status=1).stderr


def test_a_key_cools_when_its_requests_stop(store):
    store.apply(nodes(3))
    address = f"127.0.0.1:{free_port(socket.SOCK_DGRAM)}"
    with Daemon(store, "--listen", address) as daemon:
        wait_until(lambda: "flags" in lookup(*["key"] * 100, "--server", address)[0], "a hot flag")
        wait_until(lambda: not top([daemon]), "the key to cool")
        assert "flags" not in lookup("key", "--server", address)[0]


def test_top_adds_daemons_up_and_shows_key_bytes_as_text_on_request(store):
    store.apply(nodes(3))
    with loaded_daemon(store, "--sample-keys") as (a, _), \
            loaded_daemon(store, "--sample-keys") as (b, _):
        wait_until(lambda: top([a]) and top([b]), "the hot key")
        assert "key_hex" not in top([a, b])[0]
        assert top([a, b], "--keys")[0]["key_hex"] == HOT.encode().hex()
        wait_until(lambda: top([a, b])[0]["lookups_per_second"] > 1.5 * 5000 / 5, "both rates")
        assert "hot\\x1bkey" in ringside("top", "--keys", "--metrics",
                                         f"127.0.0.1:{a.http_port}").stdout

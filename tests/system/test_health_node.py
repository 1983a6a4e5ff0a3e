"""`ringside node`, and what a daemon answers while nodes are down."""

import collections
import concurrent.futures

import pytest

from harness import lookup, nodes, owner_ids, ringside, ringside_json, wait_until
from imports import CASES
from probing import Listeners, Prober, await_down, down, listed
from runner.rig import Daemon

LISTEN = "127.0.0.1:7420"
KEYS = "".join(f"key{i}\n" for i in range(3000))


def node(store, *words, **options):
    return ringside("node", *words, "--store", store, **options)


def served(store):
    """The daemon's rows for the keys, once it has caught up."""
    epoch = store.epoch()
    wait_until(lambda: lookup("k", "--server", LISTEN)[0]["epoch"] == epoch, f"epoch {epoch}")
    return [[(owner["id"], owner["role"], owner["up"]) for owner in answer["owners"]]
            for answer in lookup("--server", LISTEN, stdin=KEYS)]


def flagged(row, id):
    return [(owner, role, owner != id) for owner, role, _ in row]


@pytest.mark.parametrize("on_failure", ["hold", "skip"])
def test_a_dead_node_stays_owner_and_under_skip_the_rest_stand_in(store, server, on_failure):
    with Listeners(6) as members:
        store.apply(members.nodes, on_failure=on_failure)
        with Daemon(store, "--listen", LISTEN), Prober(store, "--damping", "50ms"):
            before = served(store)
            for _ in range(2):
                members.stop(0)
                await_down(store, ["n0"])
                standins = collections.Counter()
                for old, new in zip(before, served(store), strict=True):
                    assert new[:1] == flagged(old, "n0")
                    assert len(new) == 1 + (old[0][0] == "n0" and on_failure == "skip")
                    standins.update(new[1:])
                if on_failure == "skip":
                    assert set(standins) == {(f"n{i}", "standin", True) for i in range(1, 6)}
                    assert max(standins.values()) < 0.35 * standins.total()
                members.start(0)
                await_down(store, [])
                assert served(store) == before


def test_a_node_that_returns_to_a_staged_ring_is_incoming(store, server):
    with Listeners(6, 3) as members:
        store.apply(members.nodes, replicas=3, changes="staged")
        with Daemon(store, "--listen", LISTEN), Prober(store) as prober:
            before = served(store)
            members.stop(0)
            await_down(store, ["n0"])
            assert served(store) == [flagged(row, "n0") for row in before]
            members.start(0)
            prober.wait_for_log("waits for `ringside migrate run`")
            members.await_probes(0)
            assert listed(store, "n0")["nodes"][0]["health"] == "resyncing" and store.epoch() == 3
            assert {owner for row in served(store) for owner in row if owner[0] == "n0"} == {
                ("n0", "incoming", True)}
            members.stop(0)
            await_down(store, ["n0"])


@pytest.mark.parametrize("on_failure", ["hold", "skip"])
def test_with_every_node_down_no_owner_is_up_and_a_node_can_be_added(store, server, on_failure):
    store.apply(nodes(3), replicas=2, on_failure=on_failure)
    with Daemon(store, "--listen", LISTEN) as daemon:
        assert "--yes" in node(store, "down", "n0", "n1", "n2", status=3).stderr
        node(store, "down", "n0", "n1", "n2", "--yes")
        assert not any(up for row in served(store) for _, _, up in row)
        assert daemon.get("/metrics")[0] == 200 and store.epoch() == 2
        store.apply(nodes(4), "--yes", replicas=2, on_failure=on_failure)
        assert {id for row in served(store) for id, _, up in row if up} == {"n3"}


def test_down_and_up_are_one_epoch_each_and_may_be_repeated(store):
    store.apply(nodes(6))
    for verb, epoch in (("down", 2), ("up", 3)):
        for changed in (True, False):
            result = ringside_json("node", verb, "n1", "n2", "n1", "--store", store)
            assert (result["epoch"], result["changed"]) == (epoch, changed)
            assert [(each["id"], each["health"]) for each in result["nodes"]] == [
                ("n1", verb), ("n2", verb)]
    node(store, "down", "n4")
    assert node(store, "list", "n4").stdout.split()[-6:] == [
        "n4", "n4.example:6379", "1", "down", "operator", "4"]


def test_a_whole_zone_may_go_down_but_more_needs_yes(store):
    store.apply(nodes(8, 2), replicas=2)
    node(store, "down", "--zone", "z0")
    assert "5 of 8 nodes down; above 4" in node(store, "down", "n1", status=3).stderr
    node(store, "down", "n1", "--yes")
    node(store, "down", "n1")
    node(store, "up", "--zone", "z0")
    assert down(store) == {"n1"}


def test_operators_who_race_neither_lose_a_mark_nor_pass_the_cap(store):
    store.apply(nodes(12))
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        runs = list(pool.map(lambda i: node(store, "down", f"n{i}", status=None), range(8)))
    assert sorted(run.returncode for run in runs) == [0] * 4 + [3] * 4
    assert down(store) == {f"n{i}" for i, run in enumerate(runs) if not run.returncode}


@pytest.mark.parametrize("words, status, message", [
    (["down", "n0", "n9"], 1, 'no node "n9"'), (["drain", "--zone", "x"], 1, 'no zone "x"'),
    (["down"], 2, "name the nodes"), (["stop", "n0"], 2, "drain"),
    (["drain", "n0", "n1", "n2"], 3, "--yes")])
def test_a_bad_request_publishes_nothing(store, words, status, message):
    store.apply(nodes(6))
    assert message in node(store, *words, status=status).stderr
    assert store.epoch() == 1


@pytest.mark.parametrize("strategy", ["ring", "balanced", "maglev"])
def test_a_drained_node_stays_a_member_without_keys(store, strategy):
    store.apply(nodes(6), strategy=strategy)
    node(store, "down", "n5")
    assert "weight: 0" in node(store, "drain", "n0").stdout
    ringside_json("node", "drain", "n0", "--store", store)
    assert [each["weight"] for each in listed(store)["nodes"]] == [0, 1, 1, 1, 1, 1]
    assert down(store) == {"n5"} and store.epoch() == 3
    assert ["n0"] not in map(owner_ids, lookup("--store", store, stdin=KEYS))


@pytest.mark.parametrize("name", ["libmemcached-equal-25", "twemproxy-murmur-hashtag", "nginx-down",
                                  "cassandra-nts-racks"])
def test_a_node_of_an_imported_ring_can_be_drained(store, tmp_path, name):
    def owners():
        rows = [answer["owners"] for answer in lookup("--store", store, stdin=KEYS)]
        return {owner["id"] for row in rows for owner in row}

    ringside("apply", CASES[name].imported(tmp_path / "ring.yaml"), "--store", store)
    drained = min(owners())
    node(store, "drain", drained, "--yes")
    state = ringside_json("status", "--store", store)["rings"][0]
    if state["step"] == "settled":
        assert drained not in owners()
    else:
        assert [(each["id"], each["state"]) for each in state["transition"]["nodes"]] == [
            (drained, "draining")]


def test_a_redis_master_keeps_the_slots_that_redis_gave_it(store, tmp_path):
    ringside("apply", CASES["redis-failover-gaps"].imported(tmp_path / "a.yaml"), "--store", store)
    master = owner_ids(lookup("k", "--store", store)[0])[0]
    assert "has slots" in node(store, "drain", master, "--yes", status=1).stderr


def test_draining_a_staged_ring_starts_a_transition(store):
    store.apply(nodes(6), changes="staged")
    node(store, "drain", "n0")
    rows = [answer["owners"] for answer in lookup("--store", store, stdin=KEYS)]
    assert {tuple(owner["role"] for owner in row) for row in rows if row[0]["id"] == "n0"} == {
        ("primary", "incoming")}
    assert "in a transition" in node(store, "drain", "n1", status=3).stderr


def test_a_machine_that_is_being_replaced_is_told_apart_by_its_address(store):
    store.apply(nodes(6), changes="staged")
    store.apply([{"id": "n0", "address": "new:1"}, *nodes(6)[1:]], "--yes", changes="staged")
    assert "--address new:1" in node(store, "down", "n0", status=2).stderr
    node(store, "down", "n0", "--address", "n0.example:6379")
    assert [(each["address"], each["health"]) for each in listed(store, "n0")["nodes"]] == [
        ("n0.example:6379", "down"), ("new:1", "up")]


def test_rollback_reaches_past_more_health_epochs_than_a_store_keeps(store):
    store.apply(nodes(6), vnodes=8)
    store.apply(nodes(7), vnodes=8)
    for verb in ["down", "up"] * 55 + ["down"]:
        node(store, verb, "n0")
    ringside("rollback", "--store", store)
    assert len(listed(store)["nodes"]) == 6 and down(store) == {"n0"}

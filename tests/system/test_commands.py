"""apply, lookup, ranges, status, history, export and rollback."""

import shutil
import subprocess

import pytest
import yaml

from harness import (REFERENCE, RINGSIDE, ROOT, assert_lookup_follows, lookup, nodes, owner_ids,
                     ringside, ringside_json)


def ranges(store, *options):
    return ringside("ranges", "--store", store, *options).stdout


def test_a_store_answers_as_its_file_does(store):
    assert ringside_json("apply", REFERENCE, "--store", store)["tokens"] == 30720
    assert ranges(store) == ringside("ranges", "--file", REFERENCE).stdout
    [answer] = lookup("user:1", "--store", store)
    assert answer == {**lookup("user:1", "--file", REFERENCE)[0], "epoch": 1}
    assert [(owner["role"], owner["up"]) for owner in answer["owners"]] == \
        [("primary", True), ("replica", True), ("replica", True)]
    assert {owner["zone"] for owner in answer["owners"]} == {"a", "b", "c"}
    assert ringside("lookup", "user:1", "--store", store).stdout == \
        f"user:1\t{','.join(owner_ids(answer))}\n"


def test_a_store_of_format_1_opens_whole_and_keys_keep_their_owners(store):
    kept = ROOT / "tests/data/store-1"
    shutil.copytree(kept / "store", store)
    assert ranges(store) == (kept / "ranges.txt").read_text()
    assert ringside("export", "--store", store).stdout == (kept / "cluster.yaml").read_text()
    assert not ringside_json("apply", kept / "cluster.yaml", "--store", store)["changed"]
    assert ringside_json("rollback", "--store", store)["epoch"] == 3


def test_applying_what_is_there_makes_no_epoch(store):
    store.apply(nodes(5))
    assert "nothing to change" in store.apply(nodes(5)[::-1]).stdout.lower()
    assert store.epoch() == 1


def test_rollback_is_a_new_epoch_with_the_old_owners(store):
    for count in (8, 9, 10):
        store.apply(nodes(count, 3), replicas=3)
    ringside("rollback", "--store", store)
    assert ranges(store) == ranges(store, "--epoch", 2) != ranges(store, "--epoch", 3)
    ringside("rollback", 1, "--store", store)
    assert ranges(store) == ranges(store, "--epoch", 1)
    epochs = ringside_json("history", "--store", store)["epochs"]
    assert [(epoch["epoch"], epoch["nodes"], epoch["restores"]) for epoch in epochs] == \
        [(1, 8, None), (2, 9, None), (3, 10, None), (4, 9, 2), (5, 8, 1)]
    assert "no epoch 9" in ringside("rollback", 9, "--store", store, status=1).stderr


def test_a_store_keeps_the_last_hundred_snapshots(store):
    for epoch in range(1, 104):
        store.apply(nodes(1), vnodes=1, grace=f"{epoch}s")
    assert len(list(store.path.glob("*.snapshot"))) == 100
    assert "no longer kept" in ringside("rollback", 3, "--store", store, status=1).stderr
    ringside("rollback", 4, "--store", store)


@pytest.mark.parametrize("as_json", [[], ["--json"]])
def test_what_is_exported_applies_as_no_change(store, tmp_path, as_json):
    ids = ["007", "no", "null", 'a "b" \\', "x: y, #z", "é", "1e3", "😀"]
    store.apply([{"id": name, "zone": name, "weight": 0.1 + i} for i, name in enumerate(ids)],
                seed=2**64 - 1, hash_tag="{}", safety_window="1.5s")
    exported = ringside("export", "--store", store, *as_json).stdout
    assert {node["id"] for node in yaml.safe_load(exported)["nodes"]} == set(ids)
    assert not ringside_json("apply", "-", "--store", store, stdin=exported)["changed"]


@pytest.mark.parametrize("members, settings", [
    (nodes(9), {}), (nodes(7), {}), (nodes(8), {"seed": 1}), (nodes(8), {"replicas": 2}),
    (nodes(9), {"changes": "immediate"}),
], ids=["join", "leave", "hash", "replicas", "join while lifting"])
def test_a_staged_ring_moves_data_only_through_a_transition(store, members, settings):
    keys = [f"k{i}" for i in range(200)]
    store.apply(nodes(8), changes="staged")
    before = [owner_ids(answer) for answer in lookup(*keys, "--store", store)]
    done = store.apply(members, "--yes", **{"changes": "staged", **settings})
    assert "A transition has begun" in done.stdout and "Moved" not in done.stdout
    after = lookup(*keys, "--store", store)
    assert before != [owner_ids(answer) for answer in after]
    assert before == [[owner["id"] for owner in answer["owners"] if owner["role"] != "incoming"]
                      for answer in after]
    assert "is in a transition" in store.apply(nodes(8), changes="staged", status=3).stderr
    assert "is in a transition" in ringside("rollback", "--store", store, status=3).stderr
    assert store.epoch() == 2


def test_a_staged_ring_takes_its_first_node_and_changes_that_move_nothing(store):
    store.apply([], changes="staged")
    assert lookup("k", "--store", store)[0]["flags"] == ["under_replicated", "no_owner"]
    store.apply(nodes(1), changes="staged")
    store.apply(nodes(1) + [{"id": "spare", "weight": 0}], changes="staged", grace="1h")
    assert owner_ids(lookup("k", "--store", store)[0]) == ["n0"]


def test_an_address_places_nothing_but_a_staged_ring_asks_whether_the_data_is_there(store):
    store.apply(nodes(5), changes="staged")
    moved = [{**node, "address": f"{node['id']}.new:1"} for node in nodes(5)]
    assert "--same-data" in store.apply(moved, changes="staged", status=3).stderr
    store.apply(moved, "--same-data", changes="staged")
    assert ranges(store) == ranges(store, "--epoch", 1)
    assert lookup("k", "--store", store)[0]["owners"][0]["address"].endswith(".new:1")


def test_rings_share_a_store_under_names_and_numbers_of_their_own(store):
    store.apply(nodes(1), name="a")
    assert "belongs to ring a" in store.apply(nodes(2), name="a b", status=3).stderr
    store.apply([{"id": "other"}], name="a b", number=1)
    assert "cannot change" in store.apply(nodes(1), name="a", number=2, status=3).stderr
    assert "a, a b" in ringside("lookup", "k", "--store", store, status=2).stderr
    assert owner_ids(lookup("k", "--store", store, "--ring", "a b")[0]) == ["other"]


def test_keys_as_people_save_them_get_the_same_owners():
    clean = ringside("lookup", "a", "b c", "é", "--file", REFERENCE).stdout
    saved = "\ufeffa\r\n\r\nb c\r\né"
    assert ringside("lookup", "--file", REFERENCE, stdin=saved).stdout == clean
    assert "UTF-16" in ringside("lookup", "--file", REFERENCE, stdin=saved.encode("utf-16-le"),
                                status=1).stderr
    for count in 2, 1 << 20:
        assert "CR alone" in ringside("lookup", "--file", REFERENCE, stdin="a\r" * count,
                                      status=1).stderr
    done = ringside("lookup", "--hex", "--file", REFERENCE, stdin="6A\nxyz\n", status=1)
    assert done.stdout.startswith("6a\t") and "input:2:" in done.stderr


def test_keys_and_ids_stay_text(store):
    store.apply([{"id": 'a,"b'}])
    assert ringside("lookup", "--store", store, stdin=b"\x1b[2J\tx").stdout == \
        '\\x1b[2J\\x09x\ta\\x2c"b\n'
    quoted, binary = lookup("--store", store, stdin=b'"\\\x01\n\xff\n')
    assert (quoted["key"], owner_ids(quoted)) == ('"\\\x01', ['a,"b'])
    assert (binary["key"], binary["key_hex"]) == (None, "ff")


@pytest.mark.parametrize("options", [[], ["--explain"]])
def test_a_lookup_that_stays_open_answers_at_once_and_follows_the_store(store, options):
    assert_lookup_follows(store, *options)


@pytest.mark.parametrize("arguments", [
    [], ["frobnicate"], ["apply"], ["apply", "x"], ["lookup", "k"], ["status", "--nope"],
    ["status", "--store"], ["rollback", "x", "--store", "s"], ["lookup", "k", "--server", "a:b"]])
def test_wrong_usage_is_status_2(arguments):
    assert ringside(*arguments, status=2).stderr


def test_output_that_cannot_be_written_is_a_failure():
    with open("/dev/full", "w") as full:
        done = subprocess.run([RINGSIDE, "ranges", "--file", REFERENCE], stdout=full,
                              stderr=subprocess.PIPE)
    assert done.returncode == 1 and b"cannot write" in done.stderr

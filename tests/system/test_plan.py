"""`plan`, and what `apply` and `rollback` share with it: the report, the guards, saved plans."""

import collections
import shlex

import pytest
from pytest import approx

from harness import (REFERENCE, RINGSIDE, lookup, nodes, owner_ids, ringside, ringside_json, run,
                     write_cluster)

GIB = 2 ** 30


def plan(store, members, *options, **settings):
    write_cluster(store.file, members, **settings)
    return ringside_json("plan", store.file, "--store", store, *options)


def guards(report):
    return [guard["guard"] for guard in report["guards"]]


def zoned(*sizes):
    return [{"id": f"{zone}{i}", "zone": zone} for zone, size in zip("abc", sizes)
            for i in range(size)]


@pytest.mark.parametrize("strategy, margin", [("ring", 0.15), ("balanced", 0.01)])
def test_one_more_than_120_moves_a_121st_where_modulo_moves_the_rest(store, strategy, margin):
    store.apply(nodes(120, 3), replicas=3, strategy=strategy)
    report = plan(store, nodes(121, 3), "--data-size", "24TiB", replicas=3, strategy=strategy)
    assert report["primaries_moved"] == approx(1 / 121, rel=margin)
    assert report["primaries_moved_bytes"] == approx(203 * GIB, rel=margin)
    assert report["least_from_even"]["primaries_moved"] == approx(1 / 121)
    assert report["modulo"]["primaries_moved"] == approx(120 / 121)
    assert report["stays_uneven"] == (strategy == "ring")
    assert sum(pair["bytes"] for pair in report["transfers"]) == approx(
        report["copies_moved_bytes"])
    assert report["guards"] == [] and store.epoch() == 1


def test_transfers_are_what_lookups_show_before_and_after(store):
    keys = "".join(f"key-{i}\n" for i in range(20000))
    store.apply(nodes(8), replicas=2, vnodes=16)
    before = lookup("--store", store, stdin=keys)
    members = nodes(9)[1:]
    report = plan(store, members, replicas=2, vnodes=16)
    store.apply(members, "--yes", replicas=2, vnodes=16)
    seen = collections.Counter()
    for old, new in zip(map(owner_ids, before), map(owner_ids, lookup("--store", store,
                                                                      stdin=keys))):
        seen.update(zip([n for n in old if n not in new], [n for n in new if n not in old]))
    planned = {(pair["from"], pair["to"]): pair["share"] for pair in report["transfers"]}
    assert set(seen) <= set(planned)
    assert {pair: seen[pair] / 20000 for pair in planned} == approx(planned, abs=0.008)


def test_the_text_names_each_change(store):
    store.apply(nodes(12), strategy="balanced", partitions=1200)
    members = nodes(13)[1:]
    members[0] |= {"weight": 2, "address": "moved:1"}
    members[-1]["weight"] = 0.5
    write_cluster(store.file, members, strategy="balanced", partitions=1200, grace="1h")
    lines = ringside("plan", store.file, "--store", store, "--data-size", "1200 GiB",
                     "--top", 3).stdout.splitlines()
    assert lines[:8] == [
        "ring kv, epoch 1 -> 2: 12 nodes (1 added, 1 removed, 1 changed)",
        'grace: "15m" -> "1h"',
        "",
        "   NODE          WEIGHT  SHARE                      ADDRESS",
        "~  n1            1 -> 2  8.33% -> 16.0%             n1.example:6379 -> moved:1",
        "+  n12           0.5     0.0% -> 4.00%",
        "-  n0            1       8.33% -> 0.0%",
        "   10 unchanged          8.33% -> 8.00% on average"]
    assert "Moves 11.7% of keys, 140 GiB (least possible 11.7%, hash % N 100.0%)." in lines


def test_apply_and_rollback_report_what_plan_did(store):
    store.apply(nodes(6, 3), replicas=2)
    planned = plan(store, nodes(7, 3), replicas=2)
    applied = ringside_json("apply", store.file, "--store", store)
    assert len(applied.pop("checksum")) == 16 and applied == planned
    undone = ringside_json("rollback", "--store", store)
    assert undone["balance"]["after"] == planned["balance"]["before"]
    assert undone["keys_moved"] == approx(planned["keys_moved"])


def test_plan_needs_no_store_and_creates_none(store, tmp_path):
    assert ringside_json("plan", REFERENCE)["nodes_added"] == 120
    assert plan(store, nodes(4))["epoch"] == 1 and not store.path.exists()
    five = write_cluster(tmp_path / "five.json", nodes(5))
    assert ringside_json("plan", five, "--from", store.file)["keys_moved"] == approx(0.2, abs=0.03)


def test_the_next_step_can_be_pasted_into_a_shell(store, tmp_path):
    file = write_cluster(tmp_path / "it's $HOME; x.json", nodes(3))
    last = ringside("plan", file, "--store", store).stdout.splitlines()[-1]
    run("sh", "-c", shlex.quote(str(RINGSIDE)) + last.partition("Next: ringside")[2])
    assert store.epoch() == 1


def test_a_balanced_file_without_its_assignment_says_so(store, tmp_path):
    store.apply(nodes(3), strategy="balanced", partitions=64)
    for command in (["plan"], ["analyze"], ["ranges", "--file"], ["lookup", "k", "--file"]):
        assert "no assignment" in ringside(*command, store.file).stderr
    exported = tmp_path / "exported.yaml"
    exported.write_text(ringside("export", "--store", store).stdout)
    assert ringside("plan", exported).stderr == ""
    assert ringside("plan", store.file, "--store", store).stderr == ""


def test_a_ring_grows_from_one_node_and_loses_one_of_four_without_yes(store):
    for count in [1, 2, 3, 4, 5, 4, 3]:
        store.apply(nodes(count))
    assert store.epoch() == 7


@pytest.mark.parametrize("members, settings, expected", [
    (nodes(8), {}, ["drops_nodes"]),
    ([], {}, ["drops_nodes", "drops_copies"]),
    ([{**node, "weight": int(i > 3)} for i, node in enumerate(nodes(12))], {}, ["drops_nodes"]),
    (nodes(12), {"replicas": 1}, ["drops_copies"]),
    (nodes(12), {"seed": 1}, ["moves"]),
    (nodes(24), {}, ["moves"]),
])
def test_a_large_drop_or_move_needs_yes(store, members, settings, expected):
    store.apply(nodes(12), replicas=3)
    settings = {"replicas": 3, **settings}
    assert set(expected) <= set(guards(plan(store, members, **settings)))
    refusal = store.apply(members, status=3, **settings)
    assert "needs --yes" in refusal.stderr and refusal.stdout == "" and store.epoch() == 1
    store.apply(members, "--yes", **settings)
    assert store.epoch() == 2


def test_a_large_rollback_needs_yes(store):
    store.apply(nodes(4))
    store.apply(nodes(12), "--yes")
    assert "drops 8 of 12 nodes" in ringside("rollback", "--store", store, status=3).stderr
    ringside("rollback", "--store", store, "--yes")


def test_a_lone_node_in_its_zone_needs_yes_once_and_again_when_it_worsens(store):
    write_cluster(store.file, zoned(5, 5, 1), replicas=3)
    assert 'node "c0" holds 100.0% of keys, 3.7 times' in ringside("plan", store.file).stdout
    store.apply(zoned(5, 5, 1), replicas=3, status=3)
    store.apply(zoned(5, 5, 1), "--yes", replicas=3)
    assert guards(plan(store, zoned(5, 5, 1), replicas=3, grace="1h")) == []
    assert guards(plan(store, zoned(6, 5, 1), replicas=3)) == ["zones"]


def test_few_nodes_for_the_replicas_are_not_blamed_on_zones(store):
    members = zoned(1, 1, 1)
    members[0]["weight"] = 10
    assert guards(plan(store, members, replicas=3)) == []


def test_a_join_changes_one_member_of_a_row_with_more_replicas_than_zones(store):
    store.apply(zoned(4, 4, 4), replicas=4)
    report = plan(store, zoned(5, 4, 4), replicas=4)
    assert {pair["to"] for pair in report["transfers"]} == {"a4"}
    assert 4 * report["copies_moved"] == approx(report["keys_moved"])


def test_yes_does_not_make_a_staged_ring_lose_data(store):
    store.apply(nodes(4), changes="staged")
    renamed = [{**nodes(1)[0], "id": "new"}] + nodes(4)[1:]
    assert "share the address" in store.apply(renamed, "--yes", changes="staged", status=3).stderr
    shown = ringside("plan", store.file, "--store", store).stdout
    assert "Moves " in shown and "Apply would refuse: ring kv is staged" in shown
    assert "Next:" not in shown
    assert "no owner" in store.apply([], "--yes", changes="staged", status=3).stderr


def test_a_new_address_on_a_staged_ring_is_planned_as_an_empty_machine(store):
    store.apply(nodes(8), changes="staged")
    moved = [{**nodes(1)[0], "address": "elsewhere:1"}] + nodes(8)[1:]
    report = plan(store, moved, changes="staged")
    assert report["starts_transition"] and report["keys_moved"] == approx(1 / 8, rel=0.2)
    assert [(pair["from"], pair["to"]) for pair in report["transfers"]] == \
        [("n0 (old, number 0)", "n0")]
    report = plan(store, moved, "--same-data", changes="staged")
    assert not report["starts_transition"] and report["keys_moved"] == 0


def test_of_two_plans_from_one_epoch_only_one_applies(store, tmp_path):
    first, second = tmp_path / "first.plan", tmp_path / "second.plan"
    store.apply(nodes(8), strategy="balanced", partitions=256)
    planned = plan(store, nodes(9), "--save", first, strategy="balanced", partitions=256)
    plan(store, nodes(10), "--save", second, strategy="balanced", partitions=256)
    applied = ringside_json("apply", "--plan", first, "--store", store)
    assert applied["by_node"] == planned["by_node"]
    for stale in first, second:
        assert "moved on" in ringside("apply", "--plan", stale, "--store", store, "--yes",
                                      status=3).stderr
    # It is the placement that counts, and not the epoch.
    ringside("rollback", "--store", store)
    assert ringside_json("apply", "--plan", second, "--store", store)["epoch"] == 4


def test_a_saved_plan_keeps_its_guards_and_its_store(store, tmp_path):
    saved, twin = tmp_path / "saved.plan", tmp_path / "twin"
    plan(store, nodes(8), "--save", saved)
    for place in store, twin:
        ringside("apply", "--plan", saved, "--store", place)
    plan(store, nodes(2), "--save", saved)
    assert "--yes" in ringside("apply", "--plan", saved, "--store", store, status=3).stderr
    assert "another store" in ringside("apply", "--plan", saved, "--store", twin, "--yes",
                                       status=3).stderr


def test_a_damaged_plan_is_never_applied(store, tmp_path):
    saved = tmp_path / "saved.plan"
    store.apply(nodes(4), vnodes=4)
    plan(store, nodes(5), "--save", saved, vnodes=4)
    whole = saved.read_bytes()
    for at in [*range(0, 64, 8), len(whole) // 2, len(whole) - 1]:
        for damaged in whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1:]:
            saved.write_bytes(damaged)
            ringside("apply", "--plan", saved, "--store", store, "--yes", status=1)
    assert store.epoch() == 1


def test_mistaken_options_are_refused_and_inputs_are_kept(store):
    text = write_cluster(store.file, nodes(2)).read_text()
    for options in (["--html", store.file], ["--store", store, "--save", store.file],
                    ["--save", store.path], ["--data-size", "24T"], ["--data-size", "nan"],
                    ["--store", store, "--from", store.file]):
        ringside("plan", store.file, *options, status=2)
    assert store.file.read_text() == text
    assert "No space" in ringside("plan", store.file, "--html", "/dev/full", status=1).stderr


def test_only_plan_works_out_what_evening_a_ring_out_would_move(store):
    store.apply(nodes(60), vnodes=4)
    planned = plan(store, nodes(61), vnodes=4)
    assert planned["stays_uneven"] and planned["least"]["copies_moved"] > 0.1
    applied = ringside_json("apply", store.file, "--store", store)
    assert applied == {**planned, "least": None, "checksum": applied["checksum"]}

"""Partitions, node order and the assignment, through apply, export and rollback."""

import json

import pytest
import yaml

from harness import Store, nodes, ringside, ringside_json, write_cluster

SMALL = {"replicas": 3, "partitions": 500}


def ranges(option, source):
    return ringside("ranges", option, source).stdout


def export(store, *options):
    path = store.path.with_suffix(".exported")
    path.write_text(ringside("export", "--store", store, *options).stdout)
    return path


def edited(path, edit):
    cluster = yaml.safe_load(path.read_text())
    edit(cluster)
    path.write_text(json.dumps(cluster, sort_keys=True))
    return path


@pytest.mark.parametrize("options", [(), ("--json",)])
@pytest.mark.parametrize("first, strategy", [
    ("ring", "balanced"), ("balanced", "balanced"), ("rendezvous", "rendezvous"),
    ("jump", "jump"), ("maglev", "maglev")])
def test_an_export_gives_the_same_owners_anywhere(store, tmp_path, first, strategy, options):
    store.apply(nodes(12, 4), strategy=first, **SMALL)
    store.apply(nodes(13, 4), strategy=strategy, **SMALL)
    file, elsewhere = export(store, *options), Store(tmp_path / "elsewhere")
    ringside("apply", file, "--store", elsewhere)
    assert ranges("--file", file) == ranges("--store", store) == ranges("--store", elsewhere)
    assert export(elsewhere, *options).read_text() == file.read_text()
    for same in file, store.file:
        assert not ringside_json("apply", same, "--store", store)["changed"]


def test_an_edited_export_starts_from_its_assignment(store):
    store.apply(nodes(12, 3)[::-1], strategy="balanced", **SMALL)
    store.apply(nodes(12, 3)[1:], strategy="balanced", **SMALL)
    before = ranges("--store", store)
    file = edited(export(store), lambda cluster: cluster["nodes"].append({"id": "a", "zone": "z0"}))
    after = ranges("--file", file)
    for old, new in zip(before.splitlines(), after.splitlines(), strict=True):
        assert set(new[17:].split(",")) - set(old[17:].split(",")) <= {"a"}
    ringside("apply", file, "--store", store)
    assert ranges("--store", store) == after != before


def test_a_stale_assignment_moves_nothing_in_a_store(store):
    store.apply(nodes(9, 3), strategy="balanced", **SMALL)
    stale = export(store)
    for count in 10, 9:
        store.apply(nodes(count, 3), strategy="balanced", **SMALL)
    assert ranges("--file", stale) != ranges("--store", store)
    assert not ringside_json("apply", stale, "--store", store)["changed"]


def test_more_partitions_move_only_what_rounding_hid(store):
    store.apply(nodes(12, 3), strategy="balanced", **SMALL)
    write_cluster(store.file, nodes(12, 3), strategy="balanced", replicas=3, partitions=1000)
    assert ringside_json("apply", store.file, "--store", store)["copies_moved"] == 0
    assert len(ranges("--store", store).splitlines()) == 1000


def test_the_tail_of_jump_survives_export_and_rollback(store):
    members = [{"id": name} for name in "mzabqcxdwe"]
    store.apply(members, strategy="jump", **SMALL)
    first = ranges("--store", store)
    store.apply(members[:-1], strategy="jump", **SMALL)
    ringside("rollback", "--store", store)
    assert ranges("--store", store) == first
    exported = ringside_json("export", "--store", store)["nodes"]
    assert [{"id": node["id"]} for node in exported] == members
    refused = store.apply(members[1:], strategy="jump", status=3, **SMALL)
    assert '"m" leaves from before the tail' in refused.stderr
    assert store.epoch() == 3


def test_an_export_cut_short_in_its_assignment_is_refused(store):
    store.apply(nodes(12), strategy="balanced", replicas=2, partitions=17)
    file = export(store)
    text = file.read_text()
    for end in range(text.index("assignment") + 1, len(text) - 1):
        file.write_text(text[:end])
        ringside("ranges", "--file", file, status=1)


@pytest.mark.parametrize("change, message", [
    ({"ranges": ["0,1"]}, "stop after 1 of 2 partitions"),
    ({"ranges": ["0,1 1,0 0,1"]}, "go on past its 2 partitions"),
    ({"ranges": ["0,1 1,2"]}, "range 2 has owner 2, but only 2 are listed"),
    ({"ranges": ["0,1 1,1"]}, "range 2 has owner 1 twice"),
    ({"ranges": ["0,1 1;0"]}, '"1;0" is not a range\'s owners'),
    ({"ranges": ["f000000000000000=0,1 0,1 1,0"]}, "range 1, to f000000000000000, is out of order"),
    ({"owners": ["n0", "n0"]}, 'duplicate id "n0"'),
    ({"partitions": 0}, "outside the limits of 1 to 1048576"),
])
def test_a_damaged_assignment_is_refused_with_its_cause(store, change, message):
    assignment = {"partitions": 2, "owners": ["n0", "n1"], "ranges": ["0,1 1,0"], **change}
    refused = store.apply(nodes(2), strategy="balanced", assignment=assignment, status=1)
    assert message in refused.stderr and f"{store.file}:1:" in refused.stderr
    assert not store.path.exists()

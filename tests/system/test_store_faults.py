"""A store stays whole when its writers die, race or run out of room."""

import fcntl
import os
import shutil
import subprocess

import pytest

from harness import RINGSIDE, nodes, ringside, ringside_json, run, write_cluster

# LeakSanitizer cannot run under a tracer.
TRACEABLE = {**os.environ, "ASAN_OPTIONS": "detect_leaks=0"}
WRITING_CALLS = ["mkdir", "openat", "flock", "write", "fsync", "rename", "unlink"]


def apply_with_fault(store, call, occurrence, fault):
    """Returns the exit status, or None if the call is not made that often."""
    trace = store.path.with_suffix(".trace")
    done = run("strace", "-o", trace, "-e", f"trace={call}",
               "-e", f"inject={call}:{fault}:when={occurrence}",
               RINGSIDE, "apply", store.file, "--store", store, status=None, env=TRACEABLE)
    return done.returncode if done.returncode or "INJECTED" in trace.read_text() else None


@pytest.mark.parametrize("is_first", [True, False])
@pytest.mark.parametrize("fault, calls", [("signal=KILL", WRITING_CALLS),
                                          ("error=ENOSPC", ["write", "fsync", "rename"])])
def test_an_apply_that_stops_at_any_call_leaves_the_old_epoch_or_the_new(
        store, is_first, fault, calls):
    outcomes = set()
    for call in calls:
        for occurrence in range(1, 100):
            shutil.rmtree(store, ignore_errors=True)
            if not is_first:
                store.apply(nodes(8), vnodes=4)
            write_cluster(store.file, nodes(9), vnodes=4)
            if apply_with_fault(store, call, occurrence, fault) is None:
                break
            again = ringside_json("apply", store.file, "--store", store)
            assert again["epoch"] == (1 if is_first else 2)
            outcomes.add(again["changed"])
    assert outcomes == {True, False}


def test_a_full_disk_is_named_and_loses_nothing(store):
    store.path.mkdir()
    if run("mount", "-t", "tmpfs", "-o", "size=256k", "tmpfs", store, status=None).returncode:
        pytest.skip("mounting a small disk needs root")
    try:
        store.apply(nodes(50))
        before = sorted(store.path.iterdir())
        assert "No space left" in store.apply(nodes(51), status=1).stderr
        assert sorted(store.path.iterdir()) == before and store.epoch() == 1
    finally:
        run("umount", store)


def test_a_writer_that_is_stopped_is_named_and_does_not_hang_the_next(store):
    store.apply(nodes(8))
    with open(store.path / ".lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "is a writer stopped?" in store.apply(nodes(9), status=1).stderr
    assert store.epoch() == 1


def race(store, tmp_path, clusters, *options):
    files = [write_cluster(tmp_path / f"{i}.json", **cluster) for i, cluster in enumerate(clusters)]
    racers = [subprocess.Popen([RINGSIDE, "apply", file, "--store", store, *options],
                               stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
              for file in files]
    return [racer.wait() for racer in racers]


def test_of_applies_from_one_epoch_exactly_one_wins(store, tmp_path):
    store.apply(nodes(50))
    for epoch in range(1, 11):
        joiners = [f"joiner-{epoch}-{i}" for i in range(4)]
        clusters = [{"members": nodes(50) + [{"id": name}]} for name in joiners]
        statuses = race(store, tmp_path, clusters, "--if-epoch", str(epoch))
        assert sorted(statuses) == [0, 3, 3, 3]
        assert joiners[statuses.index(0)] in ringside("export", "--store", store).stdout
    assert len(list(store.path.glob("*.snapshot"))) == store.epoch() == 11


def test_applies_to_different_rings_all_win_but_a_number_goes_to_one(store, tmp_path):
    statuses = race(store, tmp_path, [{"members": nodes(50), "name": f"r{i}", "number": i // 2}
                                      for i in range(8)])
    assert [sorted(statuses[i:i + 2]) for i in range(0, 8, 2)] == [[0, 3]] * 4
    assert len(ringside_json("status", "--store", store)["rings"]) == 4


@pytest.mark.parametrize("lost", ["manifest", "*.snapshot"])
def test_a_damaged_store_never_passes_for_an_empty_one(store, lost):
    store.apply(nodes(3))
    [path] = store.path.glob(lost)
    whole = path.read_bytes()
    for damage in (lambda: path.write_bytes(whole[:17]), path.unlink):
        damage()
        done = store.apply(nodes(3), status=None)
        assert done.returncode and path.name in done.stderr
    path.write_bytes(whole)
    assert store.epoch() == 1

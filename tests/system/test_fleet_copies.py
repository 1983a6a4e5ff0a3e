"""Local copies, `follow`, and what `status` says of followers."""

import json
import re
import shutil
import signal
import time

import pytest

from fleet import Embedder, Server, await_expired, await_valid, follow, publish, states
from harness import RINGSIDED, Store, nodes, ringside, run, wait_until
from runner.rig import Daemon, free_port


def test_a_daemon_starts_from_its_copy_with_no_validity_and_never_goes_back(store, tmp_path):
    publish(store, 3, "1h")
    shutil.copytree(store, tmp_path / "backup")
    with Server(store, tmp_path / "a") as daemon:
        publish(store, 4, "1h")
        await_valid(2, daemon)
        daemon.stop(signal.SIGKILL)
    for where in (f"etcd://127.0.0.1:{free_port()}/down", tmp_path / "absent", tmp_path / "backup"):
        with Server(where, tmp_path / "a") as daemon:
            assert daemon.ask()[:2] == (2, 0) and daemon.get("/readyz")[0] == 200
    with Server(store, tmp_path / "a") as daemon:
        await_valid(2, daemon)


def test_a_daemon_on_etcd_keeps_a_copy_unasked(tmp_path):
    with Daemon(f"etcd://127.0.0.1:{free_port()}/down", "--listen", f"127.0.0.1:{free_port()}",
                under=["env", f"STATE_DIRECTORY={tmp_path}"]) as daemon:
        [copy] = tmp_path.iterdir()
        assert str(copy) in daemon.log() and daemon.get("/readyz")[0] == 503


def test_a_copy_on_a_full_disk_is_withdrawn_and_later_mended(store, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    if run("mount", "-t", "tmpfs", "-o", "size=128k", "tmpfs", disk, status=None).returncode:
        pytest.skip("mounting a small disk needs root")
    try:
        publish(store, 3)
        with Server(store, disk / "a") as daemon:
            store.apply(nodes(100), "--yes")
            await_valid(2, daemon)
            assert daemon.metric("copy_failing")
            ringside("ranges", "--store", disk / "a", status=1)
            run("mount", "-o", "remount,size=2m", disk)
            wait_until(lambda: not daemon.metric("copy_failing"), "the copy to be written")
            assert Store(disk / "a").epoch() == 2 and daemon.log().count("No space left") == 1
    finally:
        run("umount", disk)


@pytest.mark.parametrize("name", ["manifest", "*.snapshot"])
def test_a_damaged_copy_is_passed_over_and_mended(store, tmp_path, name):
    publish(store, 3)
    with follow(store, tmp_path / "a"):
        next((tmp_path / "a").glob(name)).write_bytes(b"x")
    with Server(store, tmp_path / "a") as daemon:
        await_valid(1, daemon)
        assert "passing over the local copy" in daemon.log()
        assert Store(tmp_path / "a").epoch() == 1


def test_a_copy_and_a_store_are_never_taken_for_each_other(store, tmp_path):
    publish(store, 3)
    assert "would overwrite" in ringside("follow", "--store", tmp_path / "x", "--copy", store,
                                         status=3).stderr
    with follow(store, tmp_path / "a"):
        assert "follower's copy" in publish(Store(tmp_path / "a"), 4, status=3).stderr
        assert "another process" in run(RINGSIDED, "--store", store, "--copy", tmp_path / "a",
                                        "--listen", f"127.0.0.1:{free_port()}", "--metrics", "off",
                                        status=1).stderr
        for count in range(4, 10):
            publish(store, count)
            wait_until(lambda: Store(tmp_path / "a").epoch() == count - 2, "the copy to follow")
        assert len(list((tmp_path / "a").glob("*.snapshot"))) == 2


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP, "store away"])
def test_an_embedded_answer_is_valid_only_from_the_last_read_of_the_real_store(
        store, tmp_path, how):
    publish(store, 3)
    with follow(store, tmp_path / "a") as follower, Embedder(tmp_path / "a") as embedder:
        publish(store, 4)
        await_valid(2, embedder)
        if how == "store away":
            store.path.rename(tmp_path / "away")
        else:
            follower.process.send_signal(how)
        deadline = time.monotonic() + 0.6
        while (now := time.monotonic()) < deadline + 0.3:
            assert embedder.ask().valid_for <= max(0, deadline - now) * 1e3 + 1
            time.sleep(0.02)
        with Embedder(tmp_path / "a") as latecomer:
            assert latecomer.ask()[:2] == (2, 0)
        follower.process.send_signal(signal.SIGCONT)
        if how == signal.SIGSTOP:
            await_valid(2, embedder)


def test_a_deadline_from_another_boot_counts_for_nothing(store, tmp_path):
    publish(store, 3, "1h")
    with follow(store, tmp_path / "a"):
        pass
    with Embedder(tmp_path / "a") as embedder:
        await_valid(1, embedder)
    confirmed = tmp_path / "a/confirmed"
    confirmed.write_text(re.sub("clock .*", "clock 0123456789abcdef", confirmed.read_text()))
    with Embedder(tmp_path / "a") as embedder:
        assert embedder.ask()[:2] == (1, 0)


def test_status_names_a_daemon_that_is_behind_paused_or_gone(store, tmp_path):
    def await_states(**wanted):
        wait_until(lambda: states(store) == wanted, str(wanted))

    publish(store, 3, "2s")
    with Server(store, tmp_path / "a") as first, Server(store, tmp_path / "b") as second:
        await_states(a="current", b="current")
        second.process.send_signal(signal.SIGSTOP)
        try:
            publish(store, 4, "2s")
            await_states(a="current", b="behind")
            await_states(a="current", b="paused")
            assert re.search(r"\nb +ringsided +kv +1 +paused",
                             ringside("status", "--store", store).stdout)
        finally:
            second.process.send_signal(signal.SIGCONT)
        first.stop()
        await_states(a="gone", b="current")
        ringside("recover", "--store", store, "--forget", "a")
        assert states(store) == {"b": "current"}
        ringside("recover", "--store", store, "--forget", "a", status=1)


def test_a_report_a_week_old_is_dropped_and_a_broken_one_ignored(store, tmp_path):
    publish(store, 3)
    with Server(store, tmp_path / "a"):
        pass
    [report] = store.path.glob("follower-*")
    report.write_text(json.dumps({**json.loads(report.read_text()), "written_ms": 1}))
    (store.path / "follower-cut").write_text('{"name": "x')
    with Server(store, tmp_path / "b"):
        wait_until(lambda: states(store) == {"b": "current"}, "the old report to go")


def test_replaying_a_store_from_before_a_removal_does_not_bring_the_node_back(store, tmp_path):
    publish(store, 3)
    old = (store.path / "manifest").read_bytes()
    publish(store, 2)
    with Server(store, tmp_path / "a") as daemon:
        (store.path / "next").write_bytes(old)
        (store.path / "next").replace(store.path / "manifest")
        await_expired(2, daemon)
        assert {daemon.ask(f"key{i}").primary for i in range(100)} == {"n0", "n1"}
        assert daemon.metric("refused_snapshots_total", reason="older") == 1

"""`ringside migrate` on real Redis servers: each kind of change, and its controls."""

import contextlib
import json
import os
import pty
import re
import signal
import socket
import subprocess
import time

import pytest

import writers
from harness import RINGSIDE, RINGSIDED, lookup, ringside, ringside_json, wait_until
from runner.rig import Process, free_port
from tier import MOVER, Tier, own_host, script


@pytest.fixture
def tier(tmp_path):
    with Tier(tmp_path, 2) as started:
        yield started


def test_every_kind_of_change_leaves_each_key_on_its_owners_and_nowhere_else(tmp_path):
    with Tier(tmp_path, 3, replicas=2, partitions=64) as tier:
        values = tier.fill(500)

        def change(**settings):
            assert "transition has begun" in tier.apply(**settings).stdout
            assert "step settled" in tier.run()
            tier.assert_holds(values)

        tier.add()
        change()
        tier.members["n1"]["weight"] = 3
        change()
        tier.members["n0"]["weight"] = 0
        change()
        change(strategy="maglev", replicas=3)
        change(seed=7, replicas=1)
        del tier.members["n2"]
        change(strategy="balanced", hash_tag="y:")


def test_each_step_is_an_epoch_with_the_roles_that_it_should_have(tier):
    values = tier.fill(50)
    tier.add()
    tier.apply()
    key, owners = next(item for item in tier.owners(list(values)).items() if len(item[1]) > 1)
    old = owners[0]["id"]
    work = tier.status()["transition"]
    assert work["nodes"][0]["state"] == "joining" and work["ranges_left"] in (32, 33)
    assert work["waits_for"] == "`ringside migrate run`"
    tier.run()
    told = [[(owner["id"], owner["role"]) for owner in
             lookup(key.decode(), "--store", tier.store, "--epoch", epoch)[0]["owners"]]
            for epoch in range(2, tier.store.epoch() + 1)]
    assert told == [*3 * [[(old, "primary"), ("n2", "incoming")]],
                    [("n2", "primary"), (old, "outgoing")], *2 * [[("n2", "primary")]]]


def test_a_rollback_is_a_transition_to_the_last_settled_placement(tier):
    values, before = tier.fill(200), tier.status()["digest"]
    tier.add()
    tier.apply()
    tier.run()
    assert "last settled before it at epoch 1" in \
        ringside("rollback", 3, "--store", tier.store, status=3).stderr
    assert ringside_json("rollback", "--yes", "--store", tier.store)["starts_transition"]
    tier.run()
    assert tier.status()["digest"] == before
    tier.assert_holds(values)


def test_a_new_address_is_an_empty_machine_that_is_filled_from_the_old_one(tier):
    values, old = tier.fill(200), tier.servers["n0"]
    tier.add("n0")
    tier.apply()
    assert [(node["id"], node["state"]) for node in tier.status()["transition"]["nodes"]] == \
        [("n0", "joining"), ("n0", "draining")]
    tier.run()
    tier.assert_holds(values)
    assert not old.keys()


def test_an_abort_in_the_grace_period_restores_the_old_owners_under_a_higher_epoch(tier):
    values = tier.fill(200)
    before = tier.owners(list(values))
    tier.add()
    tier.apply(grace="1h")
    coordinator = tier.start_run()
    coordinator.wait_for_log("the grace period")
    assert tier.servers["n2"].keys()
    tier.migrate("abort")
    coordinator.finish()
    assert coordinator.steps()[-3:] == ["turn_back", "withdraw", "withdraw"]
    assert tier.owners(list(values)) == before and tier.store.epoch() > 5
    tier.assert_holds(values)
    assert "not in a transition" in tier.migrate("abort", status=1).stderr


def test_a_second_coordinator_is_refused_and_a_pause_stops_the_first(tier):
    values = tier.fill(400, size=1000)
    target = tier.add()
    tier.apply()
    first = tier.start_run("--rate", "50KiB")
    wait_until(target.keys, "the copy to start")
    tier.migrate("pause")
    first.wait_for_log("migrate resume")
    copied = target.keys()
    assert "is driving ring kv" in tier.run(status=3)
    work = tier.status()["transition"]
    assert work["paused"] and 0 < work["ranges_left"] <= work["ranges_total"]
    shown = ringside("status", "--store", tier.store).stdout
    assert "waits for: `ringside migrate resume`" in shown and "backlog: " in shown
    assert target.keys() == copied
    assert first.stop(signal.SIGINT) == 1 and "goes on from here" in first.log()
    tier.migrate("resume")
    tier.run()
    tier.assert_holds(values)


def test_a_killed_coordinator_resumes_its_copy_where_it_was(tier):
    values = tier.fill(30000, size=1)
    target = tier.add()
    tier.apply()
    first = tier.start_run("--rate", "200KiB")
    progress = tier.store.path / "ring0-migration.json"
    cursor = re.compile(r'"copied":{[^}]*":"[1-9]')
    wait_until(lambda: progress.exists() and cursor.search(progress.read_text()), "a saved cursor")
    first.stop(signal.SIGKILL)
    moved = int(re.search(r"moved (\d+) keys", tier.run())[1])
    assert 0 < moved < len(target.keys())
    tier.assert_holds(values)


def test_movers_keep_to_the_limits_on_bytes_and_tasks(tmp_path):
    with Tier(tmp_path, 4) as tier:
        tier.fill(600, size=1000)
        target = tier.add()
        tier.apply()
        mover = script(tmp_path / "mover", f'''task=$(cat)
            note() {{ [[ $task != *'"copy"'* ]] || echo "$EPOCHREALTIME $1" >>{tmp_path}/log; }}
            note 1; "$mover" <<<"$task"; note -1''')
        tier.run("--rate", "400kB", "--tasks", 2, mover=mover)
        events = sorted((float(when), int(step)) for when, step in
                        map(str.split, (tmp_path / "log").read_text().splitlines()))
        assert max(sum(step for _, step in events[:end]) for end in range(len(events))) == 2
        assert events[-1][0] - events[0][0] > 1000 * len(target.keys()) / 400e3


def on_terminal(tier, answer):
    ours, theirs = pty.openpty()
    os.write(ours, answer)
    with subprocess.Popen([RINGSIDE, "migrate", "run", "--rate", "300KiB", "--tasks", "1",
                           "--store", tier.store, "--", MOVER],
                          stdin=theirs, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    return process.returncode, shown.decode()


def test_a_rings_first_run_asks_whether_all_writers_follow_and_a_terminal_gets_a_bar(tier):
    tier.fill(300, size=1000)
    target = tier.add()
    tier.apply()
    unconfirmed = ("migrate", "run", "--store", tier.store, "--", MOVER)
    assert "twemproxy" in ringside(*unconfirmed, status=3).stderr
    assert on_terminal(tier, b"no\n")[0] == 3 and not target.client.keys()
    status, shown = on_terminal(tier, b"yes\n")
    assert status == 0
    assert re.search(r"\[#+ *\] \d+/\d+ ranges  [\d.]+ KiB  [\d.]+ \w+/s  0:00:\d\d left", shown)
    tier.apply(seed=1)
    done = ringside(*unconfirmed[:4], "--json", *unconfirmed[4:])
    assert json.loads(done.stdout)["step"] == "settled" and "\r" not in done.stderr


@pytest.mark.parametrize("text, complaint", [
    (None, "cannot be run"), ("true", "reported no instance"), ("echo done", "not a JSON object"),
    ('echo "{\\"instance\\": \\"$$\\"}"', "how many keys differ"), ('"$mover" --nope', "--nope")])
def test_a_program_that_is_no_mover_never_gets_a_ring_cut_over(tier, tmp_path, text, complaint):
    tier.add()
    tier.apply()
    mover = script(tmp_path / "mover", text) if text else (tmp_path / "missing",)
    assert complaint in tier.run(mover=mover, status=1)
    assert tier.status()["step"] in ("copy", "catch_up")


def test_a_paused_daemons_answers_have_expired_before_copying_starts(tier, tmp_path):
    """The window that it holds is also longer than the ring's is by then."""
    tier.apply(safety_window="1s")
    listeners = [(own_host(), free_port(socket.SOCK_DGRAM)) for _ in range(2)]
    daemons = [tier.enter_context(Process(RINGSIDED, "--store", tier.store, "--metrics", "off",
                                          "--listen", "%s:%d" % listener, ready=": ready\n"))
               for listener in listeners]
    keys = list(tier.fill(50))
    stale = wait_until(lambda: writers.ask(listeners[0], keys[0]), "an answer")
    daemons[0].process.send_signal(signal.SIGSTOP)
    tier.callback(daemons[0].process.send_signal, signal.SIGCONT)
    tier.apply(safety_window="100ms")
    tier.add()
    tier.apply()
    moving = next(key for key, owners in tier.owners(keys).items() if len(owners) == 2)
    wait_until(lambda: (answer := writers.ask(listeners[1], moving)) and
               [owner.is_read for owner in answer.owners] == [True, False], "both owners")
    coordinator = tier.start_run()
    coordinator.wait_for_log("copy:")
    assert time.monotonic() > stale.valid_until
    coordinator.finish()


@pytest.mark.parametrize("arguments", [
    ["migrate"], ["migrate", "go"], ["migrate", "run"], ["migrate", "pause", "--", "mover"],
    ["migrate", "run", "--stay", "--accept-loss", "--", "mover"]])
def test_wrong_usage_is_status_2(arguments):
    assert ringside(arguments[0], "--store", "nowhere", *arguments[1:], status=2).stderr

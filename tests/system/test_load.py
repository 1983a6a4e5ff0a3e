"""ringside-load, the soak and the demo."""

import json
import os
import pathlib
import socket
import threading

import pytest

from harness import LOAD, ROOT, SANITIZED, nodes, run
from runner import endurance, rig, soak
from runner.rig import Daemon

BRIEF = ["--duration", "150ms", "--distinct", 5000]


@pytest.fixture
def served(store):
    store.apply(nodes(12, 3), replicas=3)
    address = f"127.0.0.1:{rig.free_port(socket.SOCK_DGRAM)}"
    with Daemon(store, "--listen", address) as daemon:
        yield daemon, ["--server", address, "--store", store, *BRIEF]


@pytest.mark.parametrize("options", [
    [], ["--batch", 32, "--flows", 8], ["--full", "--batch", 100], ["--zipf", 1.1],
    ["--key-size", "1-1024", "--batch", 9]])
def test_every_lookup_is_checked_and_the_daemon_counts_the_same(served, options):
    daemon, common = served
    report = rig.load(*common, *options, "--timeout", "5s")
    assert report["checked"] == report["lookups"] == daemon.metric("lookups_total") > 0
    assert report["sent"] == report["answered"]
    assert list(report["latency_us"].values()) == sorted(report["latency_us"].values())


def test_keys_come_from_a_file(served, tmp_path):
    (tmp_path / "keys").write_bytes(b"\xef\xbb\xbfalpha\r\n\r\nbeta")
    report = rig.load(*served[1], "--keys", tmp_path / "keys", "--batch", 2)
    assert (report["workload"]["distinct"], report["request_bytes"]) == (2, 48 + 2 * 8)


def test_a_set_rate_is_not_exceeded_and_a_sweep_finds_one_without_loss(served):
    assert 0 < rig.load(*served[1], "--rate", 2000)["sent"] <= 2000 * 0.15 + 64
    assert rig.load(*served[1], "--sweep", "--timeout", "1s")["zero_loss"]["lost"] == 0


def test_a_generator_that_cannot_keep_up_says_so(served):
    # Nothing on a socket sends a hundred million packets a second.
    assert rig.load(*served[1], "--rate", 1e8, "--timeout", "20ms")["generator_was_limit"]


@pytest.mark.parametrize("full", [[], ["--full"]])
def test_wrong_and_lost_replies_are_found(served, full):
    host, port = served[1][1].split(":")
    with socket.socket(type=socket.SOCK_DGRAM) as front, \
            socket.socket(type=socket.SOCK_DGRAM) as back:
        front.bind(("127.0.0.1", 0))
        back.connect((host, int(port)))

        def relay():
            for number in range(100000):
                request, source = front.recvfrom(2000)
                if not request:
                    return
                back.send(request)
                reply = bytearray(back.recv(2000))
                reply[-1] ^= number == 10
                if number != 11:
                    front.sendto(reply, source)

        thread = threading.Thread(target=relay)
        thread.start()
        done = run(LOAD, *served[1], "--server", f"127.0.0.1:{front.getsockname()[1]}", *full,
                   "--rate", 400, "--timeout", "1s", "--json", status=None)
        front.sendto(b"", front.getsockname())
        thread.join()
    report = json.loads(done.stdout)
    assert (done.returncode, report["wrong"], report["lost"]) == (1, 1, 1)


def test_ipv6_on_a_vlan_over_vhost_is_answered(store, tmp_path):
    store.apply(nodes(12, 3), replicas=3)
    port = tmp_path / "port"
    with Daemon(store, "--vhost", port, "--address", "fd09::1/64", "--vlan", 5) as daemon:
        report = rig.load("--vhost", port, "--address", "fd09::2/64", "--server", "fd09::1",
                          "--vlan", 5, "--batch", 32, "--store", store, *BRIEF)
        assert report["checked"] == daemon.metric("lookups_total") > 0


def test_swaps_under_load_give_no_wrong_answer_and_leak_nothing():
    outcome = soak.run(seconds=4, swaps=60, rate=2e6)
    assert outcome.is_sound() and outcome.report["epochs_seen"] > 5, str(outcome)
    assert SANITIZED or outcome.memory_growth < 4 << 20  # a sanitizer holds on to what is freed


def test_answers_stay_right_through_damaged_frames_and_restarts():
    outcome = endurance.run(seconds=1, rounds=4)
    assert " 0 wrong" in outcome and "2 restarts" in outcome


def test_a_thousand_epochs_past_an_idle_worker_leave_memory_flat(store, tmp_path):
    store.apply(nodes(8), vnodes=64)
    with Daemon(store, *rig.serve_vhost(tmp_path / "port")) as daemon:
        before = daemon.resident_bytes()
        for epoch in range(2, 101 if SANITIZED else 1001):
            store.apply(nodes(8 + (epoch + 1) % 2), vnodes=64)
        daemon.wait_for_log(f"serving epoch {epoch} ")
        rig.wait_until(lambda: not daemon.metric("retired_tables"), "old tables to be freed")
        assert SANITIZED or daemon.resident_bytes() - before < 2 << 20


def test_the_demo_runs_the_main_job_and_gives_its_hugepages_back():
    reserved = pathlib.Path("/proc/sys/vm/nr_hugepages")
    before = reserved.read_text()
    done = run(ROOT / "scripts/demo", env={**os.environ, "RINGSIDE_BUILD": str(rig.BUILD)})
    assert " 0 wrong, from epochs 1 to 2" in done.stdout and "lookups/s" in done.stdout
    assert reserved.read_text() == before

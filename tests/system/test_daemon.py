"""ringsided on a socket: following its store, and what it tells operators."""

import os
import shutil
import socket

import pytest

import wire
from harness import RINGSIDED, Store, lookup, nodes, owner_ids, run, wait_until
from runner.rig import Daemon, free_port


@pytest.fixture
def address():
    return "127.0.0.1", free_port(socket.SOCK_DGRAM)


def listening(store, address, *options):
    return Daemon(store, "--listen", "{}:{}".format(*address), *options)


def await_epoch(address, epoch, **options):
    wait_until(lambda: wire.ask(address, **options).epoch == epoch, f"epoch {epoch}")


def test_the_daemon_answers_as_the_store_does_and_follows_it(store, address):
    store.apply(nodes(300, 3), replicas=3)
    keys = "".join(f"key{i}\n" for i in range(5000))
    with listening(store, address) as daemon:
        for epoch in (1, 2):
            await_epoch(address, epoch)
            local = lookup("--store", store, stdin=keys)
            assert lookup("--server", "{}:{}".format(*address), stdin=keys) == local
            assert wire.ask(address, b"key0").owners == [owner_ids(local[0])]
            store.apply(nodes(1300, 3), *["--yes"] * (epoch == 1), replicas=3)
        assert daemon.log().count("serving epoch") == 2
        assert wire.ask(address, epoch=1).flags & 2
        assert daemon.metric("old_epoch_requests_total", ring="kv") == 1
        assert daemon.metric("lookups_total", ring="kv") == 10002
        assert daemon.metric("epoch") == 2 and 0 <= daemon.metric("snapshot_age_seconds") < 60


def test_it_is_ready_once_a_ring_is_there_and_takes_on_new_rings(store, address):
    store.path.mkdir()
    with listening(store, address) as daemon:
        assert (daemon.get("/healthz")[0], daemon.get("/readyz")[0]) == (200, 503)
        assert wire.ask(address, b"k").status == 5
        for number in (7, 0):
            store.apply([{"id": f"of-{number}"}], name=f"r{number}", number=number)
            await_epoch(address, 1, ring=number)
        assert daemon.get("/readyz") == (200, "ok\n")
        assert wire.ask(address, b"k", ring=7).owners == [["of-7"]]
        [answer] = lookup("k", "--server", "{}:{}".format(*address), "--ring", "r0")
        assert owner_ids(answer) == ["of-0"]


def test_metrics_pass_promtool_whatever_a_ring_is_called(store, address):
    store.apply(nodes(3), name='a"} 1 \\')
    with listening(store, address) as daemon:
        wire.ask(address, b"k")
        text = daemon.get("/metrics")[1]
        run("promtool", "check", "metrics", stdin=text)
        assert 'ringside_epoch{ring="a\\"} 1 \\\\"} 1\n' in text
        wait_until(lambda: daemon.metric("lookup_duration_seconds_count"), "a sample")
        wait_until(lambda: daemon.metric("busy_seconds_total"), "busy time")
        assert daemon.get("/metrics", "POST")[0] >= 400 and daemon.get("/other")[0] == 404


def replace_contents(store, source):
    """Swaps the store's files for another's, the manifest last."""
    for path in sorted(source.path.glob("[a-z]*"), reverse=True):
        shutil.copy(path, store.path / ".incoming")
        os.replace(store.path / ".incoming", store.path / path.name)


def damage_newest(other, edit):
    [path] = other.path.glob("*epoch3*")
    path.write_bytes(edit(path.read_bytes()))


FAULTS = {
    "truncated": ("corrupt", 2, [10], lambda other: damage_newest(other, lambda b: b[:-1])),
    "flipped": ("corrupt", 2, [10],
                lambda other: damage_newest(other, lambda b: b[:99] + b"?" + b[100:])),
    "deleted": ("corrupt", 2, [10], lambda other: next(other.path.glob("*epoch3*")).unlink()),
    "cut manifest": ("corrupt", 2, [], lambda other: os.truncate(other.path / "manifest", 17)),
    "restored": ("older", 1, [], None),
    "same epoch again": ("diverged", 1, [7], None),
    "restored and overtaken": ("diverged", 1, [7, 8], None),
    "recreated": ("foreign", 0, [8, 9, 10], None),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_snapshot_leaves_the_old_one_serving_counted_and_logged_once(
        store, tmp_path, address, fault):
    reason, shared_epochs, later_sizes, damage = FAULTS[fault]
    other, whole = Store(tmp_path / "other"), Store(tmp_path / "whole")
    for epoch in (1, 2):
        store.apply(nodes(7 + epoch), safety_window="200ms")
        if epoch == shared_epochs:
            shutil.copytree(store, other)
    shutil.copytree(store, whole)
    whole.apply(nodes(10), safety_window="200ms")
    for size in later_sizes:
        other.apply(nodes(size), safety_window="200ms")
    if damage:
        damage(other)
    with listening(store, address) as daemon:
        before = wire.ask(address, b"a", b"b")
        replace_contents(store, other)
        daemon.wait_for_log("still serving epoch 2")
        assert wire.ask(address, b"a", b"b") == before._replace(valid_for=0)
        for _ in range(3):  # each is a hint, and so another read
            replace_contents(store, other)
            assert daemon.metric("refused_snapshots_total", reason=reason) == 1
        replace_contents(store, whole)
        await_epoch(address, 3)
        wait_until(lambda: wire.ask(address).valid_for, "answers to be valid again")
        assert daemon.log().count("refused") == daemon.metric("refused_snapshots_total") == 1


def test_without_its_store_answers_go_on_and_their_validity_runs_out(store, tmp_path, address):
    store.apply(nodes(3), safety_window="300ms")
    with listening(store, address) as daemon:
        assert wire.ask(address).valid_for <= 300
        store.path.rename(tmp_path / "away")
        wait_until(lambda: wire.ask(address).valid_for == 0, "the window to run out")
        assert wire.ask(address, b"k").owners and daemon.get("/readyz")[0] == 200
        wait_until(lambda: daemon.metric("store_errors_total") == 1, "the outage to be counted")
        (tmp_path / "away").rename(store)
        wait_until(lambda: wire.ask(address).valid_for, "the store to confirm it again")


def test_a_store_swapped_by_symbolic_link_is_followed(store, tmp_path, address):
    link = tmp_path / "link"

    def publish(epoch):
        store.apply(nodes(3), grace=f"{epoch}s")
        copy = shutil.copytree(store, tmp_path / f"version{epoch}")
        os.utime(copy / "manifest", (0, 0))
        (tmp_path / "next").symlink_to(copy)
        (tmp_path / "next").replace(link)

    publish(1)
    with listening(link, address):
        for epoch in (2, 3, 4):
            publish(epoch)
            await_epoch(address, epoch)


@pytest.mark.parametrize("wildcard", ["0.0.0.0", "[::]"])
def test_a_wildcard_socket_replies_from_the_address_that_was_asked(store, server, wildcard):
    store.apply(nodes(3))
    with Daemon(store, "--listen", wildcard, "--queues", 2) as daemon:
        for address in ["127.0.0.1", "127.0.0.9", *["::1"] * (wildcard == "[::]")]:
            assert wire.ask((address, 7420), b"k").status == 0
        with socket.socket(type=socket.SOCK_DGRAM) as client:
            client.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
            client.sendto(wire.request(b"k"), ("127.255.255.255", 7420))
        wait_until(lambda: daemon.metric("dropped_packets_total", reason="other_address"), "a drop")
        assert "in use" in run(RINGSIDED, "--store", store, "--listen", wildcard, "--queues", 2,
                               "--metrics", "off", status=1).stderr


def test_what_is_not_an_allowed_request_gets_nothing(store, address):
    store.apply(nodes(3))
    good = wire.request(b"k")
    unanswered = {"too_short": good[:47], "bad_magic": b"X" + good[1:],
                  "too_long": good + bytes(9000), "is_reply": good[:5] + b"\x81" + good[6:]}
    with listening(store, address, "--allow", "127.0.0.1") as daemon:
        with socket.socket(type=socket.SOCK_DGRAM) as outsider:
            outsider.bind(("127.0.0.2", 0))
            outsider.sendto(good, address)
        client = socket.socket(type=socket.SOCK_DGRAM)
        for datagram in unanswered.values():
            client.sendto(datagram, address)
        assert wire.ask(address, b"k", through=client, request_id=2).id == 2
        for reason in [*unanswered, "not_allowed"]:
            assert daemon.metric("dropped_packets_total", reason=reason) == 1


def test_options_come_from_a_file_too(store, tmp_path, address):
    store.apply(nodes(3))
    config = tmp_path / "daemon.yaml"
    config.write_text(f"ports:\n  - {{queues: 2, listen: '{address[0]}:{address[1]}'}}\n"
                      f"  - vhost: {tmp_path}/port\n    address: [10.9.0.1/24, 'fd09::1/64']\n"
                      "spin: no\nallow: [127.0.0.0/8]\neal: [--no-huge]\n")
    with Daemon(store, "--config", config) as daemon:
        assert wire.ask(address, b"k").status == 0
        assert daemon.get("/metrics")[1].count("ringside_received_packets_total{") == 3
    config.write_text("listen: 127.0.0.1\nqueues: many\n")
    assert "daemon.yaml:2:9: --queues" in run(RINGSIDED, "--config", config, status=2).stderr


@pytest.mark.parametrize("options, remedy", [
    ([], "add --listen"),
    (["--listen", "127.0.0.1", "--store", "/nowhere"], "ringside apply"),
    (["--listen", "203.0.113.1"], "choose an address"),
    (["--listen", "127.0.0.1", "--cores", "1000"], "--cores"),
    (["--vhost", "port"], "add --address"),
    (["--vhost", "store.json", "--address", "10.9.0.1/24"], "not a socket"),
    (["--interface", "absent0"], "ip link"),
    (["--device", "net_tap9", "--address", "10.9.0.1/24"], "--vdev"),
    (["--address", "10.9.0.1/33"], "such as"),
])
def test_a_failure_to_start_names_its_remedy(store, server, options, remedy):
    store.apply(nodes(3))
    done = run(RINGSIDED, "--store", store, *options, status=None, cwd=store.path.parent)
    assert done.returncode in (1, 2) and remedy in done.stderr.splitlines()[-1]

"""The etcd store, against one real member and a gateway that misbehaves."""

import base64
import json
import queue
import time

import pytest

from fleet import (Gateway, Handler, Remote, Server, await_expired, await_valid, etcdctl, publish,
                   states, watch_message)
from harness import BUILD, assert_lookup_follows, nodes, ringside, ringside_json, run, wait_until
from runner.etcd import Member, encode, location
from runner.rig import Daemon, free_port
from tier import Tier, own_host

QUICK = ["--heartbeat-interval", 10, "--election-timeout", 100]


@pytest.fixture(scope="module")
def etcd(tmp_path_factory):
    member = Member(tmp_path_factory.mktemp("etcd") / "only")
    member.start([member], *QUICK)
    try:
        member.wait_for_quorum()
        yield member
    finally:
        member.kill()


@pytest.fixture
def direct(etcd, tmp_path):
    return Remote(location([etcd], tmp_path.name), tmp_path)


@pytest.fixture
def gateway(etcd):
    with Gateway(etcd) as server:
        yield server


@pytest.fixture
def through(gateway, tmp_path):
    """The same store as `direct`."""
    return Remote(location([gateway], tmp_path.name), tmp_path)


def keys(store):
    endpoint, prefix = str(store).removeprefix("etcd://").split("/", 1)
    listing = json.loads(etcdctl("--endpoints", endpoint, "get", "--prefix", "--keys-only",
                                 "-w", "json", f"/{prefix}/").stdout)
    return [base64.b64decode(found["key"]).decode() for found in listing["kvs"]]


def test_etcd_keeps_the_contract_that_a_directory_does(direct):
    run(BUILD / "tests/etcd_store", direct)


def test_a_lookup_that_stays_open_follows_etcd(direct):
    assert_lookup_follows(direct)


def test_a_snapshot_above_the_request_limit_is_served_and_a_damaged_chunk_is_named(
        direct, store, etcd, tmp_path):
    for each in (direct, store):
        each.apply(nodes(600, 3), replicas=3)
    assert len({ringside("ranges", "--store", each).stdout for each in (direct, store)}) == 1
    with Server(direct, tmp_path / "a") as daemon:
        await_valid(1, daemon)
    chunks = [key for key in keys(direct) if "\t" in key]
    assert len(chunks) == 3
    etcd.call("kv/put", key=encode(chunks[1]), value=encode("other"))
    assert "chunk is missing or damaged" in ringside("status", "--store", direct, status=1).stderr


def test_chunks_of_a_writer_that_failed_are_pruned(direct, through, gateway):
    publish(direct, 3)
    gateway.faults["kv/txn"] = lambda handler: handler.reply(502, b"")
    assert "nothing was published" in through.apply(nodes(500), "--yes", status=1).stderr
    assert any("\t" in key for key in keys(direct))
    for count in (4, 5):
        publish(direct, count)
    assert len(keys(direct)) == 4 and direct.epoch() == 3


def test_a_store_sees_nothing_of_one_beside_or_within_it(direct, tmp_path):
    for suffix in ("b", "/inner"):
        publish(Remote(f"{direct}{suffix}", tmp_path), 3)
    assert "no store at" in ringside("status", "--store", direct, status=1).stderr
    publish(direct, 4)
    assert direct.epoch() == 1


def test_members_that_are_down_or_hang_are_passed_over(direct, gateway, etcd, tmp_path):
    gateway.faults["kv/range"] = Handler.hang
    dead = f"127.0.0.1:{free_port()}"
    where = f"etcd://{dead},{gateway.endpoint},{etcd.endpoint}/{tmp_path.name}?timeout=700ms"
    publish(Remote(where, tmp_path), 3)
    assert direct.epoch() == 1
    assert dead in ringside("status", "--store", f"etcd://{dead}/x", status=1).stderr


def lose_reply_to(name):
    """The first write of the value is made, and the connection closes with no reply."""
    def handle(handler):
        key = base64.b64decode(json.loads(handler.body)["compare"][0]["key"]).decode()
        status, body = handler.forward()
        if key.endswith(name) and b"succeeded" in body:
            handler.close_connection = True
        else:
            handler.reply(status, body)
    return handle


def test_a_lost_reply_is_never_taken_for_a_conflict(direct, through, gateway):
    publish(direct, 3)
    gateway.faults["kv/txn"] = lose_reply_to("manifest")
    publish(through, 4)
    assert direct.epoch() == 2 and gateway.calls["kv/txn"] == 3
    gateway.faults["kv/txn"] = lose_reply_to(".snapshot")
    assert "reply was lost" in publish(through, 5, status=1).stderr
    assert direct.epoch() == 2


@pytest.mark.parametrize("status, body", [
    (200, b"{}"), (200, b""), (200, b'{"header": {}, "kvs": [{"value":"?"}]}'),
    (200, b'{"error": "e", "message": "etcdserver: no leader", "code": 14}'),
    (404, b"404 page not found\n"), (503, b'{"message": "etcdserver: no leader", "code": 14}')])
def test_an_error_is_never_read_as_an_empty_store(direct, through, gateway, tmp_path, status, body):
    publish(direct, 3)
    gateway.faults["kv/range"] = lambda handler: handler.reply(status, body)
    publish(Remote(f"{through}?timeout=50ms", tmp_path), 4, status=1)
    assert not gateway.calls["kv/txn"]


def test_with_a_silent_watch_polls_bring_the_epoch(direct, through, gateway, tmp_path):
    publish(direct, 3)
    with Server(through, tmp_path / "a") as daemon:
        wait_until(lambda: gateway.calls["watch"], "a watch")
        publish(direct, 4)
        await_valid(2, daemon)
        assert gateway.calls["watch"] == 1
        assert daemon.metric("epoch_adoption_seconds_count") == 1


def test_a_cancelled_watch_is_tried_again_with_back_off(direct, through, gateway, tmp_path):
    starts = []

    def cancel(handler):
        starts.append(time.monotonic())
        handler.open_stream()
        handler.chunk(watch_message(created=True))
        handler.chunk(watch_message(canceled=True, compact_revision="6"))
        handler.hang()

    gateway.faults["watch"] = cancel
    publish(direct, 3)
    with Server(through, tmp_path / "a") as daemon:
        publish(direct, 4)
        await_valid(2, daemon)
        wait_until(lambda: len(starts) >= 5, "five watches")
        assert starts[4] - starts[3] > 0.35


def test_however_a_watch_is_framed_each_event_prompts_a_read(direct, through, gateway, tmp_path):
    pieces, event = queue.Queue(), watch_message(events=[{"kv": {"key": "YQ=="}}])

    def stream(handler):
        handler.open_stream()
        for piece in iter(pieces.get, None):
            handler.chunk(piece)

    gateway.faults["watch"] = stream
    publish(direct, 3, "10s")
    framings = [[event[:cut], event[cut:]] for cut in range(1, len(event))]
    framings += [[event + event], [b"\n", event], [bytes([byte]) for byte in event]]
    try:
        with Server(through, tmp_path / "a") as daemon:
            start = time.monotonic()
            for framing in framings:
                reads = daemon.metric("store_read_seconds_count")
                for piece in framing:
                    pieces.put(piece)
                wait_until(lambda: daemon.metric("store_read_seconds_count") > reads, "a read")
            # Polls alone come four times a second.
            assert time.monotonic() - start < (len(framings) - 1) / 4
            assert gateway.calls["watch"] == 1
    finally:
        pieces.put(None)


def test_a_store_that_hangs_holds_up_neither_http_nor_a_stop(direct, through, gateway, tmp_path):
    publish(direct, 3)
    with Server(f"{through}?timeout=1h", tmp_path / "a") as daemon:
        await_valid(1, daemon)
        gateway.faults.update({"kv/range": Handler.hang, "kv/txn": Handler.hang})
        await_expired(1, daemon)
        wait_until(lambda: daemon.metric("expired_seconds") > 0.1, "staleness to grow")
        assert daemon.get("/healthz")[0] == daemon.get("/readyz")[0] == 200
        assert daemon.stop() == 0 and daemon.log().endswith(": stopped\n")


@pytest.mark.parametrize("hangs", [False, True])
def test_a_daemon_follows_a_store_that_it_cannot_write(direct, through, gateway, tmp_path, hangs):
    publish(direct, 3)
    gateway.faults["kv/txn"] = Handler.hang if hangs else lambda handler: handler.reply(
        403, b'{"message": "etcdserver: permission denied", "code": 7}')
    with Server(f"{through}?timeout=1h", tmp_path / "a") as daemon:
        wait_until(lambda: gateway.calls["kv/txn"], "a report")
        publish(direct, 4)
        await_valid(2, daemon)
        if not hangs:
            wait_until(lambda: daemon.metric("reports_failing"), "the failure to show")
            assert daemon.log().count("permission denied") == 1
        assert states(direct) == {}


def certificate(folder, name, *options):
    run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
        "-subj", f"/O={name}", "-keyout", folder / f"{name}.key", "-out", folder / name, *options)
    return folder / name


def test_tls_and_passwords_work_and_no_secret_is_shown(tmp_path):
    ca, stranger = certificate(tmp_path, "ca"), certificate(tmp_path, "stranger")
    cert = certificate(tmp_path, "both", "-CA", ca, "-CAkey", f"{ca}.key",
                       "-addext", "subjectAltName=IP:127.0.0.1")
    member, password = Member(tmp_path / "etcd"), tmp_path / "password"
    member.start([member], *QUICK, "--cert-file", cert, "--key-file", f"{cert}.key",
                 "--trusted-ca-file", ca, "--client-cert-auth", "--bcrypt-cost", 4, scheme="https")
    admin = ["--endpoints", f"https://{member.endpoint}", "--cacert", ca, "--cert", cert,
             "--key", f"{cert}.key"]
    bare, identity = f"etcds://{member.endpoint}/fleet", f"cert={cert}&key={cert}.key"
    login = f"user=root&password-file={password}"
    store = Remote(f"{bare}?ca={ca}&{identity}&{login}", tmp_path)

    def refusal(where):
        return ringside("status", "--store", where, status=1).stderr

    try:
        member.running.wait_for_log("serving client requests")
        etcdctl(*admin, "user", "add", "root:s3cret é")
        etcdctl(*admin, "auth", "enable")
        for saved in ("s3cret é", "s3cret é\n", "\ufeffs3cret é\r\n"):
            password.write_bytes(saved.encode())
            publish(store, 3)
        assert "certificate" in refusal(f"{bare}?ca={stranger}&{identity}&{login}")
        assert "no member" in refusal(f"{bare}?ca={ca}&{login}&timeout=200ms")
        assert "password-file" in refusal(f"{bare}?ca={ca}&{identity}")
        with Server(store, tmp_path / "a") as daemon:
            await_valid(1, daemon)
            etcdctl(*admin, "--user", "root:s3cret é", "user", "passwd", "root",
                    "--interactive=false", stdin="s3cret2\n")
            await_expired(1, daemon)
            daemon.wait_for_log("authentication failed")
            shown = refusal(store)
            password.write_text("s3cret2\n")
            publish(store, 4)
            await_valid(2, daemon)
            shown += daemon.log() + daemon.get("/metrics")[1]
            assert "s3cret" not in shown + str(ringside_json("status", "--store", store))
    finally:
        member.kill()


def test_a_migration_changes_coordinators_and_shows_in_a_daemons_metrics(direct, tmp_path):
    with Tier(tmp_path, 2, store=direct) as tier, \
            Daemon(direct, "--listen", own_host(), "--copy", "off") as daemon:
        values = tier.fill(1500, size=1000)
        tier.add()
        tier.apply()
        first = tier.start_run("--rate", "100kB", "--tasks", 1)
        wait_until(lambda: 1e4 < daemon.metric("migration_bytes_per_second") < 2e5, "the rate")
        assert 0 < daemon.metric("migration_backlog_ranges") <= 33
        assert "is driving ring kv" in tier.run(status=3)
        first.stop()
        assert "step settled" in tier.run()
        tier.assert_holds(values)
        wait_until(lambda: daemon.metric("transition_step", step="settled"), "the last epoch")
        assert not daemon.metric("migration_backlog_ranges")

"""The Redis mover, on its own and under a coordinator."""

import concurrent.futures
import json
import threading
import time

import pytest

from harness import ringside_json, run, wait_until
from runner.rig import free_port
from tier import FENCE, MOVER, Tier


class Pass:
    """Hands tasks to the mover as docs/movers.md says, for a ring whose n0 moves to n1."""

    def __init__(self, tier):
        self.tier, self.source, self.target = tier, tier.servers["n0"], tier.add()
        del tier.members["n0"]
        tier.apply()
        self.lineage = ringside_json("status", "--store", tier.store)["rings"][0]["lineage"]
        self.fence(5)

    def fence(self, token):
        for number in (0, 1):
            assert self.do("fence", number, token)["instance"]

    def do(self, operation, number=0, token=5, status=0, epoch=2, mover=(MOVER,)):
        snapshot, = self.tier.store.path.glob(f"ring0-epoch{epoch}-*")
        task = {"contract": 1, "operation": operation, "ring": "kv", "lineage": self.lineage,
                "epoch": epoch, "token": token, "snapshot": str(snapshot), "targets": [1],
                "node": {"number": number, "id": f"n{number}",
                         "address": self.tier.servers[f"n{number}"].address},
                "expect_fence": False, "bytes_per_second": 0}
        done = run(*mover, stdin=json.dumps(task), status=status)
        return json.loads(done.stdout.splitlines()[-1])

    def differs(self):
        return any(self.do("verify", number)["differing"] for number in (0, 1))


@pytest.fixture
def moving(tmp_path):
    with Tier(tmp_path, 1, server_options=("--enable-debug-command", "yes")) as tier:
        yield Pass(tier)


def fill_every_type(client):
    client.set(b"bin\0\xff\r\n", b"\0" * 3_000_000)
    client.set("", "the empty key", ex=5000)
    client.rpush("list", *range(2000))
    client.sadd("set", *(f"member{i}" for i in range(2000)))
    client.hset("hash", mapping={f"field{i}": i for i in range(2000)})
    client.zadd("zset", {f"member{i}": i / 7 for i in range(2000)})
    client.pfadd("count", *range(100))
    client.xadd("stream", {"a": 1})
    client.xgroup_create("stream", "group", 0)
    client.xreadgroup("group", "reader", {"stream": ">"})


def digests(server):
    return {key: server.client.execute_command("DEBUG", "DIGEST-VALUE", key)
            for key in server.keys()}


def test_every_type_and_time_to_live_is_copied_with_one_scan(moving):
    fill_every_type(moving.source.client)
    assert moving.do("copy")["keys"] == 8
    assert moving.source.client.info("commandstats")["cmdstat_scan"]["calls"] == 1
    assert digests(moving.target) == digests(moving.source)
    ends = [server.client.execute_command("PEXPIRETIME", "")
            for server in (moving.source, moving.target)]
    assert ends[0] <= ends[1] < ends[0] + 1000 and moving.target.client.ttl("list") == -1
    assert moving.target.client.xpending("stream", "group")["pending"] == 1


def test_equal_values_verify_although_their_dumps_differ(moving):
    moving.target.client.config_set("zset-max-listpack-entries", 5000)
    moving.target.client.config_set("list-max-listpack-size", 5)
    for server in (moving.source, moving.target):
        fill_every_type(server.client)
        server.client.delete("stream")
    for key in ("set", "hash", "zset", "list"):
        assert moving.source.client.dump(key) != moving.target.client.dump(key)
    assert moving.do("verify") == {"done": 1, "keys": 0, "bytes": 0, "differing": 0}


def test_any_difference_is_found_and_caught_up(moving):
    fill_every_type(moving.source.client)
    moving.do("copy")
    for command in [("SADD", "set", "more"), ("HSET", "hash", "field7", "x"), ("PERSIST", ""),
                    ("ZINCRBY", "zset", 1e-9, "member5"), ("LSET", "list", 9, "x"),
                    ("EXPIRE", "", 4000), ("SET", "set", "of another type"), ("DEL", "count"),
                    ("SET", "deleted on the source", 1)]:
        moving.target.client.execute_command(*command)
        assert moving.differs(), command
        for number in (0, 1):
            moving.do("catch_up", number)
        assert digests(moving.target) == digests(moving.source), command
    moving.target.client.xack("stream", "group", moving.target.client.xrange("stream")[0][0])
    assert not moving.differs() and moving.target.client.xpending("stream", "group")["pending"] == 1


def test_a_key_that_expires_on_its_way_is_not_kept_for_ever(moving):
    with moving.source.client.pipeline() as pipeline:
        for i in range(3000):
            pipeline.set(f"k{i}", i, px=1 + i // 10)
        pipeline.execute()
    moving.do("copy")
    space = moving.target.client.info("keyspace")["db0"]
    assert space["keys"] == space["expires"] + 1


def test_a_mover_with_an_old_token_neither_writes_nor_deletes(moving):
    moving.source.client.set("k", "old")
    moving.do("fence", 1, token=6)
    assert "fenced off" in moving.do("copy", status=3)["error"]
    assert "fenced off" in moving.do("fence", 1, status=2)["error"]
    assert not moving.target.keys()
    moving.tier.run()
    moving.source.client.set("k", "left")
    finish = moving.tier.store.epoch() - 1
    assert "fenced off" in moving.do("clean_up", epoch=finish, status=3)["error"]
    assert moving.source.keys() == {b"k"}


def test_a_server_of_another_ring_is_refused(moving):
    moving.target.client.set(FENCE, "0123456789abcdef 1")
    assert "another ring" in moving.do("fence", 1, status=3)["error"]


def test_a_fence_that_rises_between_a_movers_read_and_its_write_stops_the_write(moving):
    moving.source.client.set("k", "stale")
    with concurrent.futures.ThreadPoolExecutor() as pool:
        moving.target.client.client_pause(60000, all=False)  # holds back writes, and so its EXEC
        copy = pool.submit(moving.do, "copy", status=3)
        wait_until(lambda: moving.target.client.info("clients")["blocked_clients"], "its write")
        with moving.target.client.pipeline(transaction=False) as pipeline:
            pipeline.client_unpause().set(FENCE, f"{moving.lineage} 6").execute()
        assert "fenced off" in copy.result()["error"]
    assert not moving.target.keys()


def test_a_key_that_is_written_without_a_pause_holds_nothing_up_and_ends_right(moving):
    values = moving.tier.fill(2000)
    must_stop = threading.Event()

    def write():
        while not must_stop.is_set():
            values[b"hot"] = b"%d" % time.monotonic_ns()
            for server in (moving.source, moving.target):
                server.client.set("hot", values[b"hot"])

    writer = threading.Thread(target=write)
    writer.start()
    try:
        moving.do("copy")
        assert not moving.differs()
    finally:
        must_stop.set()
        writer.join()
    assert moving.target.client.mget(list(values)) == list(values.values())


def test_a_user_a_password_and_a_database_number_are_used(tmp_path):
    options = "--requirepass", "other", "--user", "mover", "on", ">se cret", "~*", "+@all"
    with Tier(tmp_path, 1, options, {"password": "other", "db": 3}) as tier:
        values, password = tier.fill(100), tmp_path / "password"
        tier.add()
        tier.apply()
        assert "NOAUTH" in tier.run(status=1)
        password.write_text("\ufeffse cret\r\n")
        mover = MOVER, "--password-file", password, "--database", 3
        refused = tier.run(mover=mover, status=1)
        assert "WRONGPASS" in refused and "se cret" not in refused
        tier.run(mover=(*mover, "--user", "mover"))
        tier.assert_holds(values)
        assert [list(server.client.info("keyspace")) for server in tier.servers.values()] == \
            [["db3"], ["db3"]]


def test_tls_checks_a_servers_name_or_is_refused_where_hiredis_has_none(moving, tmp_path):
    tier = moving.tier
    if "without TLS" in run(MOVER, "--tls", status=2).stdout:
        assert "without TLS" in tier.run(mover=(MOVER, "--tls"), status=1)
        return
    key, certificate = tmp_path / "key", tmp_path / "certificate"
    run("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=test", "-addext",
        f"subjectAltName=IP:{moving.source.host}", "-keyout", key, "-out", certificate)
    mover = MOVER, "--ca-file", certificate, "--certificate-file", certificate, "--key-file", key
    replies = []
    for number, server in enumerate((moving.source, moving.target)):
        port = free_port()
        server.client.execute_command(
            "CONFIG", "SET", "tls-cert-file", str(certificate), "tls-key-file", str(key),
            "tls-ca-cert-file", str(certificate), "tls-port", port)
        server.address = f"{server.host}:{port}"
        replies.append(moving.do("fence", number, token=6, status=None, mover=mover))
    assert "instance" in replies[0] and "certificate verify failed" in replies[1]["error"]

"""Three etcd members and three daemons, each on a host of its own."""

import contextlib
import shutil
import signal
import threading

import pytest

import wire
from fleet import (Embedder, Remote, Server, await_expired, await_valid, etcdctl, follow, publish,
                   states)
from harness import ringside, ringside_json, wait_until
from network import Host
from runner.etcd import Member, encode, location

WINDOW = "1500ms"


class Fleet:
    """The test is on the hub. All along, it checks that lookups are answered and never go back."""

    def __init__(self, hub, folder, stack):
        self.hub, self.folder, self.stack, self.hosts = hub, folder, stack, {}
        hub.ip("link add hub type bridge", "address add 10.7.0.1/24 dev hub", "link set hub up")
        self.members = [Member(folder / f"etcd{i}", f"10.7.0.{10 + i}") for i in range(3)]
        for i, member in enumerate(self.members):
            member.host = self.add_host(10 + i)
            stack.callback(member.kill)
        self.start_etcd(*self.members)
        self.store = Remote(f"{location(self.members)}?timeout=1s", folder)
        self.publish(3)
        self.daemons = [self.start_daemon(name, self.add_host(20 + i))
                        for i, name in enumerate("abc")]
        self.faults, self.lookups, self.over = [], 0, threading.Event()
        self.between_lookups = threading.Lock()
        watcher = threading.Thread(target=self.watch)
        watcher.start()
        self.finish = lambda: (self.over.set(), watcher.join())

    def add_host(self, number):
        host = Host()
        self.stack.callback(host.close)
        host.address = f"10.7.0.{number}"
        self.hub.ip(f"link add to{number} type veth peer lan netns {host.path}",
                    f"link set to{number} master hub up")
        host.ip(f"address add {host.address}/24 dev lan", "link set lan up")
        return host

    def start_etcd(self, *members):
        for member in members:
            with member.host.entered():
                member.start(self.members, "--heartbeat-interval", 50, "--election-timeout", 500,
                             "--pre-vote")
        for member in members:
            member.wait_for_quorum()

    def start_daemon(self, name, host):
        with host.entered():
            daemon = self.stack.enter_context(Server(
                f"{location(self.members)}?timeout=500ms", self.folder / name, host.address, 7420))
        daemon.host, daemon.name = host, name
        return daemon

    def restart_daemon(self, index):
        with self.between_lookups:
            old = self.daemons[index]
            old.stop(signal.SIGKILL)
            self.daemons[index] = self.start_daemon(old.name, old.host)

    def watch(self):
        epochs = {}
        while not self.over.wait(0.01):
            for daemon in self.daemons:
                try:
                    with self.between_lookups:
                        reply = wire.ask(daemon.address, b"k")
                    assert reply.owners[0] and reply.epoch >= epochs.get(daemon.name, 1)
                    epochs[daemon.name] = reply.epoch
                    self.lookups += 1
                except Exception as fault:
                    self.faults.append((daemon.name, repr(fault)))

    def publish(self, count):
        """An election may swallow a write, and then an operator tries again."""
        wait_until(lambda: not publish(self.store, count, WINDOW, status=None).returncode, "apply")

    def leader(self):
        def find():
            for member in self.members:
                status = member.running and member.call("maintenance/status")
                if status and status.get("leader") == status["header"]["member_id"]:
                    return member
        return wait_until(find, "a leader")

    @contextlib.contextmanager
    def cut(self, host, *others):
        """Drops what passes between a host and the others."""
        addresses = ", ".join(other.address for other in others)
        host.run("nft", "-f", "-", stdin=f"""table ip cut {{
            chain in {{ type filter hook input priority 0; ip saddr {{ {addresses} }} drop; }}
            chain out {{ type filter hook output priority 0; ip daddr {{ {addresses} }} drop; }}
        }}\n""")
        yield
        host.run("nft", "delete", "table", "ip", "cut")


@pytest.fixture
def fleet(server, tmp_path):
    with contextlib.ExitStack() as stack:
        fleet = Fleet(server, tmp_path, stack)
        try:
            await_valid(1, *fleet.daemons)
            yield fleet
        finally:
            fleet.finish()
        assert fleet.lookups and not fleet.faults


def test_the_fleet_outlives_its_leader_and_without_a_quorum_answers_expire(fleet):
    leader = fleet.leader()
    leader.kill()
    fleet.publish(4)
    await_valid(2, *fleet.daemons)
    second = fleet.leader()
    second.kill()
    await_expired(2, *fleet.daemons)
    fleet.restart_daemon(0)
    assert fleet.daemons[0].ask()[:2] == (2, 0)
    fleet.start_etcd(leader, second)
    fleet.publish(5)
    await_valid(3, *fleet.daemons)


def test_a_leader_that_is_cut_off_confirms_nothing(fleet):
    leader, (stranded, *rest) = fleet.leader(), fleet.daemons
    majority = [member.host for member in fleet.members if member is not leader]
    with fleet.cut(leader.host, *majority), fleet.cut(stranded.host, *majority):
        fleet.publish(4)
        await_valid(2, *rest)
        await_expired(1, stranded)
        wait_until(lambda: states(fleet.store) == {"a": "paused", "b": "current", "c": "current"},
                   "status to name it")
        assert stranded.ask()[:2] == (1, 0)
    await_valid(2, stranded)


def test_a_daemon_cut_off_over_a_compaction_catches_up(fleet):
    stranded = fleet.daemons[1]
    with fleet.cut(stranded.host, *(member.host for member in fleet.members)):
        fleet.publish(4)
        fleet.publish(5)
        leader = fleet.leader()
        revision = leader.call("kv/range", key=encode("any"))["header"]["revision"]
        assert leader.call("kv/compaction", revision=revision, physical=True)
        await_expired(1, stranded)
    await_valid(3, *fleet.daemons)
    fleet.publish(6)
    await_valid(4, *fleet.daemons)


def test_after_a_restore_recover_brings_every_follower_together(fleet, tmp_path):
    store, backup = fleet.store, tmp_path / "backup"
    etcdctl("--endpoints", fleet.leader().endpoint, "snapshot", "save", backup)
    with follow(store, tmp_path / "app"), Embedder(tmp_path / "app") as embedder:
        for count in (4, 5, 6):
            fleet.publish(count)
        old_hands = [*fleet.daemons, embedder]
        await_valid(4, *old_hands)
        keys = [f"key{i}" for i in range(30)]
        owners = [embedder.ask(key).primary for key in keys]
        for member in fleet.members:
            member.kill()
        for member in fleet.members:
            shutil.rmtree(member.folder)
            etcdctl("snapshot", "restore", backup, *member.identity(fleet.members))
        fleet.start_etcd(*fleet.members)

        for daemon in fleet.daemons:
            daemon.wait_for_log("gone back to the older epoch 1")
        fleet.restart_daemon(2)
        newcomer = fleet.start_daemon("d", fleet.add_host(30))
        newcomer.wait_for_log("another follower holds a later epoch")
        await_expired(4, *old_hands)
        await_expired(1, newcomer)
        assert "ringside recover" in publish(store, 7, status=3).stderr
        wait_until(lambda: set(states(store).values()) == {"refusing"} and len(states(store)) == 5,
                   "all to report")

        [ring] = ringside_json("recover", "--store", store, "--wait", "300ms", status=3)["rings"]
        assert {v["epoch"]: (v["chosen"], v["keys_moved"] > 0, v["holders"])
                for v in ring["versions"]} == {1: (False, True, ["the store", "d"]),
                                               4: (True, False, ["a", "app", "b", "c"])}
        assert store.epoch() == 1
        ringside("recover", "--store", store, "--wait", "1ms", "--yes")
        await_valid(5, *old_hands, newcomer)
        for follower in (*old_hands, newcomer):
            assert [follower.ask(key).primary for key in keys] == owners
        fleet.publish(7)
        await_valid(6, *old_hands, newcomer)

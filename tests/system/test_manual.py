"""Types each page's commands, as they are written and in their order, on a host of its own.

A test supplies what the page's prose takes for granted. scripts/check-packages follows
docs/install.md, and the commands for a physical NIC are not run.
"""

import contextlib
import os
import re
import shutil
import socket

import pytest

from harness import (LOAD, REFERENCE, RINGSIDE, RINGSIDED, ROOT, Store, ringside, run,
                     wait_until, write_cluster)
from runner.etcd import Member
from runner.rig import Process
from tier import MOVER, Tier

COMMAND = re.compile(r"(\$ )?(ringside(d|-load)? (?!store 1)|[A-Z]+=\S+)")
NOT_TYPED = re.compile(r"(?<![$\w])(FILE|STORE)\b(?!=)|--device 0000:")  # a synopsis, or a NIC
PAGES = [ROOT / "README.md", *(page for page in (ROOT / "docs").glob("*.md")
                               if page.stem != "install")]


def commands_of(page):
    """Each with the lines that the page shows it printing."""
    found = []
    for block in re.findall(r"^```\w*\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL):
        for line in block.splitlines():
            if COMMAND.match(line) and not NOT_TYPED.search(line):
                found.append((line.removeprefix("$ "), []))
            elif block.startswith("$ ") and line != "...":
                found[-1][1].append(line)
    return found


class Reader(contextlib.ExitStack):
    """Absolute paths lead into its folder, and the built programs are on its PATH."""

    def __init__(self, page, folder):
        super().__init__()
        self.left, self.folder, self.variables = commands_of(page), folder, ""
        self.store = Store(folder / "var/lib/ringside")
        for name in "var/lib", "run", "tmp":
            (folder / name).mkdir(parents=True)
        (folder / "examples").symlink_to(ROOT / "examples")

    def place(self, text):
        return re.sub(r"(?<=[ =])/(?=var/lib/|run/|tmp/)", f"{self.folder}/", text)

    def take(self, words):
        while re.match("[A-Z]+=", self.left[0][0]):
            self.variables += self.place(self.left.pop(0)[0]) + "\n"
        command, shown = self.left.pop(0)
        assert words in command
        return self.place(command), self.place("\n".join(shown))

    def shell(self, command):
        path = ":".join(str(program.parent) for program in (RINGSIDE, RINGSIDED, LOAD, MOVER))
        return ("env", f"--chdir={self.folder}", f"PATH={path}:{os.environ['PATH']}",
                f"XDG_STATE_HOME={self.folder}", "bash", "-c", self.variables + command)

    def run(self, words, compare=True):
        command, shown = self.take(words)
        printed = run(*self.shell(command)).stdout
        assert not compare or shown in printed
        return printed

    def start(self, words, ready="ringsided: ready"):
        command = self.take(words)[0].split(" & ")[0]
        return self.enter_context(Process(*self.shell(f"exec {command}"), ready=ready))

    def start_daemon(self, *options):
        return self.enter_context(Process(RINGSIDED, "--store", self.store, *options,
                                          ready="ringsided: ready"))

    def start_etcd(self):
        members = [Member(self.folder / f"etcd{i}", f"10.0.0.{i}") for i in (1, 2, 3)]
        for member in members:
            member.endpoint = member.endpoint.split(":")[0] + ":2379"
            run("ip", "address", "add", member.endpoint.split(":")[0], "dev", "lo")
            member.start(members, "--heartbeat-interval", 20, "--election-timeout", 200)
            self.callback(member.kill)
        members[0].wait_for_quorum()
        return "etcd://10.0.0.1,10.0.0.2,10.0.0.3/ringside"

    def apply(self, file=REFERENCE):
        ringside("apply", file, "--store", self.store)


@pytest.fixture
def reader(request, server, tmp_path_factory):
    """For the page that the test is named after. It must have typed all of it in the end."""
    name = request.node.name.removeprefix("test_")
    page = next(page for page in PAGES if page.stem.lower() == name)
    with Reader(page, tmp_path_factory.mktemp("page")) as opened:
        yield opened
    assert not opened.left


def join_eth1(server, client):
    server.ip(f"link add eth1 up type veth peer eth0 netns {client.path}")
    client.ip("address add 10.0.0.1/24 dev eth0", "link set eth0 up")


def test_every_page_with_commands_has_a_test():
    assert not [page for page in PAGES
                if commands_of(page) and f"test_{page.stem.lower()}" not in globals()]


def test_readme(reader):
    reader.run("apply")
    reader.start("ringsided")
    assert reader.run("lookup").startswith("user:1\tkv-b-23,kv-c-25,kv-a-33\n")
    reader.run("plan")
    assert (reader.folder / "plan.html").exists()


def test_commands(reader):
    reader.run("--explain")


def test_daemon(reader, server, client):
    def ask(host, address):
        assert "kv-b-23" in host.run(RINGSIDE, "lookup", "user:1", "--server", address).stdout

    reader.apply()
    join_eth1(server, client)
    server.ip("address add 10.0.0.5/24 dev eth1")
    for port in "--listen", "--interface":
        daemon = reader.start(port)
        ask(client, "10.0.0.5")
        assert daemon.stop() == 0
    server.ip("link del eth1")
    reader.start("net_tap0")
    server.ip("address add 10.0.0.1/24 dev dtap0", "link set dtap0 up")
    ask(server, "10.0.0.5")


def test_fleet(reader):
    reader.start_etcd()
    shutil.copy(REFERENCE, reader.folder)
    reader.run("apply")
    reader.start("ringsided")
    reader.start("follow", ready="at epoch 1")
    status = reader.shell(reader.take("status")[0])
    wait_until(lambda: "2 of 2 followers are current" in run(*status).stdout, "both reports")


def test_health(reader):
    with socket.create_server(("127.0.0.1", 0)) as alive:
        reader.store.apply([{"id": "alive", "address": f"127.0.0.1:{alive.getsockname()[1]}"},
                            {"id": "dead", "address": "127.0.0.1:1"}])
        ringside("apply", ROOT / "examples/web.yaml", "--store", reader.start_etcd())
        prober = reader.start("probe", ready="leading")
        reader.start("--http", ready="ring web, epoch 1: leading")
        prober.wait_for_log('node "dead" is down')
    assert re.search(r"dead .* down +prober", reader.run("node list"))


def test_import(reader):
    (reader.folder / "nutcracker.yml").write_text(
        "sessions:\n  servers: [192.0.2.1:6379:1, 192.0.2.2:6379:1]\nother:\n  servers: []\n")
    reader.run("import")
    assert "ring sessions: strategy twemproxy" in reader.run("analyze")
    reader.run("apply")

    servers = ROOT / "tests/data/vectors/ketama-libmemcached/equal-25/servers.txt"
    imported = ringside("import", "--from", "libmemcached", servers, "--number", 1).stdout
    ringside("apply", "-", "--store", reader.store, stdin=imported)
    (reader.folder / "cache.yaml").write_text(
        imported.replace("strategy: libmemcached", "strategy: balanced"))
    reader.run("plan")


def test_load(reader, server):
    reader.apply()
    server.ip("address add 10.0.0.5 dev lo")
    reader.start_daemon("--listen", "10.0.0.5", "--vhost", reader.folder / "run/port",
                        "--address", "198.18.0.1/24")
    assert " 0 wrong" in reader.run("--rate")
    assert "over vhost-user" in reader.run("--vhost")


def test_metrics(reader, server):
    reader.apply()
    for address in "10.0.0.5", "10.0.0.6":
        server.ip(f"address add {address} dev lo")
        reader.start_daemon("--listen", address, "--metrics", f"{address}:9420")
    run(LOAD, "--server", "10.0.0.6", "--zipf", 1.2, "--duration", "500ms")
    assert "HASH              SHARE  LOOKUPS/S  HOT  PRIMARY" in reader.run("top", compare=False)


def test_planning(reader):
    reader.apply()
    for name in "grown.yaml", "cluster.yaml":
        (reader.folder / name).write_text(REFERENCE.read_text() + "  - {id: kv-a-41, zone: a}\n")
    reader.run("plan grown.yaml")
    reader.run("--save")
    assert "epoch 1 -> 2" in reader.run("--plan")
    assert "Hottest keys" in reader.run("--trace")


def test_routing(reader, server, client):
    join_eth1(server, client)
    reader.run("apply")
    os.unlink(re.search(r"flows in (\S+)", reader.start("ringsided").log())[1])
    assert "web-" in client.run(RINGSIDE, "lookup", "key", "--server", "10.0.0.5").stdout


@contextlib.contextmanager
def redis_tier(reader):
    """Yields the tier, its keys, and what writes its members to the reader's cluster file."""
    with Tier(reader.folder, 4, store=reader.store, replicas=2) as tier:
        tier.run()  # the question about writers is asked once
        yield tier, tier.fill(200), lambda: write_cluster(
            reader.folder / "cluster.yaml", list(tier.members.values()), **tier.settings)


def test_transitions(reader):
    with redis_tier(reader) as (tier, values, edit):
        tier.add()
        edit()
        reader.run("apply")
        assert "step settled" in reader.run("migrate run")
        tier.assert_holds(values)


def test_runbook(reader):
    with redis_tier(reader) as (tier, values, edit):
        def follow(*steps):
            edit()
            for words in *steps, "migrate run":
                reader.run(words)
            tier.assert_holds(values)

        tier.add("kv-a-07")
        follow("plan", "apply")
        follow("drain")
        tier.apply()
        tier.run()

        tier.add("kv-a-07")
        follow("node down", "apply")
        tier.mark("down", "kv-a-07")
        follow("node up")

        tier.add()
        tier.apply()
        tier.run()
        follow("rollback")
        reader.run("export")
        assert "nothing to change" in ringside("plan", reader.folder / "cluster.yaml",
                                               "--store", reader.store).stdout

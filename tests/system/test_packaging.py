"""What `meson install` puts beside the programs: units, man pages and completion."""

import os
import pathlib
import re
import shutil
import socket
import tempfile

import pytest

import network
import wire
from harness import BUILD, ROOT, Store, nodes, run
from runner import rig

ADDRESSES = ["--address", "10.9.0.1/24", "--address", "fd09::1/64"]
PROGRAMS = ["ringside", "ringsided", "ringside-load", "ringside-mover-redis"]


@pytest.fixture(scope="module")
def root():
    """Not under pytest's folder, which other users cannot enter."""
    path = pathlib.Path(tempfile.mkdtemp())
    path.chmod(0o755)
    run("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", path)
    yield path
    shutil.rmtree(path)


@pytest.fixture(scope="module")
def prefix(root):
    return next(root.rglob("bin/ringside")).parents[1]


@pytest.fixture
def open_store(root):
    folder = pathlib.Path(tempfile.mkdtemp(dir=root))
    store = Store(folder / "store")
    store.apply(nodes(6, 3), replicas=3)
    folder.chmod(0o777)
    store.path.chmod(0o777)
    return store


def daemon(prefix, store, *options, capabilities=""):
    """The installed one, as a user with only these capabilities."""
    only = "-all" + capabilities.lower().replace("cap_", ",+").replace(" ", "")
    return rig.Process(
        "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "--no-new-privs",
        f"--inh-caps={only}", f"--ambient-caps={only}", f"--bounding-set={only}",
        prefix / "bin/ringsided", "--store", store, *options, ready=": ready\n")


@pytest.mark.parametrize("eal", [[], ["--", "--no-huge"]])
def test_a_socket_and_a_vhost_port_need_no_capability(prefix, open_store, server, eal):
    port = open_store.path.with_name("port")
    with daemon(prefix, open_store, "--listen", "127.0.0.1", *rig.serve_vhost(port), *eal):
        assert len(wire.ask(("127.0.0.1", 7420), b"key").owners[0]) == 3
        assert rig.load(*rig.load_vhost(port), "--store", open_store, "--duration", "100ms",
                        "--distinct", 1000)["checked"]


def test_an_interface_needs_no_more_than_its_drop_in_gives(prefix, open_store, server, client):
    drop_in = (prefix / "share/ringside/interface.conf").read_text()
    [capabilities] = set(re.findall(r"Capabilit\w+=(.*)", drop_in))
    network.connect(server, client)
    with daemon(prefix, open_store, "--interface", "server0", *ADDRESSES,
                capabilities=capabilities):
        through = client.socket(socket.AF_INET6, socket.SOCK_DGRAM)
        assert len(wire.ask(("fd09::1", 7420), b"key", through=through).owners[0]) == 3
    assert "xdp" not in server.ip("link show server0")


@pytest.mark.parametrize("name", ["{}/notify", "@notify"])
def test_the_daemon_reports_readiness_once_it_serves(store, server, tmp_path, name):
    store.apply(nodes(3))
    name = name.format(tmp_path)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(name.replace("@", "\0"))
        manager.settimeout(20)
        with rig.Process("env", f"NOTIFY_SOCKET={name}", rig.RINGSIDED, "--store", store,
                         "--listen", "127.0.0.1"):
            assert manager.recv(100) == b"READY=1"
            assert wire.ask(("127.0.0.1", 7420), b"key").epoch == 1
        run("env", f"NOTIFY_SOCKET={name}", rig.RINGSIDED, "--store", store, status=2)
        manager.setblocking(False)
        with pytest.raises(BlockingIOError):
            manager.recv(100)


@pytest.mark.parametrize("name", ["/nowhere", "/" + "long" * 30])
def test_a_manager_that_cannot_be_told_does_not_stop_the_daemon(store, server, name):
    store.apply(nodes(3))
    with rig.Daemon(store, "--listen", "127.0.0.1", under=["env", f"NOTIFY_SOCKET={name}"]) as up:
        assert "NOTIFY_SOCKET" in up.log()
        assert wire.ask(("127.0.0.1", 7420), b"key").epoch == 1


@pytest.mark.parametrize("drop_in", ["interface.conf", "device.conf"])
def test_systemd_finds_no_fault_in_the_units(root, prefix, tmp_path, drop_in):
    for unit in prefix.glob("lib/systemd/system/*"):
        (tmp_path / unit.name).write_text(
            unit.read_text().replace("ExecStart=", f"ExecStart={root}"))
    (tmp_path / "ringsided.service.d").mkdir()
    shutil.copy(prefix / "share/ringside" / drop_in, tmp_path / "ringsided.service.d")
    units = list(tmp_path.glob("*.service"))
    assert len(units) == 3
    assert run("systemd-analyze", "verify", "--man=no", "--recursive-errors=no",
               *units).stderr == ""


def test_the_example_configuration_answers_only_this_host(prefix, store, server):
    store.apply(nodes(3))
    with rig.Process(prefix / "bin/ringsided", "--config", prefix / "share/ringside/ringsided.yaml",
                     "--store", store, ready=": ready\n"):
        assert wire.ask(("127.0.0.1", 7420), b"key").epoch == 1
        assert {line.split()[4] for line in run("ss", "-Hlntu").stdout.splitlines()} == {
            "127.0.0.1:7420", "127.0.0.1:9420"}


def helps(program):
    """The program's, and each of its commands'."""
    overview = run(program, "--help").stdout
    return {"": overview, **{command: run(program, command, "--help").stdout
                             for command in re.findall(r"^  ([a-z]+) ", overview, re.MULTILINE)}}


def option_lines(text):
    return [line.split() for line in text.splitlines() if line.lstrip().startswith("--")]


def test_man_pages_give_every_option_with_its_help(prefix):
    pages = list(prefix.glob("share/man/man1/*"))
    assert {page.stem for page in pages} == set(PROGRAMS)
    for page in pages:
        shown = run("man", "--warnings", "-E", "ascii", "-l", page,
                    env={**os.environ, "MANWIDTH": "200"})
        assert shown.stderr == ""
        text = " ".join(shown.stdout.split())
        lines = option_lines("".join(helps(prefix / "bin" / page.stem).values()))
        assert lines and [line for line in lines if " ".join(line) not in text] == []
        assert (prefix / re.search(r"share/doc/\S+", text)[0]).is_file()


def complete(prefix, line):
    program, *words = line.split(" ")
    script = """source "$0"; complete -p "${1##*/}" >/dev/null || exit
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _ringside "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}" """
    return run("bash", "-c", script, prefix / "share/bash-completion/completions" / program,
               prefix / "bin" / program, *words).stdout.split()


@pytest.mark.parametrize("program", PROGRAMS)
def test_completion_offers_every_command_and_option(prefix, program):
    texts = helps(prefix / "bin" / program)
    assert complete(prefix, f"{program} ") == list(texts)[1:]
    for command, text in texts.items():
        assert complete(prefix, " ".join(filter(None, [program, command, "--"]))) == [
            "--help", *(line[0] for line in option_lines(text))]


@pytest.mark.parametrize("line, offers", [
    ("ringside ro", ["rollback"]),
    ("ringside node d", ["down", "drain"]),
    ("ringside lookup --json --exp", ["--explain"]),
    ("ringside apply ", []),
    ("ringside apply --store -", []),
    ("ringside nonsense --", []),
    ("ringsided --spin -- --", []),
])
def test_completion_leaves_values_and_files_to_bash(prefix, line, offers):
    assert complete(prefix, line) == offers


def test_debian_s_files_keep_up_with_the_build(prefix):
    control = (ROOT / "debian/control").read_text()
    needed = set(re.findall(r"^[^\s#]+", (ROOT / "scripts/packages/build.txt").read_text(), re.M))
    assert needed - set(re.findall(r"^ ([^\s,]+)", control, re.M)) <= {"g++", "gcc", "libc6-dev"}
    name, version = run(prefix / "bin/ringside", "--version").stdout.split()
    assert (ROOT / "debian/changelog").read_text().startswith(f"{name} ({version})")

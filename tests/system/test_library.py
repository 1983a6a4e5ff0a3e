"""The library as it is installed, the examples built against it, and `lookup` as a filter."""

import json
import os
import re
import struct
import subprocess
import sys
import time

import pytest

import wire
from harness import BUILD, RINGSIDE, ROOT, SANITIZED, lookup, nodes, run
from library_rig import HASHES, Server, forward, patched, relay

STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror",
          *["-fsanitize=address,undefined"] * SANITIZED]
PUBLIC = set(re.findall(r"^(?!static|//|\s).*?\b(ringside_\w+)\(",
                        (ROOT / "client/ringside.h").read_text(), re.MULTILINE))


class Installed:
    def __init__(self, root):
        run("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", root)
        self.root = root
        self.lib = next(root.rglob("libringside.a")).parent

    def build(self, source, *compiler, static=False):
        program = self.root / f"{source.stem}-{compiler[0]}-{static}"
        flags = run("pkg-config", "--cflags", "--libs", *["--static"] * static, "ringside", env={
            **os.environ, "PKG_CONFIG_PATH": str(self.lib / "pkgconfig"),
            "PKG_CONFIG_SYSROOT_DIR": str(self.root)}).stdout.split()
        if static:
            flags[flags.index("-lringside")] = "-l:libringside.a"
        else:
            flags.append(f"-Wl,-rpath,{self.lib}")
        run(*compiler, *STRICT, source, *flags, "-o", program)
        return program


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    return Installed(tmp_path_factory.mktemp("installed"))


def symbols(*options):
    """Name, class and section of each."""
    lines = run("nm", "--format=sysv", "--defined-only", *options).stdout.split("\n")
    rows = [[field.strip() for field in line.split("|")] for line in lines if "|" in line]
    return [(row[0], row[2], row[6]) for row in rows]


def test_both_libraries_export_what_the_header_declares_and_no_more(installed):
    assert {"ringside_lookup", "ringside_remote_open"} < PUBLIC
    assert {name for name, _, _ in symbols("-g", installed.lib / "libringside.a")} == PUBLIC
    assert {name for name, kind, _ in symbols("-D", installed.lib / "libringside.so")
            if kind != "A"} == {f"{name}@@RINGSIDE_0.1" for name in PUBLIC}
    assert [path.name for path in installed.root.rglob("*.h")] == ["ringside.h"]


def test_the_library_has_no_writable_global(installed):
    found = symbols(installed.lib / "libringside.a")
    assert "table_build" in [name for name, _, _ in found]
    assert [name for name, _, section in found
            if not section.startswith((".text", ".rodata", ".data.rel.ro"))
            and not name.startswith("__odr_asan")] == []


def test_the_library_links_only_libc_and_the_hashes(installed):
    dynamic = run("readelf", "-d", installed.lib / "libringside.so").stdout
    assert "soname: [libringside.so.0]" in dynamic
    needed = set(re.findall(r"Shared library: \[lib(\w+)\.so", dynamic))
    assert "c" in needed
    assert needed <= {"c", "m", "xxhash", "md", "z", *["asan", "ubsan"] * SANITIZED}


def test_the_build_can_do_without_dpdk(tmp_path):
    log = run("meson", "setup", tmp_path, ROOT, "-Ddpdk=disabled").stdout
    assert "libdpdk found: YES" not in log
    commands = json.loads((tmp_path / "compile_commands.json").read_text())
    assert any(each["file"].endswith("client/reader.c") for each in commands)
    assert not [each for each in commands if "/dpdk" in each["command"]]


def test_the_examples_answer_as_the_command_does(installed, store):
    store.apply(nodes(40, 3), replicas=3, seed=5, hash_tag="{}")
    keys = [f"key{i}" for i in range(300)] + ["a{b}c", "é", "", "k" * 1024]
    expected = "".join(f"{key}\t{owner['id']}\t{owner['address']}\t{owner['role']}\n"
                       for key, answer in zip(keys, lookup("--store", store, *keys))
                       for owner in answer["owners"])
    assert expected.count("\n") == 3 * len(keys)
    local = installed.build(ROOT / "examples/local.c", "cc", "-std=c99")
    remote = installed.build(ROOT / "examples/remote.c", "cc", "-std=c99", static=True)
    with Server(store) as daemon:
        python = [sys.executable, "-I", "-S", ROOT / "examples/client.py", *daemon.address]
        assert run(local, store, *keys).stdout == expected
        assert run(remote, daemon.name, *keys).stdout == expected
        assert run(*python, *keys).stdout == expected
    assert "refused" in run(remote, daemon.name, "k", status=1).stderr
    assert "no reply" in run(*python, "k", status=1).stderr
    assert "missing" in run(local, store.path / "missing", status=1).stderr


ASKER = """
#include <ringside.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    const char *server = argv[argc - 1];
    struct ringside_remote_options options = {
        .size = sizeof(options), .servers = &server, .server_count = 1, .timeout_ms = 20000,
        .lineage = strtoull(argv[1], NULL, 10), .max_datagram = atoi(argv[2])};
    static const struct ringside_key keys[1024];
    struct ringside_error error;
    struct ringside_remote *remote = ringside_remote_open(&options, &error);
    const struct ringside_answer *answer =
        remote ? ringside_remote_lookup(remote, keys, 1024, &error) : NULL;

    answer ? printf("%u", ringside_valid_for_ms(answer)) : printf("%s", error.message);
    ringside_remote_close(remote);
}
"""


def test_a_remote_keeps_to_its_options_and_counts_validity_from_the_request(installed, store):
    (installed.root / "asker.c").write_text(ASKER)
    asker, sizes = installed.build(installed.root / "asker.c", "cc"), []
    store.apply(nodes(5), replicas=3, safety_window="60s")

    def slow(request):
        sizes.append(len(request))
        reply = forward(daemon, request)
        if request[5] == HASHES:
            time.sleep(0.2)
        return [patched(reply, 40, struct.pack("<I", 150))]

    with Server(store) as daemon, relay(slow) as address:
        lineage = wire.ask(daemon.address).lineage
        assert 30_000 < int(run(asker, lineage, 0, daemon.name).stdout) <= 60_000
        assert "another lineage" in run(asker, lineage ^ 1, 0, daemon.name).stdout
        assert "1074 to 8972" in run(asker, 0, 1073, daemon.name).stdout
        assert run(asker, 0, 8972, address).stdout == "0"
    assert sizes[-1] == 48 + 8 * 1024


def test_a_cpp_program_builds_a_ring_in_memory(installed):
    program = installed.build(ROOT / "examples/memory.c", "c++", "-xc++", "-std=c++11")
    assert 2300 < int(run(program).stdout.split()[0]) < 2700  # a quarter of 10,000


def test_a_program_may_use_the_names_that_are_internal_to_the_static_library(installed, tmp_path):
    source = tmp_path / "clash.c"
    source.write_text((ROOT / "examples/memory.c").read_text() + "int table_build, error_format;\n")
    assert "keys moved" in run(installed.build(source, "cc", static=True)).stdout


def test_lookup_streams_ten_million_lines_in_constant_memory(store):
    store.apply(nodes(100, 4), replicas=3)
    block = b"".join(b"user:%d\n" % i for i in range(100_000))

    def peak_kib(pid):
        with open(f"/proc/{pid}/status") as status:
            return int(re.search(r"VmHWM:\s*(\d+)", status.read())[1])

    blocks = 20 if SANITIZED else 100
    with subprocess.Popen([RINGSIDE, "lookup", "--store", store], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as process, \
            subprocess.Popen(["wc", "-l"], stdin=process.stdout, stdout=subprocess.PIPE) as counter:
        peaks = []
        for _ in range(blocks):
            process.stdin.write(block)
            peaks.append(peak_kib(process.pid))
        process.stdin.close()
        assert int(counter.stdout.read()) == blocks * 100_000
    assert process.returncode == 0
    assert peaks[-1] - peaks[1] < (16384 if SANITIZED else 1024)  # ASan holds freed memory back

"""Every kind of lookup through every interface, to show where the gaps are."""

import contextlib
import json
import pathlib
import random
import socket
import subprocess
import tempfile
import time
from dataclasses import dataclass
from typing import Callable, Optional, Sequence

from . import rig
from .hosts import Host
from .result import SERVER_CPU
from .wire import ON_GENERATOR_CPU, cpus_kept_awake

KEYS = 1 << 18
LOAD = ("--duration", "400ms", "--distinct", KEYS, "--check-every", 64)
Prepare = Callable[[pathlib.Path], None]


def ringside(*arguments: object, stdin: str = "") -> str:
    return subprocess.run(rig.words(rig.RINGSIDE, *arguments), input=stdin, text=True, check=True,
                          capture_output=True).stdout


def reference(*edits: tuple[str, str], then: Optional[tuple[str, str]] = None) -> Prepare:
    """The reference cluster with some text replaced, and perhaps a second epoch with more."""
    def prepare(store: pathlib.Path) -> None:
        text = rig.REFERENCE.read_text()
        for old, new in edits:
            text = text.replace(old, new)
        rig.apply(store, text)
        if then:
            rig.apply(store, text.replace(*then), "--yes")

    return prepare


def zone_down(store: pathlib.Path) -> None:
    reference(("nodes:", "on_failure: skip\nnodes:"))(store)
    ringside("node", "down", *(f"kv-a-{i:02}" for i in range(1, 41)), "--store", store)


def imported(kind: str, text: str) -> Prepare:
    return lambda store: rig.apply(store, ringside("import", "--from", kind, "-", stdin=text))


@dataclass
class Case:
    name: str
    prepare: Prepare = reference()
    key_size: str = "16"
    offer: Sequence[object] = ()  # any of these means that the case exists only on the wire
    version: int = 4
    vlan: Sequence[object] = ()


STAGED = ("immediate", "staged")
CASES = [
    Case("reference"),
    Case("32 keys a packet", offer=("--batch", 32)),
    Case("full replies", offer=("--full",)),
    Case("IPv6", version=6),
    Case("VLAN", vlan=("--vlan", 5)),
    *(Case(f"keys of {size} bytes", key_size=size) for size in ("8", "64", "1024", "8-256")),
    Case("5 replicas", reference(("replicas: 3", "replicas: 5"))),
    Case("4M tokens", reference(("nodes:", "vnodes: 33333\nnodes:"))),
    Case("balanced", reference(("nodes:", "strategy: balanced\nnodes:"))),
    Case("imported ketama (MD5)",
         imported("libmemcached", "".join(f"cache{i}:11211\n" for i in range(100)))),
    Case("imported Redis (CRC16)", imported("redis", "".join(
        f"{i:040x} 10.0.0.{i}:6379@16379 master - 0 0 {i} connected {256 * i}-{256 * i + 255}\n"
        for i in range(64)))),
    Case("a zone down", zone_down),
    Case("mid-transition", reference(STAGED, then=("nodes:", "nodes:\n  - {id: new, zone: a}"))),
    Case("changing its hash", reference(STAGED, then=("nodes:", "seed: 1\nnodes:"))),
]


def is_wire_only(case: Case) -> bool:
    return bool(case.offer or case.vlan or case.version == 6)


def library(store: pathlib.Path, case: Case) -> Optional[float]:
    if is_wire_only(case):
        return None
    output = subprocess.check_output(rig.words(
        rig.BUILD / "bench/load/ringside-embedded", "--store", store, "--key-size", case.key_size,
        "--distinct", KEYS))
    return float(json.loads(output)["lookups_per_second"])


def command(store: pathlib.Path, case: Case) -> Optional[float]:
    """Its start and the loading of the ring are in the figure."""
    if is_wire_only(case):
        return None
    rng, sizes = random.Random(1), [int(size) for size in case.key_size.split("-")]
    lines = "".join(rng.randbytes(size).hex()[:size] + "\n" for _ in range(20000)
                    for size in [rng.randint(sizes[0], sizes[-1])])
    repeats = (64 << 20) // len(lines)
    keys = store.with_suffix(".keys")
    keys.write_text(lines * repeats)
    with keys.open() as stdin:
        start = time.monotonic()
        subprocess.run(rig.words(rig.RINGSIDE, "lookup", "--store", store), stdin=stdin, check=True,
                       stdout=subprocess.DEVNULL)
        return 20000 * repeats / (time.monotonic() - start)


def offer(store: pathlib.Path, case: Case, *link: object, eal: Sequence[str] = ()) -> float:
    return float(rig.load(*link, *LOAD, *case.offer, "--key-size", case.key_size, "--store", store,
                          "--", *eal, under=ON_GENERATOR_CPU)["lookups_per_second"])


def addresses(case: Case) -> tuple[str, str, int]:
    """The server's, the client's, and their subnet's length."""
    return ("fd09::1", "fd09::2", 64) if case.version == 6 else (rig.SERVER_IP, rig.CLIENT_IP, 24)


def kernel_socket(store: pathlib.Path, case: Case) -> Optional[float]:
    address = f"{'[::1]' if case.version == 6 else '127.0.0.1'}:{rig.free_port(socket.SOCK_DGRAM)}"
    if case.vlan:
        return None
    with rig.Daemon(store, "--listen", address, "--cores", SERVER_CPU):
        return offer(store, case, "--server", address)


def af_xdp(store: pathlib.Path, case: Case) -> Optional[float]:
    """The generator has AF_XDP too, at the other end of a veth pair."""
    own, other, length = addresses(case)
    with contextlib.closing(Host()) as server, contextlib.closing(Host()) as client:
        server.ip(f"link add eth0 up type veth peer eth0 netns {client.path}")
        client.ip("link set eth0 up")
        with server.entered(), rig.Daemon(store, "--interface", "eth0", "--address",
                                          f"{own}/{length}", *case.vlan), client.entered():
            return offer(store, case, "--device", "net_af_xdp0", "--address", f"{other}/{length}",
                         "--server", own, *case.vlan, eal=["--vdev", "net_af_xdp0,iface=eth0"])


def vhost(store: pathlib.Path, case: Case) -> Optional[float]:
    own, other, length = addresses(case)
    port = store.with_suffix(".port")
    with rig.Daemon(store, "--vhost", port, "--address", f"{own}/{length}", *case.vlan):
        return offer(store, case, "--vhost", port, "--address", f"{other}/{length}",
                     "--server", own, *case.vlan)


INTERFACES = {"Library": library, "`lookup`": command, "Socket": kernel_socket, "AF_XDP": af_xdp,
              "vhost-user": vhost}


def row(case: Case) -> str:
    with tempfile.TemporaryDirectory() as work, cpus_kept_awake():
        store = pathlib.Path(work, "store")
        case.prepare(store)
        rates = [measure(store, case) for measure in INTERFACES.values()]
    return " | ".join(["", case.name, *(f"{r / 1e6:.3g}" if r else "" for r in rates), ""]).strip()


def run() -> str:
    """Millions of lookups a second, as a Markdown table."""
    return "\n".join([f"| Case | {' | '.join(INTERFACES)} |", "|---" * (1 + len(INTERFACES)) + "|",
                      *map(row, CASES)])

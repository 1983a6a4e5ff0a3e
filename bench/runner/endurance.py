"""Twenty minutes of load, swaps, damaged frames and restarts, with every answer checked."""

import contextlib
import pathlib
import random
import signal
import socket
import subprocess
import tempfile
import time
from collections import Counter

from . import rig
from .hosts import Host

ETH_P_ALL = 3
UDP_CHECKSUM = slice(40, 42)
SHARED_IP = "198.18.1.1"


class Ordeal:
    """The load comes over vhost-user, and the damage over AF_XDP to the same worker."""

    def __init__(self, work: pathlib.Path, server: Host, client: Host) -> None:
        self.store, self.port, self.client = work / "store", work / "port", client
        self.totals: Counter[str] = Counter()
        self.rng = random.Random(1)
        self.frames: list[bytes] = []
        server.ip(f"link add eth0 up type veth peer eth0 netns {client.path}")
        client.ip("address add 198.18.1.2/24 dev eth0", "link set eth0 up")
        self.wire = client.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(ETH_P_ALL))
        self.wire.bind(("eth0", 0))
        rig.apply_variant(self.store, 0)

    def start(self) -> rig.Daemon:
        return rig.Daemon(self.store, *rig.serve_vhost(self.port), "--interface", "eth0",
                          "--address", f"{SHARED_IP}/24")

    def record_frames(self) -> None:
        """Keeps what a real client sends, to damage later."""
        with self.client.entered():
            subprocess.run(rig.words(rig.RINGSIDE, "lookup", "--server", SHARED_IP, *range(20)),
                           check=True, stdout=subprocess.DEVNULL)
        with contextlib.suppress(BlockingIOError):
            while True:
                frame, (_, _, direction, *_) = self.wire.recvfrom(2048, socket.MSG_DONTWAIT)
                if direction == socket.PACKET_OUTGOING:
                    self.frames.append(frame)

    def damaged_frame(self) -> bytearray:
        frame = bytearray(self.rng.choice(self.frames))
        frame[UDP_CHECKSUM] = bytes(2)  # none, so that damage reaches the protocol too
        for _ in range(self.rng.randint(1, 4)):
            frame[self.rng.randrange(len(frame))] = self.rng.randrange(256)
        return frame[:self.rng.randint(14, 4 * len(frame))]

    def disturb(self) -> None:
        self.totals["swaps"] += 1
        rig.apply_variant(self.store, self.totals["swaps"])
        for _ in range(200):
            with contextlib.suppress(OSError):  # the link refuses some, such as a cut VLAN tag
                self.wire.send(self.damaged_frame())
                self.totals["damaged frames"] += 1
        time.sleep(0.5)

    def load(self, seconds: float) -> None:
        report = rig.load(*rig.load_vhost(self.port), "--rate", 2e5, "--duration", f"{seconds}s",
                          "--store", self.store, meanwhile=self.disturb)
        self.totals.update({name: report[name] for name in ("checked", "wrong", "lost")})


def run(seconds: float = 1200, rounds: int = 40) -> str:
    """One daemon lives through the first half. Then each round has its own, and half are killed."""
    with tempfile.TemporaryDirectory() as work, contextlib.closing(Host()) as server, \
            contextlib.closing(Host()) as client, server.entered():
        ordeal, memory = Ordeal(pathlib.Path(work), server, client), []
        with ordeal.wire:
            with ordeal.start() as daemon:
                ordeal.record_frames()
                for _ in range(rounds // 2):
                    ordeal.load(seconds / rounds)
                    rig.wait_until(lambda: not daemon.metric("retired_tables"), "tables to go")
                    memory.append(daemon.resident_bytes())
                if not daemon.metric("dropped_packets_total"):
                    raise RuntimeError("no damaged frame arrived")
            for number in range(rounds // 2):
                with ordeal.start() as daemon:
                    ordeal.totals["restarts"] += 1
                    ordeal.load(seconds / rounds)
                    if number % 2 == 0:
                        daemon.stop(signal.SIGKILL)
    return (", ".join(f"{count} {name}" for name, count in ordeal.totals.items()) +
            f"\nthe first daemon's memory by round, in KiB: {[size >> 10 for size in memory]}")

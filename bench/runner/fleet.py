"""Times an epoch's way from `apply` to three daemons, through three etcd members."""

import contextlib
import pathlib
import select
import socket
import statistics
import struct
import subprocess
import tempfile
import time

from .etcd import Member, location
from .rig import REFERENCE, RINGSIDE, ROOT, Daemon, free_port, words

APPLIES = 21
TARGET_MS = 50
REQUEST = struct.pack("<4sBBBxIHHQ24x", b"RING", 1, 1, 1, 1, 0, 0, 0).ljust(100, b"\0")


def await_epoch(clients: list[socket.socket], epoch: int) -> None:
    """Asks every millisecond or so, which leaves the cores to those being timed."""
    deadline = time.monotonic() + 20
    for client in clients:
        while True:
            client.send(REQUEST)
            if (select.select([client], [], [], 1)[0]
                    and struct.unpack_from("<Q", client.recv(9000), 16)[0] == epoch):
                break
            if time.monotonic() > deadline:
                raise TimeoutError(f"epoch {epoch} was not served")
            time.sleep(0.001)


def measure(store: str, cluster: pathlib.Path, folder: pathlib.Path) -> tuple[list[float], float]:
    """Milliseconds from starting each apply, and the daemons' own mean from publishing."""
    text, file, times = cluster.read_text(), folder / "cluster.yaml", []
    apply = words(RINGSIDE, "apply", file, "--store", store, "--yes")
    file.write_text(text)
    subprocess.run(apply, check=True, stdout=subprocess.DEVNULL)
    with contextlib.ExitStack() as stack:
        daemons, clients = [], []
        for _ in range(3):
            port = free_port(socket.SOCK_DGRAM)
            daemons.append(stack.enter_context(Daemon(
                store, "--listen", f"127.0.0.1:{port}", "--copy", folder / f"copy{port}")))
            clients.append(stack.enter_context(socket.socket(type=socket.SOCK_DGRAM)))
            clients[-1].connect(("127.0.0.1", port))
        for epoch in range(2, APPLIES + 2):
            zone = ", zone: a" if "zone" in text else ""
            file.write_text(f"{text}  - {{id: extra-{epoch}{zone}}}\n")
            time.sleep(0.07)  # out of step with the daemons' polls
            start = time.perf_counter()
            with subprocess.Popen(apply, stdout=subprocess.DEVNULL):
                await_epoch(clients, epoch)
                times.append((time.perf_counter() - start) * 1e3)
        adoption = [daemon.metric("epoch_adoption_seconds_sum") for daemon in daemons]
    return sorted(times), statistics.mean(adoption) / APPLIES * 1e3


def run() -> str:
    lines = [f"From starting `apply` to served by three daemons, over {APPLIES} epochs "
             f"(target: {TARGET_MS} ms at the median):"]
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as stack:
        folder = pathlib.Path(name)
        members = [Member(folder / f"etcd{i}") for i in range(3)]
        for member in members:
            member.start(members)
            stack.callback(member.kill)
        for member in members:
            member.wait_for_quorum()
        for what, store, cluster in [
                ("etcd, 5 nodes", location(members, "small"), ROOT / "examples/cache.yaml"),
                ("etcd, 120 nodes", location(members, "large"), REFERENCE),
                ("directory, 120 nodes", str(folder / "store"), REFERENCE)]:
            times, adoption = measure(store, cluster, folder)
            median = statistics.median(times)
            lines.append(f"  {what:<21} median {median:5.1f} ms, slowest {times[-1]:5.1f} ms, "
                         f"{'met' if median < TARGET_MS else 'MISSED'}; "
                         f"from publishing, mean {adoption:.1f} ms")
    return "\n".join(lines)

"""Comparisons on the wire. The server has one CPU and the generator another."""

import contextlib
import json
import pathlib
import re
import signal
import socket
import statistics
import tempfile
import time
from functools import partial
from typing import Callable, Iterator, Optional, Sequence

from . import rig
from .result import GENERATOR_CPU, PAIRS, SERVER_CPU, Comparison, Result
from .rig import Report

DURATION = ("--duration", "1500ms")
ON_GENERATOR_CPU = ("taskset", "-c", GENERATOR_CPU)
SWAPS_PER_SECOND = 10
BATCHES = ("--batch", 32)
SKEWED = ("--zipf", 1.2)  # the hottest key has 19% of requests, and a dozen are flagged
SERVICE_IP = "198.18.9.1"
BACKENDS = [f"198.18.0.{100 + i}" for i in range(120)]

Options = Sequence[object]
Side = Callable[..., Report]  # runs once, in an empty directory


def cycles_per_packet(daemon: rig.Daemon) -> float:
    """At the nominal clock, as testpmd counts them."""
    found = re.search(r"cpu MHz\s*: ([\d.]+)", pathlib.Path("/proc/cpuinfo").read_text())
    seconds = daemon.metric("busy_seconds_total") / daemon.metric("received_packets_total")
    return seconds * float(found[1] if found else "nan") * 1e6


def serve(work: pathlib.Path, offer: Options = (), options: Options = (),
          meanwhile: Optional[Callable[[], None]] = None) -> Report:
    store, port = work / "store", work / "port"
    with rig.Daemon(store, *rig.serve_vhost(port), "--cores", SERVER_CPU, *options) as daemon:
        # Checking every reply would make the generator the limit. The soak does check them all.
        report = rig.load(*rig.load_vhost(port), *DURATION, *offer, "--store", store,
                          "--check-every", 64, meanwhile=meanwhile, under=ON_GENERATOR_CPU)
        return {**report, "cycles": cycles_per_packet(daemon)}


def ringsided(work: pathlib.Path, offer: Options = (), options: Options = ()) -> Report:
    rig.apply_variant(work / "store", 0)
    return serve(work, offer, options)


def swapping_ringsided(work: pathlib.Path) -> Report:
    """The epochs are made beforehand, as `apply` would take its time from the generator's CPU."""
    manifest = work / "store/manifest"
    waiting = []
    for number in range(8 * SWAPS_PER_SECOND):
        rig.apply_variant(manifest.parent, number)
        waiting.append(manifest.read_bytes())

    def publish_next() -> None:
        manifest.with_name(".next").write_bytes(waiting.pop(0))
        manifest.with_name(".next").rename(manifest)
        time.sleep(1 / SWAPS_PER_SECOND)

    publish_next()
    report = serve(work, meanwhile=publish_next)
    if report["epochs_seen"] < report["seconds"] * SWAPS_PER_SECOND - 1:
        raise RuntimeError(f"only {report['epochs_seen']} epochs were served")
    return report


def bare_frames(port: pathlib.Path, flows: int) -> list[str]:
    """The generator also stands for the backends, and answers ARP for them."""
    return rig.words("--vhost", port, "--address", ",".join([f"{rig.CLIENT_IP}/16", *BACKENDS]),
                     "--server", f"{SERVICE_IP}:80", "--flows", flows, "--echo", "--bare")


def forwarding_ringsided(work: pathlib.Path, flows: int) -> Report:
    store, port = work / "store", work / "port"
    cluster = {"name": "web", "changes": "immediate", "on_failure": "skip",
               "services": [{"address": SERVICE_IP, "protocol": "udp", "port": 80}],
               "nodes": [{"id": address, "address": address} for address in BACKENDS]}
    rig.apply(store, json.dumps(cluster))
    with tempfile.TemporaryDirectory(dir="/dev/shm") as shared, \
            rig.Daemon(store, *rig.serve_vhost(port), "--cores", SERVER_CPU,
                       "--flow-file", f"{shared}/flows") as daemon:
        report = rig.load(*bare_frames(port, flows), "--gateway", rig.SERVER_IP, *DURATION,
                          under=ON_GENERATOR_CPU)
        rig.wait_until(lambda: daemon.metric("flows") > 0.999 * flows, "every flow to be pinned")
        return {**report, "cycles": cycles_per_packet(daemon)}


def testpmd(work: pathlib.Path, flows: int = 0, count_cycles: bool = False) -> Report:
    """With flows it rewrites the MAC addresses of bare frames. Otherwise it turns lookups round."""
    port = work / "port"
    pages = pathlib.Path("/sys/kernel/mm/hugepages/hugepages-2048kB/free_hugepages")
    memory = (["--in-memory", "--single-file-segments"] if pages.exists()
              and int(pages.read_text()) >= 48 else ["--no-huge", "--no-shconf", "-m", "128"])
    with rig.Process("dpdk-testpmd", "--lcores", f"0@{GENERATOR_CPU},1@{SERVER_CPU}", *memory,
                     "--no-pci", "--no-telemetry", "--vdev", f"net_vhost0,iface={port}", "--",
                     f"--forward-mode={'mac' if flows else '5tswap'}", "--burst=64",
                     "--total-num-mbufs=8191", "--mbcache=256",
                     *["--record-core-cycles"] * count_cycles) as server:
        rig.wait_until(port.exists, "testpmd's socket")
        offer = bare_frames(port, flows) if flows else [*rig.load_vhost(port), "--echo"]
        report = rig.load(*offer, *DURATION, under=ON_GENERATOR_CPU)
        server.stop(signal.SIGINT)
        found = re.search(r"cycles/packet=([\d.]+)", server.log())
    return {**report, "cycles": float(found[1])} if found else report


def kernel_echo(_: pathlib.Path, offer: Options = ()) -> Report:
    address = f"127.0.0.1:{rig.free_port(socket.SOCK_DGRAM)}"
    with rig.Process("taskset", "-c", SERVER_CPU, rig.BUILD / "bench/udp-echo", address,
                     ready="ready"):
        return rig.load("--server", address, *DURATION, *offer, "--echo", under=ON_GENERATOR_CPU)


def run(side: Side) -> Report:
    with tempfile.TemporaryDirectory() as work:
        return side(pathlib.Path(work))


@contextlib.contextmanager
def cpus_kept_awake() -> Iterator[None]:
    """A hypervisor moves a CPU that sleeps, and the link's speed depends on where the two are."""
    with contextlib.ExitStack() as stack:
        for cpu in {GENERATOR_CPU, SERVER_CPU}:
            stack.enter_context(rig.Process("chrt", "--idle", 0, "taskset", "-c", cpu, "timeout",
                                            120, "sh", "-c", "while :; do :; done"))
        yield


@cpus_kept_awake()
def measure(ours: Side, baseline: Side, name: str) -> Result:
    pairs = [(run(ours), run(baseline)) for _ in range(PAIRS)]
    note = f"{statistics.median(pair[0]['cycles'] for pair in pairs):.0f} cycles a packet"
    if "testpmd" in name:  # counted in a run of its own, as counting slows it
        note += f", testpmd {run(partial(baseline, count_cycles=True))['cycles']:.0f}"
    limited = [sum(pair[side]["generator_was_limit"] for pair in pairs) for side in (0, 1)]
    if any(limited):
        note += f"; generator-bound in {limited[0]} of ours and {limited[1]} of the baseline's"
    if not pairs[0][0]["link"]["hugepages"]:
        note += "; no hugepages"
    return Result([(a["lookups_per_second"], b["lookups_per_second"]) for a, b in pairs],
                  lambda rate: f"{rate / 1e6:.2f}M/s", note)


def compare(ours: Side, baseline: Side, target: float) -> Comparison:
    return Comparison(partial(measure, ours, baseline), target)


COMPARISONS = {
    "packets_vs_testpmd": compare(ringsided, testpmd, 0.95),
    "packets_vs_kernel": compare(ringsided, kernel_echo, 25),
    "batch_vs_kernel": compare(partial(ringsided, offer=BATCHES),
                               partial(kernel_echo, offer=BATCHES), 10),
    "swap_throughput": compare(swapping_ringsided, ringsided, 0.95),
    "hot_key_throughput": compare(
        partial(ringsided, offer=SKEWED),
        partial(ringsided, offer=SKEWED, options=["--no-hot-keys"]), 0.97),
    "forward_vs_testpmd": compare(partial(forwarding_ringsided, flows=1000),
                                  partial(testpmd, flows=1000), 0.85),
    "forward_1m_vs_testpmd": compare(partial(forwarding_ringsided, flows=10**6),
                                     partial(testpmd, flows=10**6), 0.6),
}

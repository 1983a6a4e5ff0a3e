"""Comparisons on the wire. The server has one CPU and the generator another."""

import pathlib
import re
import signal
import socket
import statistics
import tempfile
import time
from functools import partial
from typing import Callable, Optional, Sequence

from . import rig
from .result import GENERATOR_CPU, PAIRS, SERVER_CPU, Comparison, Result
from .rig import Report

DURATION = ("--duration", "1500ms")
ON_GENERATOR_CPU = ("taskset", "-c", GENERATOR_CPU)
SWAPS_PER_SECOND = 10
BATCHES = ("--batch", 32)
SKEWED = ("--zipf", 1.2)  # the hottest key has 19% of requests, and a dozen are flagged

Options = Sequence[object]
Side = Callable[[pathlib.Path], Report]  # runs once, in an empty directory


def cycles_per_second() -> float:
    """The nominal clock, which the time-stamp counter keeps."""
    found = re.search(r"cpu MHz\s*: ([\d.]+)", pathlib.Path("/proc/cpuinfo").read_text())
    return float(found[1]) * 1e6 if found else float("nan")


def serve(work: pathlib.Path, offer: Options = (), options: Options = (),
          meanwhile: Optional[Callable[[], None]] = None) -> Report:
    store, port = work / "store", work / "port"
    with rig.Daemon(store, *rig.serve_vhost(port), "--cores", SERVER_CPU, *options) as daemon:
        # Checking every reply would make the generator the limit. The soak does check them all.
        report = rig.load(*rig.load_vhost(port), *DURATION, *offer, "--store", store,
                          "--check-every", 64, meanwhile=meanwhile, under=ON_GENERATOR_CPU)
        busy = daemon.metric("busy_seconds_total") / daemon.metric("received_packets_total")
    return {**report, "cycles": busy * cycles_per_second()}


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


def testpmd(work: pathlib.Path, count_cycles: bool = False) -> Report:
    port = work / "port"
    pages = pathlib.Path("/sys/kernel/mm/hugepages/hugepages-2048kB/free_hugepages")
    memory = (["--in-memory", "--single-file-segments"] if pages.exists()
              and int(pages.read_text()) >= 48 else ["--no-huge", "--no-shconf", "-m", "128"])
    with rig.Process("dpdk-testpmd", "--lcores", f"0@{GENERATOR_CPU},1@{SERVER_CPU}", *memory,
                     "--no-pci", "--no-telemetry", "--vdev", f"net_vhost0,iface={port}", "--",
                     "--forward-mode=5tswap", "--total-num-mbufs=8191", "--mbcache=256",
                     *["--record-core-cycles"] * count_cycles) as server:
        rig.wait_until(port.exists, "testpmd's socket")
        report = rig.load(*rig.load_vhost(port), *DURATION, "--echo", under=ON_GENERATOR_CPU)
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


def measure(ours: Side, baseline: Side, name: str) -> Result:
    pairs = [(run(ours), run(baseline)) for _ in range(PAIRS)]
    note = f"{statistics.median(pair[0]['cycles'] for pair in pairs):.0f} cycles a packet"
    if baseline is testpmd:  # counted in a run of its own, as counting slows it
        note += f", testpmd {run(partial(testpmd, count_cycles=True))['cycles']:.0f}"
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
    "packets_vs_testpmd": compare(ringsided, testpmd, 0.9),
    "packets_vs_kernel": compare(ringsided, kernel_echo, 25),
    "batch_vs_kernel": compare(partial(ringsided, offer=BATCHES),
                               partial(kernel_echo, offer=BATCHES), 10),
    "swap_throughput": compare(swapping_ringsided, ringsided, 0.95),
    "hot_key_throughput": compare(
        partial(ringsided, offer=SKEWED),
        partial(ringsided, offer=SKEWED, options=["--no-hot-keys"]), 0.97),
}

"""The reference load through a stream of real applies, with every answer checked."""

import pathlib
import tempfile
import time
from dataclasses import dataclass

from . import rig
from .result import GENERATOR_CPU


@dataclass
class Soak:
    report: rig.Report  # the generator's
    swaps: int
    memory_growth: int  # in bytes, from a tenth of the way in
    mbufs_missing: float
    packets_unaccounted: float

    def is_sound(self) -> bool:
        return not (self.report["wrong"] or self.mbufs_missing or self.packets_unaccounted)

    def __str__(self) -> str:
        report, latency = self.report, self.report["latency_us"]
        return (f"{report['lookups_per_second'] / 1e6:.2f}M lookups/s for "
                f"{report['seconds']:.0f} s through {self.swaps} swaps "
                f"({report['epochs_seen']} epochs seen in replies)\n"
                f"{report['checked']} checked, {report['wrong']} wrong, {report['lost']} lost; "
                f"latency p50 {latency['p50']:.1f} us, p99 {latency['p99']:.0f} us\n"
                f"memory grew by {self.memory_growth >> 10} KiB; {self.mbufs_missing:.0f} mbufs "
                f"and {self.packets_unaccounted:.0f} packets are unaccounted for")


def run(seconds: float, swaps: int, rate: float) -> Soak:
    with tempfile.TemporaryDirectory() as work:
        store, port = pathlib.Path(work, "store"), pathlib.Path(work, "port")
        rig.apply_variant(store, 0)
        with rig.Daemon(store, *rig.serve_vhost(port)) as daemon:
            mbufs_at_rest = daemon.metric("mbufs_in_use")
            done, start, early_memory = 0, 0.0, 0

            def swap_when_due() -> None:
                nonlocal done, start, early_memory
                if not start and daemon.metric("lookups_total"):
                    start = time.monotonic()
                # A little ahead, so that the last swap comes before the load ends.
                due = swaps * min(1, 1.02 * (time.monotonic() - start) / seconds)
                if not start or done >= due:
                    time.sleep(0.01)
                    return
                done += 1
                rig.apply_variant(store, done)
                if done <= max(1, swaps // 10):
                    early_memory = daemon.resident_bytes()

            report = rig.load(*rig.load_vhost(port), "--rate", rate, "--duration", f"{seconds}s",
                              "--store", store, meanwhile=swap_when_due,
                              under=("taskset", "-c", GENERATOR_CPU))
            rig.wait_until(lambda: not daemon.metric("retired_tables"), "old tables to be freed")
            received, sent, dropped = (daemon.metric(f"{fate}_packets_total")
                                       for fate in ("received", "sent", "dropped"))
            return Soak(report, done, daemon.resident_bytes() - early_memory,
                        daemon.metric("mbufs_in_use") - mbufs_at_rest, received - sent - dropped)


def reference() -> str:
    outcome = run(seconds=60, swaps=1000, rate=2e6)
    if not outcome.is_sound():
        raise RuntimeError(str(outcome))
    return str(outcome)
